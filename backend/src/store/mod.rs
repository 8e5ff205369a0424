//! All SQL. The JSON that some columns hold has its types in `report`.

mod accepted;
mod clusters;
mod configurations;
mod derived;
mod erasure;
mod error;
mod file;
mod json_column;
mod label;
mod migrations;
mod objects;
mod open;
mod permissions;
mod reachability;
pub mod read_only;
mod retention;
mod rows;
mod saved_queries;
mod shared_rows;
mod shared_sets;
mod snapshot;
mod transactions;
mod usage;

pub use error::StoreError;
pub use label::{ClusterName, IfTaken, Label, Submitter};
pub use open::UpgradeEvent;
pub use retention::Surplus;
pub use snapshot::{Snapshot, SnapshotUpdate};
pub use transactions::Store;
