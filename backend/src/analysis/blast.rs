//! A foothold's blast radius: what it reaches before it reaches cluster admin.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use crate::attack::{Fact, FactId, Status};
use crate::graph::{Graph, Reached, Search, Seed, escalations_to};
use crate::model::{Cluster, Id, Table};

/// Counts what a foothold reaches without a blocked step, in fewer steps than it needs for cluster admin.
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

/// What a sweep has reached, as sets of ids.
struct ReachedAssets {
    accounts: FixedBitSet,
    namespaces: FixedBitSet,
    nodes: FixedBitSet,
    secrets: FixedBitSet,
}

impl ReachedAssets {
    fn new(cluster: &Cluster) -> Self {
        Self {
            accounts: FixedBitSet::with_capacity(cluster.identities.len()),
            namespaces: FixedBitSet::with_capacity(cluster.namespaces.len()),
            nodes: FixedBitSet::with_capacity(cluster.nodes.len()),
            secrets: FixedBitSet::with_capacity(cluster.secrets.len()),
        }
    }

    fn add(&mut self, cluster: &Cluster, fact: Fact) {
        match fact {
            Fact::Credential(id) | Fact::Identity(id) => {
                if let Some(namespace) = cluster.identities[id].namespace {
                    self.accounts.insert(id.index());
                    self.namespaces.insert(namespace.index());
                }
            }
            Fact::Secret(id) => {
                self.secrets.insert(id.index());
                self.namespaces.insert(cluster.secrets[id].namespace.index());
            }
            Fact::Pod(id) => self.namespaces.insert(cluster.pods[id].namespace.index()),
            Fact::Node(id) => self.nodes.insert(id.index()),
            _ => {}
        }
    }

    fn union_with(&mut self, other: &Self) {
        self.accounts.union_with(&other.accounts);
        self.namespaces.union_with(&other.namespaces);
        self.nodes.union_with(&other.nodes);
        self.secrets.union_with(&other.secrets);
    }

    fn count(&self) -> BlastRadius {
        BlastRadius {
            accounts: self.accounts.count_ones(..),
            namespaces: self.namespaces.count_ones(..),
            nodes: self.nodes.count_ones(..),
            secrets: self.secrets.count_ones(..),
        }
    }
}

/// Where a sweep stops. It takes the open steps first, and then the possible ones.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Limit {
    weakest: Status,
    /// Applies only to the paths that have the `weakest` status.
    max_steps: Option<u32>,
}

impl Limit {
    /// Whether going `more_steps` further from here would be past the limit.
    fn is_exceeded(self, reached: Reached, more_steps: u32) -> bool {
        reached.status == self.weakest && self.max_steps.is_some_and(|max| reached.steps() + more_steps > max)
    }
}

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
struct FactInfo {
    is_hub: bool,
    asset: Asset,
    /// The fewest steps from the fact to an asset that counts, if it leads to any.
    steps_to_asset: Option<u8>,
}

impl FactInfo {
    fn can_reach_an_asset(self, reached: Reached, limit: Limit) -> bool {
        self.steps_to_asset.is_some_and(|steps| steps == 0 || !limit.is_exceeded(reached, steps.into()))
    }
}

/// The hubs that a foothold has reached, and how far it may go from them.
type HubKey = (Vec<Seed>, Limit);

/// Thousands of footholds reach the same few hubs, so what follows from those is computed once and shared. The price
/// is that a step is not counted if it needs both something behind a hub and something that is not.
#[derive(Default)]
pub struct Hubs {
    facts: Table<FactId, FactInfo>,
    cache: Mutex<FxHashMap<HubKey, Arc<ReachedAssets>>>,
}

impl Hubs {
    pub fn new(cluster: &Cluster, graph: &Graph) -> Self {
        let assets: Table<FactId, Asset> = graph.facts().map(|(_, fact)| Asset::of(cluster, fact)).collect();
        let steps_to_asset = escalations_to(graph, assets.ids().filter(|&fact| assets[fact].counts()).collect());
        let info = |(fact, &asset)| FactInfo {
            is_hub: asset != Asset::Admin && graph.fan_out(fact) >= HUB_FAN_OUT,
            asset,
            steps_to_asset: steps_to_asset[fact],
        };
        Self { facts: assets.iter().map(info).collect(), cache: Mutex::default() }
    }

    fn cache(&self) -> MutexGuard<'_, FxHashMap<HubKey, Arc<ReachedAssets>>> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum AtHubs {
    Stop,
    Continue,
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
        let limit = match admin {
            Some(admin) if admin.status != Status::Blocked => {
                Limit { weakest: admin.status, max_steps: Some(admin.steps().saturating_sub(1)) }
            }
            _ => Limit { weakest: Status::Possible, max_steps: None },
        };
        let mut assets = self.sweep(&[Seed::foothold(foothold)], limit, AtHubs::Stop);

        let mut reached_hubs = Vec::new();
        for (fact, reached) in self.search.reached_facts() {
            let info = self.hubs.facts[fact];
            if info.is_hub && info.can_reach_an_asset(reached, limit) {
                reached_hubs.push(Seed { status: reached.status, steps: reached.steps(), fact });
            }
        }
        reached_hubs.sort_unstable();
        assets.union_with(&self.assets_behind(reached_hubs, limit));
        assets.count()
    }

    fn assets_behind(&mut self, hubs: Vec<Seed>, limit: Limit) -> Arc<ReachedAssets> {
        let key = (hubs, limit);
        if let Some(cached) = self.hubs.cache().get(&key) {
            return cached.clone();
        }
        // The lock is not held during the sweep, so two threads may both compute the same result.
        let assets = Arc::new(self.sweep(&key.0, limit, AtHubs::Continue));
        self.hubs.cache().insert(key, assets.clone());
        assets
    }

    fn sweep(&mut self, seeds: &[Seed], limit: Limit, at_hubs: AtHubs) -> ReachedAssets {
        let facts = &self.hubs.facts;
        let should_expand = |fact: FactId, reached: Reached| {
            let info = facts[fact];
            match info.asset {
                Asset::Admin => false,
                // With no step left, a ServiceAccount's permissions lead nowhere.
                Asset::Token if limit.is_exceeded(reached, 1) => false,
                _ if info.is_hub && at_hubs == AtHubs::Stop => false,
                _ => info.can_reach_an_asset(reached, limit),
            }
        };
        self.search.sweep(seeds, limit.weakest, limit.max_steps, should_expand);

        let mut assets = ReachedAssets::new(self.cluster);
        for (fact, _) in self.search.reached_facts().filter(|&(fact, _)| facts[fact].asset.counts()) {
            assets.add(self.cluster, self.search.graph.fact(fact));
        }
        assets
    }
}
