//! Which of a cluster's snapshots `--keep` deletes.

use std::num::NonZeroU32;

use super::snapshot::Snapshot;

/// The snapshots that are past `--keep`, oldest first.
#[derive(Default)]
pub struct Surplus {
    pub deleted: Vec<Snapshot>,
    /// Each shows something that no newer one does. A collector that has lost a permission must not erase the history.
    pub spared: Vec<Snapshot>,
}

impl Surplus {
    /// The snapshots are one cluster's, newest first.
    pub(super) fn of(snapshots: &[Snapshot], keep: NonZeroU32) -> Self {
        let (newest, older) = snapshots.split_at(snapshots.len().min(keep.get() as usize));
        let mut surplus = Self::default();
        for snapshot in older {
            if newest.iter().chain(&surplus.spared).all(|newer| shows_less(newer, snapshot)) {
                surplus.spared.push(snapshot.clone());
            } else {
                surplus.deleted.push(snapshot.clone());
            }
        }
        surplus.deleted.reverse();
        surplus.spared.reverse();
        surplus
    }
}

/// A file that could not be read counts as lost against any snapshot, so what the older one lacks too is left out.
fn shows_less(newer: &Snapshot, older: &Snapshot) -> bool {
    let lacked_already = older.coverage.lost_since(&older.coverage);
    newer.coverage.lost_since(&older.coverage).iter().any(|lost| !lacked_already.contains(lost))
}
