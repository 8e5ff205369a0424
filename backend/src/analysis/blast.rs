//! A foothold's blast radius: what it reaches before it reaches cluster admin. The counts beside each foothold and the
//! tree of what it reaches both come from here.

use rustc_hash::FxHashMap;

use crate::attack::{Fact, FactId, Status};
use crate::graph::{AtFact, Bound, Graph, Reached, StartSet, Subgraph, Sweep, escalations_to};
use crate::model::{Cluster, IdentityId, NamespaceId, NodeId, SecretId, Table};

/// Counts what a foothold reaches without a blocked step, in fewer steps than it needs for cluster admin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(test, derive(serde::Serialize))]
pub struct BlastRadius {
    pub accounts: usize,
    pub namespaces: usize,
    pub nodes: usize,
    pub secrets: usize,
}

/// What an attacker holds at once, and its best path to cluster admin if it has one.
#[derive(Clone, Copy)]
pub struct BlastOrigin<'a> {
    pub facts: &'a [FactId],
    pub admin: Option<Reached>,
}

impl BlastOrigin<'_> {
    /// What comes before cluster admin: all that has a stronger path than that, and all that has a shorter one which is
    /// as strong. No path is weaker than `weakest`.
    fn bounds(self, weakest: Status) -> [Option<Bound>; 2] {
        let Some(admin) = self.admin.filter(|admin| admin.status <= weakest) else {
            return [Some(Bound::any_length(weakest)), None];
        };
        let shorter = Bound { weakest: admin.status, max_steps: Some(admin.depth.saturating_sub(1)) };
        [admin.status.stronger().map(Bound::any_length), Some(shorter)]
    }
}

/// One thing that a blast radius counts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Asset {
    Account(IdentityId),
    Namespace(NamespaceId),
    Node(NodeId),
    Secret(SecretId),
}

impl Asset {
    /// Those that an attacker has with the fact.
    fn of(cluster: &Cluster, fact: Fact) -> [Option<Self>; 2] {
        match fact {
            Fact::Credential(id) | Fact::Identity(id) => match cluster.identities[id].namespace {
                Some(namespace) => [Some(Self::Account(id)), Some(Self::Namespace(namespace))],
                None => [None, None],
            },
            Fact::Secret(id) => [Some(Self::Secret(id)), Some(Self::Namespace(cluster.secrets[id].namespace))],
            Fact::Pod(id) => [Some(Self::Namespace(cluster.pods[id].namespace)), None],
            Fact::Node(id) => [Some(Self::Node(id)), None],
            _ => [None, None],
        }
    }
}

impl BlastRadius {
    fn count(&mut self, asset: Asset) -> &mut usize {
        match asset {
            Asset::Account(_) => &mut self.accounts,
            Asset::Namespace(_) => &mut self.namespaces,
            Asset::Node(_) => &mut self.nodes,
            Asset::Secret(_) => &mut self.secrets,
        }
    }

    fn add(&mut self, other: Self) {
        self.accounts += other.accounts;
        self.namespaces += other.namespaces;
        self.nodes += other.nodes;
        self.secrets += other.secrets;
    }
}

/// What a sweep does at each fact. It follows none that is too far from anything that has a name.
pub struct BlastIndex(Table<FactId, AtFact>);

impl BlastIndex {
    pub fn new(graph: &Graph) -> Self {
        let named = graph.facts().filter(|(_, fact)| has_a_name(*fact)).map(|(id, _)| id);
        let steps_to_named = escalations_to(graph, named.collect());
        let at_fact = |(id, fact): (FactId, Fact)| match steps_to_named[id] {
            Some(steps_needed) if fact != Fact::ClusterAdmin => AtFact::Continue { steps_needed },
            _ => AtFact::Skip,
        };
        Self(graph.facts().map(at_fact).collect())
    }

    /// The facts that come before cluster admin, each with the origins for which it does. A fact may come twice. There are
    /// at most [`StartSet::CAPACITY`] origins.
    pub fn facts(
        &self,
        subgraph: Subgraph<'_>,
        origins: &[BlastOrigin<'_>],
        weakest: Status,
    ) -> Vec<(FactId, StartSet)> {
        let mut facts = Vec::new();
        for bound in 0..2 {
            let starts = origins.iter().map(|origin| Some((origin.facts, origin.bounds(weakest)[bound]?)));
            facts.extend(Sweep::new(subgraph, starts, |fact| self.0[fact]).reached());
        }
        facts
    }

    /// For at most [`StartSet::CAPACITY`] origins. No blocked step counts, whatever `weakest` is.
    pub fn radii(
        &self,
        cluster: &Cluster,
        subgraph: Subgraph<'_>,
        origins: &[BlastOrigin<'_>],
        weakest: Status,
    ) -> Vec<BlastRadius> {
        let mut assets: FxHashMap<Asset, StartSet> = FxHashMap::default();
        for (fact, holders) in self.facts(subgraph, origins, weakest.min(Status::Possible)) {
            for asset in Asset::of(cluster, subgraph.graph.fact(fact)).into_iter().flatten() {
                *assets.entry(asset).or_default() |= holders;
            }
        }
        // Most assets have the same holders as many others.
        let mut by_holders: FxHashMap<StartSet, BlastRadius> = FxHashMap::default();
        for (asset, holders) in assets {
            *by_holders.entry(holders).or_default().count(asset) += 1;
        }
        let mut radii = vec![BlastRadius::default(); origins.len()];
        for (holders, shared) in by_holders {
            holders.iter().for_each(|origin| radii[origin].add(shared));
        }
        radii
    }
}

/// Whether the tree of what a foothold reaches can list it. Cluster admin is the limit, and so does not count.
fn has_a_name(fact: Fact) -> bool {
    matches!(
        fact,
        Fact::Node(_) | Fact::Pod(_) | Fact::Secret(_) | Fact::Credential(_) | Fact::Identity(_) | Fact::KubeletName(_)
    )
}
