//! The hash by which requests are compared.

use std::hash::{Hash, Hasher};

/// Gathers bytes, to hash them all at once.
pub struct Digest(Vec<u8>);

impl Digest {
    pub fn of(value: impl Hash) -> Self {
        let mut digest = Self(Vec::with_capacity(512));
        value.hash(&mut digest);
        digest
    }

    /// The 128-bit hash, which is wide enough to use as a key without comparing the requests.
    pub fn wide(&self) -> u128 {
        xxhash_rust::xxh3::xxh3_128(&self.0)
    }
}

impl Hasher for Digest {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(&self.0)
    }
}
