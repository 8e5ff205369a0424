//! A cache that threads share.

use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::reads::Digest;

/// Results, by the digest of all that they depend on.
pub struct Memo<T>(Mutex<FxHashMap<u128, T>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Memo<T> {
    pub fn get(&self, key: &Digest) -> Option<T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get(&key.wide()).cloned()
    }

    pub fn insert(&self, key: &Digest, result: T) -> T {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(key.wide(), result.clone());
        result
    }

    /// The lock is not held while the result is computed, so two threads may both compute it.
    pub fn get_or_insert_with(&self, key: &Digest, compute: impl FnOnce() -> T) -> T {
        self.get(key).unwrap_or_else(|| self.insert(key, compute()))
    }
}
