//! The iterations of a comprehension over a partial list or map.

use serde_json::Value;

use super::types::exists;
use crate::admission::partial::{Atom, Cause, Formula, Partial, Segment};

pub struct Iteration {
    /// The condition under which the list or map has this member.
    pub when: Formula,
    /// A map's key, or a list's index.
    key: Partial,
    value: Partial,
    is_map_entry: bool,
}

impl Iteration {
    /// What a macro with one variable binds: a list's item, but a map's key.
    pub fn element(&self) -> &Partial {
        if self.is_map_entry { &self.key } else { &self.value }
    }

    /// The values of a macro's one or two variables.
    pub fn bindings(&self, variables: usize) -> Vec<Partial> {
        if variables == 1 { vec![self.element().clone()] } else { vec![self.key.clone(), self.value.clone()] }
    }
}

#[derive(Default)]
pub struct Range {
    pub iterations: Vec<Iteration>,
    /// Why there may be other iterations too.
    pub open: Option<Cause>,
}

impl Range {
    pub fn new(collection: &Partial) -> Self {
        let mut range = Self::default();
        range.add(collection, &Formula::TRUE);
        range
    }

    /// The condition that one of the iterations that are not listed passes some test.
    pub fn another(&self) -> Formula {
        self.open.clone().map_or(Formula::FALSE, |cause| Atom::AnotherItem(cause).into())
    }

    /// An iteration that stands for each of those that are not listed, if there may be any.
    pub fn any_other(&self) -> Option<Iteration> {
        let unknown = Partial::Unknown(self.open.clone()?);
        Some(Iteration { when: self.another(), key: unknown.clone(), value: unknown, is_map_entry: false })
    }

    fn add(&mut self, collection: &Partial, when: &Formula) {
        let text = |key: &str| Partial::from(Value::from(key));
        match collection {
            Partial::Either(condition, then, otherwise) => {
                self.add(then, &when.clone().and(condition.clone()));
                self.add(otherwise, &when.clone().and(!condition.clone()));
            }
            Partial::Known(known) if known.is_object() => {
                for (key, value) in known.as_object().into_iter().flatten() {
                    self.add_entry(when.clone(), text(key), value.clone().into());
                }
            }
            Partial::Map(map) => {
                for (key, value) in &map.entries {
                    self.add_entry(when.clone().and(exists(value)), text(key), value.clone());
                }
                if let Some(field) = &map.open {
                    let key = Partial::Free(field.join(Segment::AddedKey));
                    let value = Partial::Free(field.join(Segment::AddedValue));
                    self.add_entry(when.clone().and(key.is_present()), key, value);
                    self.open.get_or_insert(Cause::Field(field.clone()));
                }
            }
            // A free field may be a map too. Its entries are then among the iterations that are not listed.
            _ => self.add_items(collection, when),
        }
    }

    fn add_entry(&mut self, when: Formula, key: Partial, value: Partial) {
        if when != Formula::FALSE {
            self.iterations.push(Iteration { when, key, value, is_map_entry: true });
        }
    }

    fn add_items(&mut self, collection: &Partial, when: &Formula) {
        let list = collection.items();
        let unknown_index = list.exact().is_none().then(|| Partial::unknown_from([collection]));
        for (index, item) in list.items.into_iter().enumerate() {
            let key = unknown_index.clone().unwrap_or_else(|| Value::from(index).into());
            let when = when.clone().and(item.when);
            self.iterations.push(Iteration { when, key, value: item.value, is_map_entry: false });
        }
        self.open = self.open.take().or(list.open);
    }
}
