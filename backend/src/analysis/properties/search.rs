//! Properties of the graph search and of what is derived from it, on clusters without policies.

use proptest::bool::weighted as sometimes;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::manifests;
use super::statuses::{compare, foothold, naive_statuses, naive_table, subjects, targets};
use super::without_policies::{cluster, grant};
use crate::admission::Outcome;
use crate::analysis::reachability::{Reachability, is_target};
use crate::analysis::{Analysis, Settings, resolve};
use crate::attack::{Fact, FactId, Status};
use crate::graph::{BestPaths, Reached, Search};
use crate::model::{Id, Name};
use crate::path::{RawPath, RawStep};

fn analyse(objects: &[Value], node_restriction: bool) -> Analysis {
    let settings = Settings { node_restriction: Some(node_restriction), ..Settings::default() };
    Analysis::new(manifests::import(objects), settings)
}

/// The findings, the exposure and the example paths.
fn results(objects: &[Value]) -> Value {
    let analysis = analyse(objects, true);
    let cluster = &analysis.cluster;
    let findings = analysis.findings().iter().map(|finding| json!([finding.check.id, finding.subject.name(cluster)]));
    let rows = analysis.exposure().rows.iter().map(|row| json!([row.subject.name(cluster), row.class, row.blast]));
    json!([Vec::from_iter(findings), Vec::from_iter(rows), Vec::from_iter(analysis.class_paths())])
}

fn cluster_in_two_orders() -> impl Strategy<Value = (Vec<Value>, Vec<Value>)> {
    cluster().prop_flat_map(|objects| (Just(objects.clone()), Just(objects).prop_shuffle()))
}

fn status(reached: Option<Reached>) -> Status {
    reached.map_or(Status::None, |reached| reached.status)
}

