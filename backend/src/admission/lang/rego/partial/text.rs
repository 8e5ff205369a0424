//! Strings that are computed from one free field. A test on such a string becomes a regular expression on the field.

use crate::admission::partial::{Atom, Field, Formula, Pattern};

/// Segments further on are not followed, because their expressions grow with the index.
const MAX_SEGMENT_INDEX: usize = 32;

/// Where in a string a literal is looked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Position {
    Whole,
    Start,
    End,
    Anywhere,
}

#[derive(Clone, Copy)]
pub enum Case {
    Lower,
    Upper,
}

/// The result of `lower`, `upper`, `trim` or an item of `split`, applied to a field that is a string.
#[derive(Clone)]
pub struct DerivedText {
    pub field: Field,
    case: Option<Case>,
    /// The character that is removed from both ends.
    trimmed: Option<char>,
    /// The separator, and the segment's index.
    segment: Option<(char, usize)>,
}

/// The result of `split`.
#[derive(Clone)]
pub struct Segments {
    pub text: DerivedText,
    separator: char,
}

impl DerivedText {
    pub fn of(field: Field) -> Self {
        Self { field, case: None, trimmed: None, segment: None }
    }

    pub fn in_case(self, case: Case) -> Option<Self> {
        self.case.is_none().then_some(Self { case: Some(case), ..self })
    }

    pub fn trim(self, cutset: &str) -> Option<Self> {
        let character = punctuation(cutset)?;
        (self.trimmed.is_none() && self.segment.is_none()).then_some(Self { trimmed: Some(character), ..self })
    }

    pub fn split(self, separator: &str) -> Option<Segments> {
        let separator = punctuation(separator)?;
        let is_followed = self.segment.is_none() && self.trimmed.is_none_or(|trimmed| trimmed == separator);
        is_followed.then_some(Segments { text: self, separator })
    }

    /// Whether it has the literal at that position. Absent if that cannot be said of the field.
    pub fn has(&self, literal: &str, position: Position) -> Option<Formula> {
        if self.case.is_none() && self.trimmed.is_none() && self.segment.is_none() {
            return Some(self.field_matches(match position {
                Position::Whole => Pattern::exactly(literal),
                Position::Start => Pattern::prefix(literal),
                Position::End => Pattern::suffix(literal),
                Position::Anywhere => Pattern::substring(literal),
            }));
        }
        let at_start = matches!(position, Position::Whole | Position::Start);
        let at_end = matches!(position, Position::Whole | Position::End);
        let (before, after) = match (self.segment, self.trimmed) {
            (None, None) => ("^".to_owned(), "$".to_owned()),
            _ if literal.is_empty() => return None,
            (Some((separator, _)), _) if literal.contains(separator) => return Some(Formula::FALSE),
            (Some((separator, index)), _) => {
                (self.before_segment(separator, index), format!("(?:{}|$)", escape(separator)))
            }
            (None, Some(trimmed)) if literal.starts_with(trimmed) || literal.ends_with(trimmed) => return None,
            (None, Some(trimmed)) => (format!("^{}*", escape(trimmed)), format!("{}*$", escape(trimmed))),
        };
        let before = match self.segment {
            _ if at_start => before,
            Some((separator, _)) => format!("{before}[^{}]*", escape(separator)),
            None => String::new(),
        };
        let after = if at_end { after } else { String::new() };
        let literal = match self.case {
            None => regex::escape(literal),
            Some(_) if !literal.is_ascii() => return None,
            Some(case) => match before_case_change(literal, case) {
                Some(regex) => regex,
                None => return Some(Formula::FALSE),
            },
        };
        Some(self.field_matches(Pattern::regex(&format!("{before}{literal}{after}"))))
    }

    /// Matches the field from its start up to a segment.
    fn before_segment(&self, separator: char, index: usize) -> String {
        let separator = escape(separator);
        match (self.trimmed, index) {
            (None, _) => format!("^(?:[^{separator}]*{separator}){{{index}}}"),
            (Some(_), 0) => format!("^{separator}*"),
            (Some(_), _) => {
                format!("^{separator}*[^{separator}]+{separator}(?:[^{separator}]*{separator}){{{}}}", index - 1)
            }
        }
    }

    fn field_matches(&self, pattern: Pattern) -> Formula {
        Atom::Matches(self.field.clone(), pattern).into()
    }
}

impl Segments {
    /// The segment, and the condition under which there are that many.
    pub fn get(&self, index: usize) -> Option<(Formula, DerivedText)> {
        if index > MAX_SEGMENT_INDEX {
            return None;
        }
        let mut regex = self.text.before_segment(self.separator, index);
        if self.text.trimmed.is_some() {
            // Separators at the end were trimmed, so something else must follow.
            regex += &format!("{0}*[^{0}]", escape(self.separator));
        }
        let exists = if index == 0 { Formula::TRUE } else { self.text.field_matches(Pattern::regex(&regex)) };
        Some((exists, DerivedText { segment: Some((self.separator, index)), ..self.text.clone() }))
    }
}

/// No change of case makes or removes such a character, so the operations can be applied in any order.
fn punctuation(text: &str) -> Option<char> {
    text.parse().ok().filter(char::is_ascii_punctuation)
}

fn escape(character: char) -> String {
    regex::escape(&character.to_string())
}

/// Matches the strings that the change of case turns into an ASCII literal. Absent if there is none.
fn before_case_change(literal: &str, case: Case) -> Option<String> {
    let mut regex = String::new();
    for character in literal.chars() {
        // Go maps four letters from outside ASCII to ASCII ones.
        let non_ascii = match (case, character) {
            (Case::Lower, 'A'..='Z') | (Case::Upper, 'a'..='z') => return None,
            (Case::Lower, 'i') => "\u{130}",
            (Case::Lower, 'k') => "\u{212a}",
            (Case::Upper, 'I') => "\u{131}",
            (Case::Upper, 'S') => "\u{17f}",
            _ => "",
        };
        if character.is_ascii_alphabetic() {
            regex += &format!("[{}{}{non_ascii}]", character.to_ascii_lowercase(), character.to_ascii_uppercase());
        } else {
            regex += &escape(character);
        }
    }
    Some(regex)
}
