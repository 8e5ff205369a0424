//! An array whose items are made as they are written, so that a large export is never held.

use std::sync::mpsc::sync_channel;

use serde::{Serialize, Serializer};

/// Another thread makes the items, in batches of this many, and may be so many batches ahead.
const BATCH: usize = 64;
const AHEAD: usize = 4;

type Items<'a, T> = Box<dyn Iterator<Item = T> + 'a>;

pub struct Lazy<'a, T>(Box<dyn Fn() -> Items<'a, T> + Sync + 'a>);

impl<'a, T> Lazy<'a, T> {
    pub fn new<I: Iterator<Item = T> + 'a>(items: impl Fn() -> I + Sync + 'a) -> Self {
        Self(Box::new(move || Box::new(items())))
    }
}

impl<T: Serialize + Send> Serialize for Lazy<'_, T> {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let (sender, batches) = sync_channel::<Vec<T>>(AHEAD);
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let mut items = self.0().peekable();
                while items.peek().is_some() && sender.send(items.by_ref().take(BATCH).collect()).is_ok() {}
            });
            output.collect_seq(batches.into_iter().inspect(|_| crate::interrupt::check()).flatten())
        })
    }
}
