//! Some of the starts of one sweep, as a bit for each.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

const WORDS: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct StartSet([u64; WORDS]);

impl StartSet {
    /// The most starts that one sweep has.
    pub const CAPACITY: usize = WORDS * 64;

    pub fn only(start: usize) -> Self {
        let mut words = [0; WORDS];
        words[start / 64] = 1 << (start % 64);
        Self(words)
    }

    pub fn has(self, start: usize) -> bool {
        self.0[start / 64] & (1 << (start % 64)) != 0
    }

    pub fn is_empty(self) -> bool {
        let [a, b, c, d] = self.0;
        a | b | c | d == 0
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..WORDS).flat_map(move |word| {
            let without_lowest_bit = |&bits: &u64| Some(bits & bits.wrapping_sub(1));
            let remaining = std::iter::successors(Some(self.0[word]), without_lowest_bit).take_while(|&bits| bits != 0);
            remaining.map(move |bits| word * 64 + bits.trailing_zeros() as usize)
        })
    }
}

impl BitAnd for StartSet {
    type Output = Self;

    fn bitand(self, Self(other): Self) -> Self {
        let own = self.0;
        Self([own[0] & other[0], own[1] & other[1], own[2] & other[2], own[3] & other[3]])
    }
}

impl BitOr for StartSet {
    type Output = Self;

    fn bitor(self, Self(other): Self) -> Self {
        let own = self.0;
        Self([own[0] | other[0], own[1] | other[1], own[2] | other[2], own[3] | other[3]])
    }
}

impl BitOrAssign for StartSet {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl Sub for StartSet {
    type Output = Self;

    fn sub(self, Self(other): Self) -> Self {
        self & Self([!other[0], !other[1], !other[2], !other[3]])
    }
}
