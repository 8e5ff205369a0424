//! The attack graph and its search.
//!
//! It is an AND/OR graph: a fact is given by any one step, and a step needs all of its facts.

mod and_or;
mod best_paths;
mod closure;
mod distance;
mod goal_test;
mod holders;
mod indexing;
mod search;
mod search_index;
mod start_set;
mod subgraph;
mod sweep;

pub use and_or::Graph;
pub use best_paths::BestPaths;
pub use closure::{Closures, Start};
pub use distance::escalations_to;
pub use goal_test::GoalTest;
pub use search::{Reached, Search};
pub use search_index::Distances;
pub use start_set::StartSet;
pub use subgraph::{Edge, Subgraph};
pub use sweep::{AtFact, Bound, Gains, Sweep};
