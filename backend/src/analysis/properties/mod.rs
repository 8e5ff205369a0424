//! Seeded property tests of the whole analysis, on small generated clusters.
//!
//! `search` tests the graph search on the clusters of `without_policies`. `admission`, `paths` and `planner` test the
//! clusters of `with_policies`, and `runner` reduces one that fails to the objects that matter.

mod admission;
mod blast;
mod manifests;
mod operators;
mod paths;
mod planner;
mod runner;
mod search;
mod statuses;
mod with_policies;
mod without_policies;
