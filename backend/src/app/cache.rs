//! The analyses that stay in memory. Freeing one takes a while, so all but `get` belong off the runtime.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use crate::analysis::Analysis;

struct Entry<T> {
    /// The snapshot's id.
    id: i64,
    /// That of the snapshot's settings.
    revision: i64,
    analysis: Arc<T>,
    bytes: usize,
    used: Instant,
}

pub struct Cache<T = Analysis> {
    /// The most recently used comes last.
    entries: Mutex<Vec<Entry<T>>>,
    /// In bytes.
    capacity: usize,
}

impl<T> Cache<T> {
    pub fn new(capacity: usize) -> Self {
        Self { entries: Mutex::default(), capacity }
    }

    /// An analysis under an earlier `revision` of the settings does not count.
    pub fn get(&self, id: i64, revision: i64) -> Option<Arc<T>> {
        let mut entries = self.entries();
        if entries.iter().any(|entry| entry.id == id && entry.revision < revision) {
            return None;
        }
        let entry = take(&mut entries, id)?;
        let analysis = entry.analysis.clone();
        entries.push(Entry { used: Instant::now(), ..entry });
        Some(analysis)
    }

    /// It is kept even if it is larger than the whole cache, since each of its pages would load it again.
    pub fn put(&self, id: i64, revision: i64, analysis: Arc<T>, bytes: usize) {
        self.remove(id);
        self.make_room(bytes, Instant::now());
        self.entries().push(Entry { id, revision, analysis, bytes, used: Instant::now() });
    }

    /// Drops the analyses that were used longest ago, and not `since`, until one of this many bytes fits. One that a
    /// request still holds stays, as dropping it would free nothing.
    pub fn make_room(&self, bytes: usize, since: Instant) {
        self.evict(bytes, since, 0);
    }

    /// Drops what requests had kept past the capacity, but for the analysis that was used last.
    pub fn trim(&self, since: Instant) {
        self.evict(0, since, 1);
    }

    /// It spares so many of the most recently used.
    fn evict(&self, bytes: usize, since: Instant, spared: usize) {
        let mut entries = self.entries();
        let mut needed = bytes + entries.iter().map(|entry| entry.bytes).sum::<usize>();
        let should_evict = |entry: &mut Entry<T>| {
            let evict = needed > self.capacity && entry.used <= since && Arc::strong_count(&entry.analysis) == 1;
            if evict {
                needed -= entry.bytes;
            }
            evict
        };
        let end = entries.len().saturating_sub(spared);
        let dropped: Vec<_> = entries.extract_if(..end, should_evict).collect();
        // Freeing an analysis is slow, so the lock is released first.
        drop(entries);
        if !dropped.is_empty() {
            drop(dropped);
            mimalloc::collect(true);
        }
    }

    pub fn remove(&self, id: i64) {
        let removed = take(&mut self.entries(), id);
        drop(removed);
    }

    fn entries(&self) -> MutexGuard<'_, Vec<Entry<T>>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn take<T>(entries: &mut Vec<Entry<T>>, id: i64) -> Option<Entry<T>> {
    entries.iter().position(|entry| entry.id == id).map(|place| entries.remove(place))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CAPACITY: usize = 1000;
    const LARGEST: usize = 700;

    fn kept(cache: &Cache<()>) -> Vec<i64> {
        cache.entries().iter().map(|entry| entry.id).collect()
    }

    #[test]
    fn small_analyses_stay_beside_a_large_one_and_two_large_ones_do_not() {
        let cache = Cache::new(CAPACITY);
        [(1, 50), (2, LARGEST), (3, 50)].into_iter().for_each(|(id, bytes)| cache.put(id, 0, Arc::new(()), bytes));
        cache.get(1, 0);
        assert_eq!(kept(&cache), [2, 3, 1]);
        cache.put(4, 0, Arc::new(()), LARGEST);
        assert_eq!(kept(&cache), [3, 1, 4]);
    }

    #[test]
    fn an_analysis_that_is_in_use_stays() {
        let cache = Cache::new(CAPACITY);
        cache.put(1, 0, Arc::new(()), LARGEST);
        let before = Instant::now();
        std::thread::sleep(std::time::Duration::from_millis(1));
        let held = cache.get(1, 0);
        cache.make_room(LARGEST, Instant::now());
        drop(held);
        cache.make_room(LARGEST, before);
        assert_eq!(kept(&cache), [1]);
        cache.make_room(LARGEST, Instant::now());
        assert!(kept(&cache).is_empty());
    }

    #[test]
    fn what_a_request_kept_past_the_capacity_goes_later_but_the_last_used_stays() {
        let cache = Cache::new(CAPACITY);
        let held = Arc::new(());
        cache.put(1, 0, held.clone(), LARGEST);
        cache.put(2, 0, Arc::new(()), 2 * CAPACITY);
        cache.trim(Instant::now());
        assert_eq!(kept(&cache), [1, 2]);
        drop(held);
        cache.trim(Instant::now());
        assert_eq!(kept(&cache), [2]);
    }
}
