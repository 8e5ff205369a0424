//! What a foothold takes before it is cluster admin.

use std::sync::{Arc, Mutex, PoisonError};

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use crate::attack::{Fact, FactId, Status};
use crate::graph::{Graph, Reached, Search, Seed, escalations_to};
use crate::model::{Cluster, Id, Table};

/// All that a foothold reaches, past no guard, in fewer steps than cluster admin takes, and what lies in that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(test, derive(serde::Serialize))]
pub struct BlastRadius {
    pub accounts: usize,
    pub namespaces: usize,
    pub nodes: usize,
    pub secrets: usize,
}

/// A fact that leads straight to this many others is a hub, such as "any node" in a large cluster.
const HUB_FAN_OUT: usize = 2000;

/// Accounts, namespaces, nodes and Secrets.
struct Taken([FixedBitSet; 4]);

/// The last round of a sweep, and how many steps that may take.
type Limit = (Status, Option<u32>);

type Sweep = (Vec<Seed>, Limit);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Asset {
    None,
    Admin,
    /// A service account's credential.
    Token,
    /// Anything else that a blast radius counts.
    Other,
}

impl Asset {
    fn of(cluster: &Cluster, fact: Fact) -> Self {
        match fact {
            Fact::ClusterAdmin => Self::Admin,
            Fact::Credential(id) | Fact::Identity(id) if cluster.identities[id].namespace.is_none() => Self::None,
            Fact::Credential(_) => Self::Token,
            Fact::Identity(_) | Fact::Secret(_) | Fact::Pod(_) | Fact::Node(_) => Self::Other,
            _ => Self::None,
        }
    }

    fn counts(self) -> bool {
        matches!(self, Self::Token | Self::Other)
    }
}

/// What a sweep must know of a fact, in few enough bytes to stay in the processor's cache.
#[derive(Clone, Copy)]
struct Sort {
    is_hub: bool,
    prize: Asset,
    /// The fewest steps that must be left for it to lead to a prize.
    shortfall: Option<u8>,
}

impl Sort {
    fn is_in_vain(self, reached: Reached, (last, most): Limit) -> bool {
        let is_too_far = |more: u8| most.is_some_and(|most| reached.steps() + u32::from(more) > most);
        self.shortfall.is_none_or(|more| more > 0 && reached.status == last && is_too_far(more))
    }
}

/// Thousands of footholds come to the same few hubs, so what follows from those is worked out once, apart from each
/// foothold's own. A step that needs something of both is then not counted.
#[derive(Default)]
pub struct Hubs {
    sorts: Table<FactId, Sort>,
    taken: Mutex<FxHashMap<Sweep, Arc<Taken>>>,
}

impl Hubs {
    pub fn new(cluster: &Cluster, graph: &Graph) -> Self {
        let prizes: Table<FactId, Asset> = graph.facts().map(|(_, fact)| Asset::of(cluster, fact)).collect();
        let shortfalls = escalations_to(graph, prizes.ids().filter(|&fact| prizes[fact].counts()).collect());
        let sort = |(fact, &prize)| Sort {
            is_hub: prize != Asset::Admin && graph.fan_out(fact) >= HUB_FAN_OUT,
            prize,
            shortfall: shortfalls[fact],
        };
        Self { sorts: prizes.iter().map(sort).collect(), taken: Mutex::default() }
    }
}

pub struct BlastCalculator<'a> {
    cluster: &'a Cluster,
    search: Search<'a>,
    hubs: &'a Hubs,
}

impl<'a> BlastCalculator<'a> {
    pub fn new(cluster: &'a Cluster, graph: &'a Graph, hubs: &'a Hubs) -> Self {
        Self { cluster, search: Search::new(graph, None), hubs }
    }

    /// `admin` is how the foothold reaches cluster admin, if it does.
    pub fn measure(&mut self, foothold: FactId, admin: Option<Reached>) -> BlastRadius {
        let horizon = match admin.filter(|admin| admin.status != Status::Blocked) {
            Some(admin) => (admin.status, Some(admin.steps().saturating_sub(1))),
            None => (Status::Possible, None),
        };
        let (mut taken, sorts) = (self.sweep(&[Seed::foothold(foothold)], horizon, false), &self.hubs.sorts);
        let hubs =
            self.search.holdings().filter(|&(fact, hub)| sorts[fact].is_hub && !sorts[fact].is_in_vain(hub, horizon));
        let mut seeds: Vec<Seed> =
            hubs.map(|(fact, hub)| Seed { status: hub.status, steps: hub.steps(), fact }).collect();
        seeds.sort_unstable();
        let (key, all) = ((seeds, horizon), self.hubs);
        let known = || all.taken.lock().unwrap_or_else(PoisonError::into_inner);
        let shared = known().get(&key).cloned();
        let shared = shared.unwrap_or_else(|| Arc::new(self.sweep(&key.0, horizon, true)));
        taken.0.iter_mut().zip(&shared.0).for_each(|(own, more)| own.union_with(more));
        known().insert(key, shared);
        let [accounts, namespaces, nodes, secrets] = taken.0.map(|set| set.count_ones(..));
        BlastRadius { accounts, namespaces, nodes, secrets }
    }

    fn sweep(&mut self, seeds: &[Seed], (last, steps): Limit, through_hubs: bool) -> Taken {
        let (cluster, graph, sorts) = (self.cluster, self.search.graph, &self.hubs.sorts);
        let is_last = |reached: Reached| reached.status == last && steps.is_some_and(|steps| reached.steps() >= steps);
        self.search.sweep(seeds, last, steps, |fact, reached| match sorts[fact].prize {
            Asset::Admin => false,
            // With no step left, an account's permissions lead nowhere.
            Asset::Token if is_last(reached) => false,
            _ => (through_hubs || !sorts[fact].is_hub) && !sorts[fact].is_in_vain(reached, (last, steps)),
        });
        let sizes = [cluster.identities.len(), cluster.namespaces.len(), cluster.nodes.len(), cluster.secrets.len()];
        let [mut accounts, mut namespaces, mut nodes, mut secrets] = sizes.map(FixedBitSet::with_capacity);
        for (fact, _) in self.search.holdings().filter(|&(fact, _)| sorts[fact].prize.counts()) {
            let namespace = match graph.fact(fact) {
                Fact::Credential(id) | Fact::Identity(id) => {
                    cluster.identities[id].namespace.inspect(|_| accounts.insert(id.index()))
                }
                Fact::Secret(id) => Some(cluster.secrets[id].namespace).inspect(|_| secrets.insert(id.index())),
                Fact::Pod(id) => Some(cluster.pods[id].namespace),
                Fact::Node(id) => {
                    nodes.insert(id.index());
                    None
                }
                _ => None,
            };
            namespaces.extend(namespace.map(Id::index));
        }
        Taken([accounts, namespaces, nodes, secrets])
    }
}
