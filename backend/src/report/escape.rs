//! Keeps text from the cluster from driving a terminal, or posing as a part of a report.

/// Whether the character can drive a terminal, or reorder the text around it.
pub fn is_hostile(c: char) -> bool {
    (c.is_control() && c != '\n') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Replaces such characters with their escapes.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_hostile(c) {
            shown.extend(c.escape_unicode());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// A name may hold a line break, with which it could forge a line of the report.
pub fn one_line(text: &str) -> String {
    printable(text).replace('\n', "\\n")
}
