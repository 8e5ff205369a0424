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

/// What exactly a partial snapshot lacks changes from one to the next. Going by that would spare them all.
fn shows_less(newer: &Snapshot, older: &Snapshot) -> bool {
    let lacks_a_kind = !newer.coverage.kinds().is_superset(older.coverage.kinds());
    lacks_a_kind || (older.coverage.is_complete() && !newer.coverage.is_complete())
}
