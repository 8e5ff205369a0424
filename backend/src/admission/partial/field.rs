//! A place in an object whose value the attacker chooses.

use std::fmt;
use std::sync::Arc;

use super::pattern::Pattern;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Segment {
    Key(Arc<str>),
    /// An item that the attack needs in the list, wherever the attacker puts it.
    Required(usize),
    /// An item that the attacker adds to the list.
    AddedItem,
    /// The key and the value of an entry that the attacker adds to the map.
    AddedKey,
    AddedValue,
    /// A variable of a skeleton, which may stand in several places.
    Variable(Arc<str>),
}

/// A variable of a formula. Equal fields have the same value throughout it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Field {
    path: Arc<[Segment]>,
    /// If this is given, the field is always there, and is a text that matches it.
    domain: Option<Pattern>,
    /// If this is given, the field is absent or a number that is no smaller.
    minimum: Option<i64>,
}

impl Field {
    pub fn join(&self, segment: Segment) -> Self {
        Self { path: self.path.iter().cloned().chain([segment]).collect(), ..Self::default() }
    }

    pub fn key(&self, key: &str) -> Self {
        self.join(Segment::Key(key.into()))
    }

    pub fn within(self, domain: Pattern) -> Self {
        Self { domain: Some(domain), ..self }
    }

    pub fn at_least(self, minimum: i64) -> Self {
        Self { minimum: Some(minimum), ..self }
    }

    pub fn minimum(&self) -> Option<i64> {
        self.minimum
    }

    pub fn path(&self) -> &[Segment] {
        &self.path
    }

    /// Its name, if it is one of a skeleton's variables.
    pub fn variable(&self) -> Option<&Arc<str>> {
        match &*self.path {
            [Segment::Variable(name)] => Some(name),
            _ => None,
        }
    }

    pub fn domain(&self) -> Option<&Pattern> {
        self.domain.as_ref()
    }
}

/// Such as `spec.containers[].image`.
impl fmt::Display for Field {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, segment) in self.path.iter().enumerate() {
            match segment {
                Segment::Key(key) if key.contains(['.', '/']) => write!(formatter, "['{key}']")?,
                Segment::Key(key) if index == 0 => write!(formatter, "{key}")?,
                Segment::Key(key) => write!(formatter, ".{key}")?,
                Segment::Required(_) | Segment::AddedItem => write!(formatter, "[]")?,
                Segment::Variable(name) => write!(formatter, "{name}")?,
                Segment::AddedKey | Segment::AddedValue => {}
            }
        }
        Ok(())
    }
}
