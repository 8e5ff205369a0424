//! Tables through which equal parts of many objects are made and held once.

use std::borrow::Borrow;
use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

pub struct Pool<T: ?Sized>(FxHashSet<Arc<T>>);

impl<T: Eq + Hash + ?Sized> Pool<T> {
    pub fn share(&mut self, value: impl Borrow<T> + Into<Arc<T>>) -> Arc<T> {
        self.0.get(value.borrow()).cloned().unwrap_or_else(|| {
            let shared = value.into();
            self.0.insert(shared.clone());
            shared
        })
    }

    pub fn share_copy(&mut self, value: &T) -> Arc<T>
    where
        T: Clone,
    {
        self.0.get(value).cloned().unwrap_or_else(|| self.share(value.clone()))
    }
}

impl<T: ?Sized> Default for Pool<T> {
    fn default() -> Self {
        Self(FxHashSet::default())
    }
}

/// What was made from each text, by a digest of that text. The text is not kept, as it may be secret.
pub struct ByText<T> {
    made: FxHashMap<u128, T>,
    /// Random, so that nobody can prepare a spec that is taken for another.
    seed: u64,
}

impl<T: Clone> ByText<T> {
    pub fn get_or_make<E>(&mut self, text: &str, make: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        Ok(match self.made.entry(xxhash_rust::xxh3::xxh3_128_with_seed(text.as_bytes(), self.seed)) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new.insert(make()?).clone(),
        })
    }
}

impl<T> Default for ByText<T> {
    fn default() -> Self {
        Self { made: FxHashMap::default(), seed: RandomState::new().hash_one(()) }
    }
}
