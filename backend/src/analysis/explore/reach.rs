//! The tree of what some footholds reach together.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::Tree;
use super::tree::{Link, TreeBuilder};
use crate::analysis::Analysis;
use crate::analysis::UnknownName;
use crate::analysis::blast::BlastOrigin;
use crate::analysis::query::Limits;
use crate::analysis::resolve::fact_ids;
use crate::attack::{Action, Fact, FactId, Step};
use crate::graph::{Reached, Search};
use crate::model::Name;

/// The branch of the last entity on the way to a fact, and the techniques that were used after it.
#[derive(Clone, Copy, Default)]
struct Ancestry {
    branch: Option<usize>,
    /// Indexes `Ancestries::lists`.
    techniques: usize,
}

struct Ancestries {
    of: FxHashMap<FactId, Ancestry>,
    /// A hundred thousand facts share a few lists, of which the first is empty.
    lists: IndexSet<Vec<&'static str>, FxBuildHasher>,
}

impl Ancestries {
    fn new() -> Self {
        Self { of: FxHashMap::default(), lists: IndexSet::from_iter([Vec::new()]) }
    }

    /// The parent of a step with several needs is the need that took the most steps.
    fn after(&mut self, step: &Step, search: &Search<'_>) -> Ancestry {
        if let ([need], None) = (&step.needs[..], step.variant()) {
            return self.of.get(need).copied().unwrap_or_default();
        }
        let needs = step.needs.iter().filter_map(|&need| Some((search.reached(need)?.steps(), self.of.get(&need)?)));
        let branch =
            needs.clone().map(|(steps, ancestry)| (steps, ancestry.branch)).max().and_then(|(_, branch)| branch);
        let earlier = needs.flat_map(|(_, ancestry)| self.lists[ancestry.techniques].iter().copied());
        let mut techniques = Vec::new();
        for technique in earlier.chain(step.variant().map(|variant| variant.technique.id)) {
            if !techniques.contains(&technique) {
                techniques.push(technique);
            }
        }
        Ancestry { branch, techniques: self.lists.insert_full(techniques).0 }
    }
}

impl Analysis {
    /// Cluster admin reaches everything, so the tree has only that and the blast radius. `priority_targets` rank first.
    pub fn reach(&self, from: &[Name], priority_targets: &[Name], limits: &Limits) -> Result<Tree, UnknownName> {
        let cluster = &self.cluster;
        let graph = &self.graph;
        let held = from.iter().map(|entity| self.holdings(entity)).collect::<Result<Vec<_>, _>>()?.concat();
        let footholds = fact_ids(graph, &held);
        let (admin, path_to_admin) = self.way_to_admin(&footholds, limits).unzip();
        let mut search = limits.search(graph, None);
        let origin = BlastOrigin { facts: &footholds, admin };
        let before_admin = self.blast_index().facts(search.subgraph(), &[origin], limits.weakest);
        let before_admin: FxHashSet<FactId> = before_admin.into_iter().map(|(fact, _)| fact).collect();
        let blast = self.blast_index().radii(cluster, search.subgraph(), &[origin], limits.weakest).pop();
        // This search only finds the way to each of those facts.
        let path_to_admin = path_to_admin.unwrap_or_default();
        search.run_to_end(&footholds, admin.map_or(limits.weakest, |admin| admin.status), |fact| {
            graph.fact(fact) != Fact::ClusterAdmin && (before_admin.contains(&fact) || path_to_admin.contains(&fact))
        });

        let mut tree = TreeBuilder::new();
        let mut ancestries = Ancestries::new();
        // The footholds themselves are the root, which is no branch.
        let mut branch_of: FxHashMap<Name, Option<usize>> =
            held.iter().filter_map(|&fact| Some((Name::held(cluster, fact)?, None))).collect();
        for (id, reached) in search.reached_facts() {
            let Some(step) = reached.giving_step.map(|step| &graph.steps[step]) else {
                ancestries.of.insert(id, Ancestry::default());
                continue;
            };
            let fact = graph.fact(id);
            let mut ancestry = ancestries.after(step, &search);
            if (fact == Fact::ClusterAdmin || before_admin.contains(&id))
                && !self.is_implicit(step, fact)
                && let Some(entity) = Name::held(cluster, fact)
            {
                let rank = (
                    !priority_targets.contains(&entity),
                    entity != Name::ClusterAdmin,
                    reached.status,
                    reached.steps(),
                );
                let link = Link {
                    parent: ancestry.branch,
                    techniques: ancestries.lists[ancestry.techniques].clone(),
                    status: reached.status,
                    expected: false,
                };
                let branch = *branch_of.entry(entity.clone()).or_insert_with(|| Some(tree.add(link, entity, rank)));
                ancestry = Ancestry { branch, ..Ancestry::default() };
            }
            ancestries.of.insert(id, ancestry);
        }
        Ok(Tree { blast, ..tree.finish() })
    }

    /// How the footholds reach cluster admin within the limits, and the facts of that path.
    fn way_to_admin(&self, footholds: &[FactId], limits: &Limits) -> Option<(Reached, FxHashSet<FactId>)> {
        let graph = &self.graph;
        let goal = graph.find(Fact::ClusterAdmin)?;
        let distances = graph.distances(&[goal]);
        let mut search = limits.search(graph, Some(&distances));
        let admin = search.run(footholds, goal, &[]).filter(|admin| admin.status <= limits.weakest)?;
        let mut facts = FxHashSet::default();
        let mut unvisited = vec![goal];
        while let Some(fact) = unvisited.pop() {
            if facts.insert(fact)
                && let Some(step) = search.reached(fact).and_then(|reached| reached.giving_step)
            {
                unvisited.extend(graph.needs(step));
            }
        }
        Some((admin, facts))
    }

    /// Whether the fact is not worth listing: it is an identity's implicit group, or the kubelet of a held node.
    fn is_implicit(&self, step: &Step, fact: Fact) -> bool {
        let (Fact::Credential(identity) | Fact::Identity(identity)) = fact else { return false };
        let includes = |&need: &FactId| match self.graph.fact(need) {
            Fact::Node(node) => self.cluster.nodes[node].kubelet == identity,
            other => other == Fact::Credential(identity),
        };
        step.action == Action::Membership || (step.action == Action::Implied && step.needs.iter().any(includes))
    }
}
