//! What `--keep` has done after an import.

use crate::report::text::one_line;
use crate::store::{Snapshot, StoreError, Surplus};

pub enum Pruning {
    NotAskedFor,
    /// The snapshot is related to no other.
    NoCluster,
    /// The bytes of the deleted snapshots are yet to be erased.
    Done(Surplus),
    Failed(StoreError),
}

impl Pruning {
    pub fn has_deleted(&self) -> bool {
        matches!(self, Self::Done(surplus) if !surplus.deleted.is_empty())
    }

    /// Lines for standard error.
    pub fn notes(&self) -> Vec<String> {
        match self {
            Self::NotAskedFor => Vec::new(),
            Self::NoCluster => {
                vec!["warning: `--keep` deletes nothing, since the snapshot's cluster is unknown; name it with `--cluster`".to_owned()]
            }
            Self::Done(surplus) => {
                surplus.spared.iter().map(spared).chain(surplus.deleted.iter().map(deleted)).collect()
            }
            Self::Failed(error) => vec![format!("warning: the snapshots past `--keep` could not be deleted: {error}")],
        }
    }
}

fn spared(snapshot: &Snapshot) -> String {
    format!("Kept the snapshot `{}` past `--keep`, since the newer ones show less.", one_line(&snapshot.name))
}

fn deleted(snapshot: &Snapshot) -> String {
    format!("Deleted the snapshot `{}`, which is past `--keep`.", one_line(&snapshot.name))
}
