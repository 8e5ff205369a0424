//! Rewrites, before parsing, the two layouts that OPA reads and regorus does not.

use std::num::NonZeroU32;

use regorus::Source;
use regorus::unstable::{Lexer, Span, Token, TokenKind};

use super::cost::is_huge_number;
use super::error::message;

/// In bytes: what a ConfigMap can hold.
const MAX_LENGTH: usize = 1 << 20;
/// The parser tries a bracket in several ways, and compares each import with every other.
const MAX_NESTING: usize = 16;
const MAX_IMPORTS: usize = 200;

/// Repeats a rule's head before each chained body, and ends the line before a statement that opens with `(`.
pub fn repaired(text: &str) -> Result<String, String> {
    let text = text.trim_start_matches('\u{feff}');
    let source = Source::from_contents(String::new(), text.to_owned()).map_err(message)?;
    let mut lexer = Lexer::new(&source);
    lexer.set_max_col(NonZeroU32::MAX);
    let mut repaired = String::new();
    // How many bytes of the text are in `repaired`.
    let mut copied = 0;
    let mut brackets: Vec<u8> = Vec::new();
    // The last token, and whether it ends a term.
    let mut previous: Option<(Span, bool)> = None;
    // Where the current rule starts, and its head once its first body has opened.
    let mut rule_start = 0;
    let mut head = None;
    let mut imports = 0;
    loop {
        let Token(kind, span) = lexer.next_token().map_err(message)?;
        let word = if matches!(kind, TokenKind::String | TokenKind::RawString) { "\"" } else { span.text() };
        let start = span.start as usize;
        let opens_line = previous.as_ref().is_none_or(|(last, _)| last.line != span.line);
        let after_term = previous.as_ref().is_some_and(|(_, ends_term)| *ends_term);
        let insertion = match (&kind, word) {
            (TokenKind::Eof, _) => return Ok(repaired + &text[copied..]),
            (TokenKind::Number, _) if is_huge_number(word) => return Err("a number is too large".to_owned()),
            (TokenKind::Ident, _) if brackets.is_empty() && opens_line && after_term && !is_keyword(word) => {
                rule_start = start;
                head = None;
                None
            }
            (_, "{") if brackets.is_empty() && after_term => match head {
                Some(head) => Some(format!("\n{head}")),
                None => {
                    head = Some(&text[rule_start..start]);
                    None
                }
            },
            (_, "(") if opens_line && after_term && brackets.last().is_some_and(|open| *open != b'(') => {
                Some(";".to_owned())
            }
            _ => None,
        };
        if let Some(insertion) = insertion {
            repaired.extend([&text[copied..start], &insertion]);
            copied = start;
        }
        match word {
            "(" | "[" | "{" | "set(" => brackets.extend(word.bytes().last()),
            ")" | "]" | "}" => drop(brackets.pop()),
            // A body after `else` belongs to the same rule.
            "else" if brackets.is_empty() => head = None,
            "import" if brackets.is_empty() => imports += 1,
            _ => {}
        }
        if imports > MAX_IMPORTS {
            return Err(format!("it has more than {MAX_IMPORTS} imports"));
        }
        if brackets.len() > MAX_NESTING || repaired.len() > MAX_LENGTH {
            return Err(format!("it nests more than {MAX_NESTING} deep, or is longer than {MAX_LENGTH} bytes"));
        }
        let is_field = previous.as_ref().is_some_and(|(last, _)| last.text() == ".");
        let ends_term = match kind {
            TokenKind::Symbol => [")", "]", "}"].contains(&word),
            _ => is_field || !(is_keyword(word) || ["contains", "set("].contains(&word)),
        };
        previous = Some((span, ends_term));
    }
}

fn is_keyword(word: &str) -> bool {
    ["as", "else", "if", "in", "not", "with"].contains(&word)
}
