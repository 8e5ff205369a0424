//! The paths between things, and which of the pooled footholds each of their steps starts from.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Entity, UnknownEntity};
use crate::analysis::query::{Goals, Limits, Start, fact_ids};
use crate::analysis::{Analysis, Subject};
use crate::attack::{Fact, FactId, Status};
use crate::graph::Search;
use crate::model::Name;
use crate::path::{PathStep, RawPath};

pub struct Route {
    pub status: Status,
    pub target: Entity,
    /// The part of the target that it reaches, if that is a set.
    pub through: Option<Entity>,
    pub steps: Vec<PathStep>,
    /// For each step, the footholds that it uses and that no step before it did, as indexes of the question's.
    pub starts: Vec<Vec<usize>>,
    /// All the footholds that it uses.
    pub footholds: BTreeSet<usize>,
}

impl Analysis {
    /// Up to `limit` routes from the pooled footholds, best first.
    pub fn routes(
        &self,
        from: &[Entity],
        to: &Entity,
        limits: &Limits,
        limit: usize,
    ) -> Result<Vec<Route>, UnknownEntity> {
        let (cluster, graph) = (&self.cluster, &self.graph);
        let held = from.iter().map(|entity| self.holdings(entity)).collect::<Result<Vec<_>, _>>()?;
        let owned =
            held.iter().enumerate().rev().flat_map(|(index, facts)| facts.iter().map(move |&fact| (fact, index)));
        let owners: FxHashMap<Fact, usize> = owned.collect();
        let start = Start { held: held.concat(), pods: from.iter().filter_map(|entity| entity.pod(cluster)).collect() };
        let goals = Goals::new(graph, &self.targets(to)?);

        let read = |search: &Search<'_>, goal, raw_path: RawPath| {
            let beneath = |facts: Vec<FactId>| -> BTreeSet<usize> {
                seeds(search, facts).filter_map(|seed| owners.get(&seed).copied()).collect()
            };
            let used: Vec<_> = (raw_path.moves.iter())
                .map(|step| beneath(step.keys.iter().copied().chain(graph.find(step.gives)).collect()))
                .collect();
            let starts = raw_path.moves.iter().zip(&used).map(|(step, own)| {
                let is_new = |foothold: &usize| !step.needs.iter().any(|&need| used[need].contains(foothold));
                own.iter().copied().filter(is_new).collect()
            });
            Route {
                status: raw_path.status,
                target: to.clone(),
                through: Entity::held(cluster, graph.fact(goal)).filter(|part| part != to && to.pod(cluster).is_none()),
                steps: raw_path.steps(self.renderer()),
                starts: starts.collect(),
                footholds: used.iter().flatten().copied().chain(beneath(vec![goal])).collect(),
            }
        };
        let mut routes =
            self.best_first(&mut limits.search(graph, Some(&goals.distances)), &start, &goals, limit, read);
        routes.retain(|route| route.status <= limits.weakest);
        Ok(routes)
    }

    /// The status of each thing's best path to cluster admin, with all of the thing pooled.
    pub fn statuses(&self, entities: &[Entity]) -> Vec<Status> {
        let (graph, goals) = (&self.graph, Goals::new(&self.graph, &[Fact::ClusterAdmin]));
        let mut search = Limits::default().search(graph, Some(&goals.distances));
        let mut status = |entity: &Entity| {
            if let Entity::Named(name @ (Name::Node(_) | Name::Identity(_))) = entity {
                return Some(self.exposure().of(Subject::find(&self.cluster, name)?)?.status);
            }
            let goal = search.run_to_any(&fact_ids(graph, &self.holdings(entity).ok()?), &goals.facts, &[])?;
            Some(search.reached(goal)?.status)
        };
        entities.iter().map(|entity| status(entity).unwrap_or(Status::None)).collect()
    }
}

/// The facts without a proof that these rest on.
fn seeds(search: &Search<'_>, mut facts: Vec<FactId>) -> impl Iterator<Item = Fact> {
    let (mut seen, mut seeds) = (FxHashSet::default(), Vec::new());
    while let Some(fact) = facts.pop() {
        match search.reached(fact).filter(|_| seen.insert(fact)).map(|reached| reached.proof) {
            Some(Some(proof)) => facts.extend(&search.graph.steps[proof].needs),
            Some(None) => seeds.push(search.graph.fact(fact)),
            None => {}
        }
    }
    seeds.into_iter()
}