fn config() -> ProptestConfig {
    ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn adding_a_grant_never_removes_a_path(
        mut objects in cluster(),
        added in grant(),
        node_restriction in sometimes(0.8),
    ) {
        let before = analyse(&objects, node_restriction);
        objects.extend(added.objects("added"));
        let after = analyse(&objects, node_restriction);
        let [before, after] = [before, after].map(|analysis| naive_table(&analysis.cluster, &analysis.graph));
        prop_assert_eq!(compare(&before, &after, |before, after| after <= before), Ok(()));
    }

    #[test]
    fn the_order_of_objects_never_matters((objects, shuffled) in cluster_in_two_orders()) {
        prop_assert_eq!(results(&objects), results(&shuffled));
    }

    #[test]
    fn the_search_agrees_with_a_naive_fixed_point(
        objects in cluster(),
        picks in any::<[Index; 2]>(),
        node_restriction in sometimes(0.8),
    ) {
        let analysis = analyse(&objects, node_restriction);
        let graph = &analysis.graph;
        let subjects = subjects(&analysis.cluster);
        let footholds = picks.map(|pick| foothold(graph, *pick.get(&subjects)));
        let expected = naive_statuses(graph, &footholds);
        // One search serves every goal in turn, which also tests that it resets itself.
        let mut unguided = Search::new(graph, None);
        for (goal, fact) in graph.facts() {
            let distances = graph.distances(&[goal]);
            let mut guided = Search::new(graph, Some(&distances));
            prop_assert_eq!(status(unguided.run(&footholds, goal, &[])), expected[goal.index()], "{:?}", fact);
            prop_assert_eq!(status(guided.run(&footholds, goal, &[])), expected[goal.index()], "{:?}", fact);
        }
    }

    #[test]
    fn shared_sets_of_targets_agree_with_a_naive_fixed_point(
        objects in cluster(),
        pool in any::<[Index; 2]>(),
        hub_fan_out in 1..8_usize,
        node_restriction in sometimes(0.8),
    ) {
        let analysis = analyse(&objects, node_restriction);
        let cluster = &analysis.cluster;
        let graph = &analysis.graph;
        let footholds: Vec<FactId> = subjects(cluster).into_iter().map(|subject| foothold(graph, subject)).collect();
        let mut starts: Vec<Vec<FactId>> = footholds.iter().map(|&fact| vec![fact]).collect();
        starts.push(pool.map(|pick| *pick.get(&footholds)).to_vec());
        let reachability =
            Reachability::with_hubs(cluster, graph, analysis.exposure(), starts.clone(), Status::Blocked, hub_fan_out);
        for (start, sets) in starts.iter().zip(&reachability.of_starts) {
            let mut expected = naive_statuses(graph, start);
            for group in start.iter().flat_map(|&fact| resolve::groups_of(cluster, graph, graph.fact(fact))) {
                expected[group.index()] = Status::Open;
            }
            for (id, fact) in graph.facts().filter(|&(_, fact)| is_target(cluster, fact)) {
                let strongest = sets.iter().find(|reached| reachability.sets[reached.set].binary_search(&id).is_ok());
                let status = strongest.map_or(Status::None, |reached| reached.status);
                prop_assert_eq!(status, expected[id.index()], "{:?} to {:?}", start, fact);
            }
        }
    }

    /// Banning a fact turns the pruning off, even if that fact has no bearing on the goal.
    #[test]
    fn pruning_equivalent_nodes_changes_no_path(objects in cluster(), node_restriction in sometimes(0.8)) {
        let analysis = analyse(&objects, node_restriction);
        let graph = &analysis.graph;
        for (_, goal) in targets(&analysis.cluster, graph) {
            let distances = graph.distances(&[goal]);
            let Some((irrelevant, _)) = graph.facts().find(|&(fact, _)| !distances.bear_on_goal(fact)) else {
                continue;
            };
            let mut search = Search::new(graph, Some(&distances));
            let mut steps = |start: FactId, banned: &[FactId]| {
                search.run(&[start], goal, banned);
                RawPath::new(analysis.rbac(), &search, goal, &[]).map(|path| path.steps)
            };
            for subject in subjects(&analysis.cluster) {
                let start = foothold(graph, subject);
                if start != irrelevant {
                    prop_assert_eq!(steps(start, &[]), steps(start, &[irrelevant]));
                }
            }
        }
    }

    /// Which other ways a search comes across depends on how far it looks, so those may differ.
    #[test]
    fn sharing_a_sweep_changes_no_path(
        objects in cluster(),
        max_facts_alone in 0..12_usize,
        node_restriction in sometimes(0.8),
    ) {
        let analysis = analyse(&objects, node_restriction);
        let graph = &analysis.graph;
        let footholds: Vec<FactId> = subjects(&analysis.cluster).into_iter().map(|one| foothold(graph, one)).collect();
        let starts: Vec<&[FactId]> = footholds.iter().map(std::slice::from_ref).collect();
        let read = |_, search: &Search<'_>, goal| {
            let path = RawPath::new(analysis.rbac(), search, goal, &[])?;
            let steps = path.steps.into_iter().map(|step| RawStep { alternatives: Vec::new(), ..step });
            Some((path.status, Vec::from_iter(steps)))
        };
        for (_, goal) in targets(&analysis.cluster, graph) {
            let distances = graph.distances(&[goal]);
            let mut search = Search::new(graph, Some(&distances));
            let alone: Vec<_> =
                starts.iter().map(|start| search.run(start, goal, &[]).map(|_| read(0, &search, goal))).collect();
            let mut shared = BestPaths { search: &mut search, goals: &[goal], weakest: Status::Blocked, max_facts_alone };
            prop_assert_eq!(shared.read_each(&starts, read), alone);
        }
    }

    #[test]
    fn each_detour_is_in_order_and_as_strong_as_asked(objects in cluster(), node_restriction in sometimes(0.8)) {
        let analysis = analyse(&objects, node_restriction);
        let graph = &analysis.graph;
        let Some(goal) = graph.find(Fact::ClusterAdmin) else { return Ok(()) };
        let mut search = Search::new(graph, None);
        for (from, weakest) in subjects(&analysis.cluster).into_iter().zip([Status::Open, Status::Possible].into_iter().cycle()) {
            search.run_to_end(&[foothold(graph, from)], weakest, |fact| fact != goal);
            for path in RawPath::with_detours(analysis.rbac(), &search, goal, weakest) {
                prop_assert!(path.status <= weakest);
                prop_assert!(path.steps.iter().enumerate().all(|(at, step)| step.needs.iter().all(|&need| need < at)));
            }
        }
    }

    #[test]
    fn every_path_is_in_order_and_has_evidence(objects in cluster(), node_restriction in sometimes(0.8)) {
        let analysis = analyse(&objects, node_restriction);
        let graph = &analysis.graph;
        let subjects = subjects(&analysis.cluster);
        let mut search = Search::new(graph, None);
        for &from in &subjects {
            for to in &subjects {
                let goal = graph.find(to.target(graph)).unwrap();
                search.run(&[foothold(graph, from)], goal, &[]);
                let Some(raw_path) = RawPath::new(analysis.rbac(), &search, goal, from.pod().as_slice()) else {
                    continue;
                };
                let path = raw_path.render(analysis.renderer(), Vec::new(), Name::ClusterAdmin);
                let weakest = path.steps.iter().map(|step| step.status).max().unwrap_or(Status::Open);
                prop_assert_eq!(weakest, path.status);
                for (index, step) in path.steps.iter().enumerate() {
                    prop_assert!(step.needs.iter().all(|&need| need < index));
                    prop_assert!(!step.evidence.is_empty() || !step.needs.is_empty(), "{step:?} is unexplained");
                    let is_denied = step.guards.iter().any(|guard| guard.verdict == Outcome::Denied);
                    prop_assert_eq!(step.status == Status::Blocked, is_denied, "{:?}", step);
                }
            }
        }
    }
}
