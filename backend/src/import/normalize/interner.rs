//! Thread-safe interning, so that the equal parts of many objects are parsed and stored once.

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};

fn lock<T>(table: &Mutex<T>) -> MutexGuard<'_, T> {
    table.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Interner<T: ?Sized>(Mutex<FxHashSet<Arc<T>>>);

impl<T: Eq + Hash + ?Sized> Interner<T> {
    pub fn intern(&self, value: impl Borrow<T> + Into<Arc<T>>) -> Arc<T> {
        let mut all = lock(&self.0);
        all.get(value.borrow()).cloned().unwrap_or_else(|| {
            let shared = value.into();
            all.insert(shared.clone());
            shared
        })
    }
}

impl<T: ?Sized> Default for Interner<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

/// What was computed from each text, by a hash of that text. The text is not kept, as it may be secret.
pub struct TextCache<T> {
    values: Mutex<FxHashMap<u128, T>>,
    /// Random, so that nobody can prepare a spec that is taken for another.
    seed: u64,
}

impl<T: Clone> TextCache<T> {
    /// If two threads make it at once, both get what the first made.
    pub fn get_or_try_insert<E>(&self, text: &str, compute: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let hash = xxhash_rust::xxh3::xxh3_128_with_seed(text.as_bytes(), self.seed);
        if let Some(known) = lock(&self.values).get(&hash) {
            return Ok(known.clone());
        }
        // The lock is not held meanwhile, so that other threads can go on.
        let new = compute()?;
        Ok(lock(&self.values).entry(hash).or_insert(new).clone())
    }
}

impl<T> Default for TextCache<T> {
    fn default() -> Self {
        Self { values: Mutex::default(), seed: RandomState::new().hash_one(()) }
    }
}
