//! Seeded property tests of the whole analysis, on small generated clusters.
//!
//! `search` tests the graph search on the clusters of `without_policies`. `admission`, `paths` and `planner` test the
//! clusters of `with_policies`, and `runner` reduces one that fails to the objects that matter.

mod admission;
mod manifests;
mod paths;
mod planner;
mod runner;
mod search;
mod statuses;
mod with_policies;
mod without_policies;

#[test]
#[ignore = "takes many minutes"]
fn the_properties_hold_on_more_clusters_with_policies() {
    runner::check_on_more_clusters(&[
        admission::fast_mode_equals_reference,
        admission::unrelated_objects_change_nothing,
        admission::renaming_changes_nothing,
        planner::planner_agrees_with_search,
        paths::paths_agree_with_their_verdicts,
    ]);
}
