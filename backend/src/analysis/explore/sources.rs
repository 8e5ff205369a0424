//! What reaches some targets.

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::tree::{Growing, Link};
use super::{Thing, Tree, UnknownThing};
use crate::analysis::query::{Goals, Limits, Start};
use crate::analysis::reach::{candidates, on_all_cores};
use crate::analysis::standing::Judge;
use crate::analysis::{Analysis, Standing, Subject};
use crate::graph::{Fact, Outline, Search, Status};

/// What is kept of a step.
struct Hop {
    technique: &'static str,
    gives: Fact,
    status: Status,
}

struct Source {
    subject: Subject,
    status: Status,
    hops: Vec<Hop>,
}

fn link(parent: Option<usize>, hops: &[Hop], status: Status, expected: bool) -> Link {
    let techniques: IndexSet<_> = hops.iter().map(|hop| hop.technique).collect();
    Link { parent, techniques: techniques.into_iter().collect(), status, expected }
}

impl Analysis {
    /// Each foothold that reaches one of the targets by itself. It hangs on the first thing on its path that gets
    /// there by itself too.
    pub fn reached_by(&self, to: &[Thing], limits: &Limits) -> Result<Tree, UnknownThing> {
        let (cluster, graph) = (&self.cluster, &self.graph);
        let targets = to.iter().map(|thing| self.targets(thing)).collect::<Result<Vec<_>, _>>()?.concat();
        let (judge, mut tree) = (Judge::new(cluster, &self.settings), Growing::new());
        // Each thing's branch, and how many steps it takes from there.
        let mut placed: FxHashMap<Thing, (usize, usize)> = FxHashMap::default();
        for Source { subject, status, hops } in self.best_paths(&Goals::new(graph, &targets), limits) {
            let thing = Thing::subject(cluster, subject);
            if placed.contains_key(&thing) {
                continue;
            }
            let admin = hops.iter().position(|hop| hop.gives == Fact::ClusterAdmin && !to.contains(&Thing::ADMIN));
            if let Some(rest) = admin.map(|at| &hops[at + 1..]) {
                let status = rest.iter().map(|hop| hop.status).max().unwrap_or(Status::Open);
                let rank = (false, true, false, Standing::Exposed, status);
                let add = || (tree.add(link(None, rest, status, false), Thing::ADMIN, rank), rest.len());
                placed.entry(Thing::ADMIN).or_insert_with(add);
            }
            let joins = hops.iter().enumerate().find_map(|(at, hop)| {
                let &(branch, steps) = placed.get(&Thing::held(cluster, hop.gives)?)?;
                (at + steps < hops.len()).then(|| (Some(branch), &hops[..=at]))
            });
            let ((parent, own), standing) = (joins.unwrap_or((None, &hops)), judge.standing(subject));
            let expected = standing == Standing::Expected;
            let rank = (expected, admin.is_some(), status == Status::Blocked, standing, status);
            let branch = tree.add(link(parent, own, status, expected), thing.clone(), rank);
            placed.insert(thing, (branch, hops.len()));
        }
        Ok(tree.finish())
    }

    /// The nearest first. The targets themselves are left out, and so is a kubelet, which only repeats its node.
    fn best_paths(&self, goals: &Goals, limits: &Limits) -> Vec<Source> {
        let (cluster, graph) = (&self.cluster, &self.graph);
        let mut subjects = candidates(cluster, graph, &goals.distances);
        subjects.retain(|&subject| {
            !graph.find(subject.target(graph)).is_some_and(|fact| goals.has(fact))
                && !matches!(subject, Subject::Identity(identity) if cluster.node_of(identity).is_some())
        });
        let mut sources = on_all_cores(&subjects, || {
            let mut search = limits.search(graph, Some(&goals.distances));
            move |subject: Subject| {
                let start = Start { held: vec![subject.foothold(graph)], pods: subject.pod().into_iter().collect() };
                let read = |_: &Search<'_>, _, outline: Outline| Source {
                    subject,
                    status: outline.status,
                    hops: (outline.moves.iter())
                        .map(|step| Hop {
                            technique: step.variant.technique.id,
                            gives: step.gives,
                            status: step.status,
                        })
                        .collect(),
                };
                self.best_first(&mut search, &start, goals, 1, read).pop().filter(|best| best.status <= limits.weakest)
            }
        });
        sources.sort_by_key(|source| (source.status, source.hops.len(), source.subject));
        sources
    }
}
