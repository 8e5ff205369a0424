//! The analyses that stay in memory. Freeing one takes a while, so `put` and `remove` belong off the runtime.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::analysis::Analysis;

/// One analysis of a large cluster takes most of a gigabyte.
const CAPACITY: usize = 3;

/// By their snapshots' ids. The most recently used comes last.
type Entries = VecDeque<(i64, Arc<Analysis>)>;

#[derive(Default)]
pub struct Cache(Mutex<Entries>);

impl Cache {
    pub fn get(&self, id: i64) -> Option<Arc<Analysis>> {
        let mut entries = self.entries();
        let analysis = take(&mut entries, id)?;
        entries.push_back((id, analysis.clone()));
        Some(analysis)
    }

    pub fn put(&self, id: i64, analysis: Arc<Analysis>) {
        let mut entries = self.entries();
        let replaced = take(&mut entries, id);
        let oldest = if entries.len() == CAPACITY { entries.pop_front() } else { None };
        entries.push_back((id, analysis));
        // The lock goes first.
        drop((entries, replaced, oldest));
    }

    pub fn remove(&self, id: i64) {
        let removed = take(&mut self.entries(), id);
        drop(removed);
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn take(entries: &mut Entries, id: i64) -> Option<Arc<Analysis>> {
    let place = entries.iter().position(|(cached, _)| *cached == id)?;
    entries.remove(place).map(|(_, analysis)| analysis)
}
