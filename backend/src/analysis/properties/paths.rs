//! A rendered path's verdicts are evaluated afresh, and must agree with the statuses that the graph has.

use std::collections::BTreeSet;

use super::runner::{Analysed, Case, cases, check};
use super::statuses::{Query, foothold, subjects, targets};
use crate::admission::Outcome;
use crate::admission::policy::Engine;
use crate::attack::Status;
use crate::graph::Search;
use crate::path::{PathStep, RawPath, RawStep};

struct RenderedPath {
    query: Query,
    raw: RawPath,
    steps: Vec<PathStep>,
}

/// The best path from every foothold to every target.
fn all_paths(analysed: &Analysed) -> Vec<RenderedPath> {
    let Analysed { cluster, graph, .. } = analysed;
    let mut paths = Vec::new();
    for (to, goal) in targets(cluster, graph) {
        let distances = graph.distances(&[goal]);
        let mut search = Search::new(graph, Some(&distances));
        for from in subjects(cluster) {
            search.run(&[foothold(graph, from)], goal, &[]);
            if let Some(raw) = RawPath::new(analysed.rbac(), &search, goal, from.pod().as_slice()) {
                paths.push((Query { from: from.name(cluster).to_string(), to: to.clone() }, raw));
            }
        }
    }
    let raw_paths: Vec<&RawPath> = paths.iter().map(|(_, raw)| raw).collect();
    let rendered = RawPath::render_steps(&raw_paths, analysed.renderer());
    paths.into_iter().zip(rendered).map(|((query, raw), steps)| RenderedPath { query, raw, steps }).collect()
}

fn agrees_with_its_verdicts(raw_step: &RawStep, step: &PathStep) -> bool {
    // Rendering changes these only to say `VERDICTS_DIFFER`.
    if step.status != raw_step.status || step.depends_on != raw_step.precondition {
        return false;
    }
    let has = |outcome| step.guards.iter().any(|guard| guard.verdict == outcome);
    match step.status {
        Status::Open => !has(Outcome::Denied) && !has(Outcome::Unknown),
        Status::Possible => step.depends_on.is_some(),
        Status::Blocked => has(Outcome::Denied),
        Status::None => false,
    }
}

fn paths_agree_with_their_verdicts(case: &Case) -> Result<(), String> {
    for RenderedPath { query: Query { from, to }, raw, steps } in all_paths(case.analysed()) {
        for (raw_step, step) in raw.steps.iter().zip(&steps) {
            if !agrees_with_its_verdicts(raw_step, step) {
                let verdicts = step.guards.iter().map(|it| format!("\n  {}: {}: {}", it.guard, it.verdict, it.message));
                let PathStep { technique, variant, actor, summary, .. } = step;
                return Err(format!(
                    "{from} to {to}: the graph has {technique}/{variant} by {actor} as {} ({summary}){}",
                    raw_step.status,
                    String::from_iter(verdicts),
                ));
            }
        }
        let weakest = steps.iter().map(|step| step.status).max().unwrap_or(Status::Open);
        if weakest != raw.status {
            return Err(format!("{from} to {to} is {}, but its weakest step is {weakest}", raw.status));
        }
    }
    Ok(())
}

#[test]
fn every_path_agrees_with_its_verdicts() {
    check(paths_agree_with_their_verdicts);
}

/// The properties would hold trivially if no generated policy ever stood in a path's way.
#[test]
fn each_policy_engine_decides_open_possible_and_blocked_steps() {
    let mut decided: BTreeSet<(Engine, Status)> = BTreeSet::new();
    for case in cases() {
        for path in all_paths(case.analysed()) {
            for (raw_step, step) in path.raw.steps.iter().zip(&path.steps) {
                // A step has options only if its plainest request is not admitted.
                let is_bypass = raw_step.options.is_some();
                for guard in &step.guards {
                    let decides = match step.status {
                        Status::Open => is_bypass && matches!(guard.verdict, Outcome::Allowed | Outcome::Skipped),
                        Status::Possible => guard.verdict == Outcome::Unknown,
                        Status::Blocked | Status::None => guard.verdict == Outcome::Denied,
                    };
                    if decides {
                        decided.insert((guard.engine, step.status));
                    }
                }
            }
        }
    }
    for engine in [Engine::ValidatingAdmissionPolicy, Engine::Kyverno, Engine::Gatekeeper] {
        for status in [Status::Open, Status::Possible, Status::Blocked] {
            assert!(decided.contains(&(engine, status)), "{engine} makes no step {status}: {decided:?}");
        }
    }
}
