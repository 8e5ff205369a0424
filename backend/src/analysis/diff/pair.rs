//! One risk, as it is in the old snapshot and in the new one.

use std::sync::Arc;

use crate::analysis::risk::Prerequisite;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ChangeKind {
    /// It is new, is worse than it was, or rests on more than it did.
    Opened,
    /// It is gone, or its status is better.
    Closed,
    Kept,
}

/// `old` and `new` index the risks of each baseline that has this risk.
pub struct Pair {
    pub old: Option<usize>,
    pub new: Option<usize>,
    pub kind: ChangeKind,
    /// What it rests on now, and its predecessor did not.
    pub gained: Vec<Arc<Prerequisite>>,
}

impl Pair {
    /// A closed risk is reported as the old snapshot has it, and any other as the new one does.
    pub fn reported_index(&self) -> Option<usize> {
        if self.kind == ChangeKind::Closed { self.old } else { self.new }
    }
}
