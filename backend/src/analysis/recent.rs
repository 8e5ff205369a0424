//! A small cache of the results of the most recent queries.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

const CAPACITY: usize = 8;

/// A result that one thread may still be computing.
type Slot<V> = Arc<OnceLock<Arc<V>>>;

/// The most recently used entry comes first.
pub struct RecentResults<K, V>(Mutex<VecDeque<(K, Slot<V>)>>);

impl<K, V> Default for RecentResults<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: PartialEq, V> RecentResults<K, V> {
    /// The lock is released before `compute` runs, so only callers with the same key wait for it.
    pub fn get_or_init(&self, key: K, compute: impl FnOnce() -> V) -> Arc<V> {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let position = entries.iter().position(|(cached_key, _)| *cached_key == key);
        let cached = position.and_then(|position| entries.remove(position));
        let slot = cached.map(|(_, slot)| slot).unwrap_or_default();
        entries.truncate(CAPACITY - 1);
        entries.push_front((key, slot.clone()));
        drop(entries);
        slot.get_or_init(|| Arc::new(compute())).clone()
    }
}
