//! Kyverno's wildcards: `*` for any text, and `?` for one character.

use wildmatch::WildMatch;

pub fn is_in(pattern: &str) -> bool {
    pattern.contains(['*', '?'])
}

pub fn matches(pattern: &str, text: &str) -> bool {
    if is_in(pattern) { pattern == "*" || WildMatch::new(pattern).matches(text) } else { pattern == text }
}

pub fn lists(patterns: &[String], text: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern, text))
}

/// Some text that the pattern matches.
pub fn example(pattern: &str) -> String {
    pattern.replace(['*', '?'], "x")
}
