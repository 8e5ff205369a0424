//! For each fact, the starts of one sweep that have reached it.

use super::start_set::StartSet;
use crate::attack::FactId;
use crate::model::Id;

/// Most sweeps reach a small part of the graph, so only the index has an entry for every fact.
#[derive(Default)]
pub struct Holders {
    /// By a fact's index: one more than its position in `reached`, or 0.
    positions: Vec<u32>,
    reached: Vec<(FactId, StartSet)>,
}

impl Holders {
    pub fn new(fact_count: usize) -> Self {
        Self { positions: vec![0; fact_count], reached: Vec::new() }
    }

    #[inline]
    pub fn of(&self, fact: FactId) -> StartSet {
        self.position(fact).map(|position| self.reached[position].1).unwrap_or_default()
    }

    pub fn iter(&self) -> impl Iterator<Item = (FactId, StartSet)> {
        self.reached.iter().copied().filter(|(_, starts)| !starts.is_empty())
    }

    #[inline]
    pub fn add(&mut self, fact: FactId, starts: StartSet) {
        if let Some(position) = self.position(fact) {
            self.reached[position].1 |= starts;
        } else {
            self.reached.push((fact, starts));
            self.positions[fact.index()] = self.reached.len() as u32;
        }
    }

    /// Undoing additions in reverse order also frees their entries.
    pub fn remove(&mut self, fact: FactId, starts: StartSet) {
        let Some(position) = self.position(fact) else { return };
        let left = self.reached[position].1 - starts;
        self.reached[position].1 = left;
        if left.is_empty() && position + 1 == self.reached.len() {
            self.reached.pop();
            self.positions[fact.index()] = 0;
        }
    }

    #[inline]
    fn position(&self, fact: FactId) -> Option<usize> {
        (self.positions[fact.index()] as usize).checked_sub(1)
    }
}
