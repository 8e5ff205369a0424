//! Kyverno's wildcards: `*` for any text, and `?` for one character.

use wildmatch::WildMatch;

use crate::admission::cache::reads::Reads;

pub fn has_wildcard(pattern: &str) -> bool {
    pattern.contains(['*', '?'])
}

pub fn matches(pattern: &str, text: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(start) if !has_wildcard(start) => text.starts_with(start),
        _ if has_wildcard(pattern) => WildMatch::new(pattern).matches(text),
        _ => pattern == text,
    }
}

pub fn lists(patterns: &[String], text: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern, text))
}

/// Notes that the text at the path is read only by whether the patterns list it.
pub fn reads(patterns: &[String], path: &[&str], reads: &mut Reads) {
    let patterns = patterns.to_vec();
    if patterns.iter().any(|pattern| pattern != "*") {
        reads.test_at(path, move |text| lists(&patterns, text));
    }
}

/// Some text that the pattern matches.
pub fn example(pattern: &str) -> String {
    pattern.replace(['*', '?'], "x")
}
