//! Vectors that only their own kind of index can index.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

pub trait Id: Copy {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

/// Declares index types for [`Table`].
macro_rules! ids {
    ($($name:ident),+) => {$(
        /// One more than the index, so that an `Option` of it takes no more room.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(std::num::NonZeroU32);

        impl $crate::model::Id for $name {
            fn new(index: usize) -> Self {
                Self(std::num::NonZeroU32::MIN.saturating_add(index as u32))
            }

            fn index(self) -> usize {
                self.0.get() as usize - 1
            }
        }
    )+};
}
pub(crate) use ids;

#[derive(Clone, Debug)]
pub struct Table<I, T>(Vec<T>, PhantomData<I>);

impl<I: Id, T> Table<I, T> {
    pub fn push(&mut self, row: T) -> I {
        self.0.push(row);
        I::new(self.0.len() - 1)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn ids(&self) -> impl Iterator<Item = I> + Clone + use<I, T> {
        (0..self.0.len()).map(I::new)
    }

    pub fn rows(&self) -> std::slice::Iter<'_, T> {
        self.0.iter()
    }

    pub fn iter(&self) -> impl Iterator<Item = (I, &T)> + Clone {
        self.ids().zip(&self.0)
    }

    /// Looks a row up in a table that is sorted by `key`.
    pub fn search<'a, K: Ord>(&'a self, wanted: K, key: impl FnMut(&'a T) -> K) -> Option<I> {
        self.0.binary_search_by_key(&wanted, key).ok().map(I::new)
    }
}

impl<I, T> Default for Table<I, T> {
    fn default() -> Self {
        Self(Vec::new(), PhantomData)
    }
}

impl<I, T> FromIterator<T> for Table<I, T> {
    fn from_iter<R: IntoIterator<Item = T>>(rows: R) -> Self {
        Self(rows.into_iter().collect(), PhantomData)
    }
}

impl<I: Id, T> Index<I> for Table<I, T> {
    type Output = T;

    fn index(&self, id: I) -> &T {
        &self.0[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for Table<I, T> {
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.0[id.index()]
    }
}
