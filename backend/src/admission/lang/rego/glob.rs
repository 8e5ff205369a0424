//! The patterns of `glob.match`, as regular expressions.

use regorus::Value;

/// The expression means the same in Go's syntax and in Rust's. It is absent if the arguments are invalid, or if the
/// pattern has a character class or an escape.
pub fn to_regex(pattern: &str, delimiters: &Value) -> Option<String> {
    let within_segment = match delimiters {
        Value::Null => ".".to_owned(),
        Value::Array(delimiters) if delimiters.is_empty() => r"[^.]".to_owned(),
        Value::Array(delimiters) => {
            let mut class = String::new();
            for delimiter in delimiters.iter() {
                let delimiter: char = delimiter.as_string().ok()?.parse().ok()?;
                class += &format!(r"\x{{{:x}}}", u32::from(delimiter));
            }
            format!("[^{class}]")
        }
        _ => return None,
    };
    let mut regex = "(?s)^".to_owned();
    let mut in_braces = false;
    let mut characters = pattern.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '*' if characters.next_if_eq(&'*').is_some() => regex += ".*",
            '*' => regex += &format!("{within_segment}*"),
            '?' => regex += &within_segment,
            '{' if !in_braces => {
                in_braces = true;
                regex += "(?:";
            }
            ',' if in_braces => regex += "|",
            '}' if in_braces => {
                in_braces = false;
                regex += ")";
            }
            '{' | '}' | '[' | ']' | '\\' => return None,
            _ => regex += &regex::escape(&character.to_string()),
        }
    }
    (!in_braces).then(|| regex + "$")
}
