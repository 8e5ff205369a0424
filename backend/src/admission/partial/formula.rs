//! Three-valued logic: true, false, or a condition on the fields that the attacker chooses.

use std::fmt;
use std::ops::Not;
use std::sync::Arc;

use serde_json::Value;

use super::field::Field;
use super::pattern::Pattern;

/// A formula with more atoms is replaced by one unknown.
const MAX_ATOMS: usize = 2_000;

/// Why a value is not known.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Cause {
    /// It is computed from this field, in a way that is not followed.
    Field(Field),
    /// A noun phrase that can follow "it depends on", such as "the answer to an API call".
    Other(Arc<str>),
}

impl From<&str> for Cause {
    fn from(phrase: &str) -> Self {
        Self::Other(phrase.into())
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Field(field) => write!(formatter, "`{field}`"),
            Self::Other(phrase) => formatter.write_str(phrase),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Atom {
    /// The field is there, and is not null.
    Present(Field),
    /// The field is a text that matches.
    Matches(Field, Pattern),
    /// The field is this number or truth value.
    Equals(Field, Value),
    /// Yet another item of this list or map passes some test. Like an unknown, each occurrence is a variable of its own.
    AnotherItem(Cause),
    /// It may be true or false, whatever any other atom is.
    Unknown(Cause),
}

impl Atom {
    /// The field that it tests, or from which it is computed.
    pub fn field(&self) -> Option<&Field> {
        match self {
            Self::Present(field) | Self::Matches(field, _) | Self::Equals(field, _) => Some(field),
            Self::AnotherItem(Cause::Field(field)) | Self::Unknown(Cause::Field(field)) => Some(field),
            Self::AnotherItem(Cause::Other(_)) | Self::Unknown(Cause::Other(_)) => None,
        }
    }

    pub fn cause(&self) -> Cause {
        match self {
            Self::Present(field) | Self::Matches(field, _) | Self::Equals(field, _) => Cause::Field(field.clone()),
            Self::AnotherItem(cause) | Self::Unknown(cause) => cause.clone(),
        }
    }
}

/// In negation normal form, and without constants unless it is one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Formula {
    Constant(bool),
    /// The atom has this truth value.
    Literal(Arc<Atom>, bool),
    And(Arc<[Formula]>),
    Or(Arc<[Formula]>),
}

impl Formula {
    pub const TRUE: Self = Self::Constant(true);
    pub const FALSE: Self = Self::Constant(false);

    pub fn unknown(cause: impl Into<Cause>) -> Self {
        Atom::Unknown(cause.into()).into()
    }

    /// It takes no more parts after one that is false.
    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::combine(parts, true)
    }

    /// It takes no more parts after one that is true.
    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::combine(parts, false)
    }

    pub fn and(self, other: Self) -> Self {
        Self::all([self, other])
    }

    pub fn or(self, other: Self) -> Self {
        Self::any([self, other])
    }

    pub fn if_else(self, then: Self, otherwise: Self) -> Self {
        match (&then, &otherwise) {
            (Self::Constant(_), _) if then == otherwise => then,
            (Self::Constant(true), _) => self.or(otherwise),
            (_, Self::Constant(true)) => (!self).or(then),
            _ => self.clone().and(then).or((!self).and(otherwise)),
        }
    }

    pub fn constant(&self) -> Option<bool> {
        match self {
            Self::Constant(value) => Some(*value),
            _ => None,
        }
    }

    /// Each atom in order, with the truth value that the formula wants of it.
    pub fn literals(&self) -> Vec<(&Atom, bool)> {
        match self {
            Self::Constant(_) => Vec::new(),
            Self::Literal(atom, wanted) => vec![(atom, *wanted)],
            Self::And(parts) | Self::Or(parts) => parts.iter().flat_map(Self::literals).collect(),
        }
    }

    pub fn has_atom(&self, test: &impl Fn(&Atom) -> bool) -> bool {
        match self {
            Self::Constant(_) => false,
            Self::Literal(atom, _) => test(atom),
            Self::And(parts) | Self::Or(parts) => parts.iter().any(|part| part.has_atom(test)),
        }
    }

    /// The first thing that it depends on. A constant has none.
    pub fn cause(&self) -> Option<Cause> {
        match self {
            Self::Constant(_) => None,
            Self::Literal(atom, _) => Some(atom.cause()),
            Self::And(parts) | Self::Or(parts) => parts.first()?.cause(),
        }
    }

    /// Replaces each literal for which `truth` has an answer. It is given the atom, and the value that is wanted of it.
    pub fn substitute(&self, truth: &impl Fn(&Atom, bool) -> Option<bool>) -> Self {
        match self {
            Self::Constant(_) => self.clone(),
            Self::Literal(atom, wanted) => truth(atom, *wanted).map_or_else(|| self.clone(), Self::Constant),
            Self::And(parts) => Self::all(parts.iter().map(|part| part.substitute(truth))),
            Self::Or(parts) => Self::any(parts.iter().map(|part| part.substitute(truth))),
        }
    }

    pub fn atom_count(&self) -> usize {
        match self {
            Self::Constant(_) => 0,
            Self::Literal(..) => 1,
            Self::And(parts) | Self::Or(parts) => parts.iter().map(Self::atom_count).sum(),
        }
    }

    fn combine(parts: impl IntoIterator<Item = Self>, is_and: bool) -> Self {
        let mut kept: Vec<Self> = Vec::new();
        for part in parts {
            match part {
                Self::Constant(value) if value == is_and => {}
                Self::Constant(_) => return part,
                Self::And(inner) if is_and => kept.extend(inner.iter().cloned()),
                Self::Or(inner) if !is_and => kept.extend(inner.iter().cloned()),
                _ => kept.push(part),
            }
        }
        if kept.iter().map(Self::atom_count).sum::<usize>() > MAX_ATOMS {
            return Self::unknown("a condition that is too large to follow");
        }
        match kept.len() {
            0 => Self::Constant(is_and),
            1 => kept.swap_remove(0),
            _ if is_and => Self::And(kept.into()),
            _ => Self::Or(kept.into()),
        }
    }
}

impl From<bool> for Formula {
    fn from(value: bool) -> Self {
        Self::Constant(value)
    }
}

impl From<Atom> for Formula {
    fn from(atom: Atom) -> Self {
        Self::Literal(Arc::new(atom), true)
    }
}

impl Not for Formula {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Constant(value) => Self::Constant(!value),
            Self::Literal(atom, wanted) => Self::Literal(atom, !wanted),
            Self::And(parts) => Self::Or(parts.iter().cloned().map(Self::not).collect()),
            Self::Or(parts) => Self::And(parts.iter().cloned().map(Self::not).collect()),
        }
    }
}
