//! Regular expressions in the RE2 syntax that Go reads.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use regex::{Regex, RegexBuilder};

/// In bytes, for a pattern's text and for its compiled form.
const MAX_LENGTH: usize = 20_000;
const MAX_COMPILED_SIZE: usize = 1 << 20;
const MAX_CACHED: usize = 256;

/// A pattern that cannot be compiled matches nothing.
pub fn is_match(text: &str, pattern: &str) -> bool {
    go_regex(pattern).is_ok_and(|regex| regex.is_match(text))
}

/// Compiles a pattern in RE2's syntax. The error is why it cannot be.
pub fn go_regex(pattern: &str) -> Result<Arc<Regex>, String> {
    static COMPILED: Mutex<BTreeMap<String, Arc<Regex>>> = Mutex::new(BTreeMap::new());
    let compiled = || COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(regex) = compiled().get(pattern) {
        return Ok(regex.clone());
    }
    let build = |pattern| {
        RegexBuilder::new(&translate(pattern))
            .size_limit(MAX_COMPILED_SIZE)
            .dfa_size_limit(MAX_COMPILED_SIZE)
            .build()
            .ok()
    };
    let regex = if pattern.len() <= MAX_LENGTH { build(pattern).map(Arc::new) } else { None };
    let regex = regex.ok_or_else(|| format!("the regular expression `{pattern:.100}` is invalid or too large"))?;
    let mut compiled = compiled();
    if compiled.len() >= MAX_CACHED {
        compiled.clear();
    }
    compiled.insert(pattern.to_owned(), regex.clone());
    Ok(regex)
}

/// In Go the Perl classes are ASCII, classes do not nest or combine, and a brace that starts no count is a character.
pub fn translate(pattern: &str) -> String {
    let mut translated = String::new();
    let mut rest = pattern;
    let mut in_class = false;
    while let Some(next) = rest.chars().next() {
        let through = |end: &str| rest.find(end).map_or(rest.len(), |at| at + end.len());
        let escaped = rest.strip_prefix('\\').and_then(|after| after.chars().next());
        let (taken, replacement): (usize, Option<String>) = match (next, escaped) {
            (_, Some(class @ ('d' | 's' | 'w' | 'D' | 'S' | 'W'))) => {
                let members = match class.to_ascii_lowercase() {
                    'd' => "0-9",
                    's' => r"\t\n\f\r ",
                    _ => "0-9A-Za-z_",
                };
                (2, Some(format!("[{}{members}]", if class.is_ascii_uppercase() { "^" } else { "" })))
            }
            (_, Some(edge @ ('b' | 'B'))) => (2, Some(format!(r"(?-u:\{edge})"))),
            (_, Some(plain @ ('<' | '>'))) => (2, Some(plain.to_string())),
            (_, Some('Q')) => {
                let quoted = &rest[2..through(r"\E")];
                (through(r"\E"), Some(regex::escape(quoted.strip_suffix(r"\E").unwrap_or(quoted))))
            }
            (_, Some('p' | 'P' | 'x')) if rest[2..].starts_with('{') => (through("}"), None),
            (_, Some(other)) => (1 + other.len_utf8(), None),
            ('[', _) if !in_class => {
                in_class = true;
                (["[^]", "[]", "["].into_iter().find(|start| rest.starts_with(start)).map_or(1, str::len), None)
            }
            ('[', _) if rest.starts_with("[:") => (through(":]"), None),
            ('[' | '&' | '~', _) if in_class => (1, Some(format!(r"\{next}"))),
            (']', _) => {
                in_class = false;
                (1, None)
            }
            ('{', _) if !rest[1..].starts_with(|first: char| first.is_ascii_digit()) => (1, Some(r"\{".to_owned())),
            _ => (next.len_utf8(), None),
        };
        translated.push_str(replacement.as_deref().unwrap_or(&rest[..taken]));
        rest = &rest[taken..];
    }
    translated
}

#[cfg(test)]
mod tests {
    use super::go_regex;

    #[test]
    fn patterns_mean_what_they_mean_in_go() {
        for (pattern, text, matches) in [
            (r"^\w+$", "é", false),
            (r"^[\w.-]{1,253}$", "a.b-c", true),
            (r"^\Qa.b\E$", "axb", false),
            (r"^[[]a[]]$", "[a]", true),
            (r"^[a&&b]$", "&", true),
            (r"^{{ x }}$", "{{ x }}", true),
            (r"^[[:alpha:]]\p{Greek}\b", "aβ", false),
        ] {
            assert_eq!(go_regex(pattern).unwrap().is_match(text), matches, "{pattern}");
        }
    }
}
