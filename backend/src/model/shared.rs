//! Tables through which equal parts of many objects are made and held once, from any thread.

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};

fn lock<T>(table: &Mutex<T>) -> MutexGuard<'_, T> {
    table.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Pool<T: ?Sized>(Mutex<FxHashSet<Arc<T>>>);

impl<T: Eq + Hash + ?Sized> Pool<T> {
    pub fn share(&self, value: impl Borrow<T> + Into<Arc<T>>) -> Arc<T> {
        let mut all = lock(&self.0);
        all.get(value.borrow()).cloned().unwrap_or_else(|| {
            let shared = value.into();
            all.insert(shared.clone());
            shared
        })
    }
}

impl<T: ?Sized> Default for Pool<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

/// What was made from each text, by a digest of that text. The text is not kept, as it may be secret.
pub struct ByText<T> {
    made: Mutex<FxHashMap<u128, T>>,
    /// Random, so that nobody can prepare a spec that is taken for another.
    seed: u64,
}

impl<T: Clone> ByText<T> {
    /// If two threads make it at once, both get what the first made.
    pub fn get_or_make<E>(&self, text: &str, make: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let digest = xxhash_rust::xxh3::xxh3_128_with_seed(text.as_bytes(), self.seed);
        let known = lock(&self.made).get(&digest).cloned();
        known.map_or_else(|| make().map(|new| lock(&self.made).entry(digest).or_insert(new).clone()), Ok)
    }
}

impl<T> Default for ByText<T> {
    fn default() -> Self {
        Self { made: Mutex::default(), seed: RandomState::new().hash_one(()) }
    }
}
