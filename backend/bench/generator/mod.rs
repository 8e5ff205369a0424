//! Synthetic clusters, as `kubectl get KIND --all-namespaces` prints them. The same recipe gives the same bytes.

mod access;
mod add_ons;
mod built_in_roles;
mod draft;
mod hard;
mod jobs;
mod lists;
mod names;
mod plain;
mod policies;
pub mod policy_library;
mod pools;
mod rules;
mod tenants;
mod users;
mod workload;

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use draft::Draft;
pub use lists::Syntax;
use serde::{Deserialize, Serialize};

/// `Plain` and `Hard` are sized in pods. Each of the others is a small cluster with add-ons, in which one thing grows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Shape {
    /// Teams with harmless apps, and two agents that steal pods only together
    Plain,
    /// Also a different mix of strong accounts on every node, long chains, and 50 admission policies
    Hard,
    /// Namespaces, each with `edit`, `admin` and a ServiceAccount for CI
    Tenants,
    /// Users, each with a ServiceAccount that may impersonate it by name
    Users,
    /// Rules on custom resources, aggregated into `edit` and `admin`
    Rules,
    /// Nodes in tainted pools of four, and a policy that holds a node agent to its own node
    Pools,
    /// Roles that each name their own Secret, ServiceAccount and Deployment
    Names,
    /// Jobs of twenty CronJobs, most of them finished
    Jobs,
    /// Enforcing Kyverno policies, 90 at most, and twenty tenants
    Policies,
}

impl Shape {
    pub fn is_sized_in_pods(self) -> bool {
        matches!(self, Self::Plain | Self::Hard)
    }

    /// The larger of the two sizes that it is measured at. The smaller is a tenth of that.
    pub fn large_size(self) -> usize {
        match self {
            Self::Plain | Self::Hard => 150_000,
            Self::Tenants | Self::Rules | Self::Names => 3000,
            Self::Users => 1500,
            Self::Pools => 200,
            Self::Jobs => 10_000,
            Self::Policies => 90,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Recipe {
    pub shape: Shape,
    /// How many there are of what the shape grows.
    pub size: usize,
    pub syntax: Syntax,
    pub seed: u64,
}

/// What an analysis must find, known from how the cluster was built.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Expected {
    /// The nodes where two accounts meet `steal_pods` together, and none does alone.
    pub split_steal_pods: BTreeSet<String>,
    /// The accounts of each chain. Each can take the next, and the last is cluster admin.
    pub chains: Vec<Vec<String>>,
    /// Footholds that have an open path to cluster admin.
    pub open: BTreeSet<String>,
    /// Footholds that have none.
    pub not_open: BTreeSet<String>,
}

impl Expected {
    /// Notes whether the foothold has an open path to cluster admin.
    fn path_from(&mut self, foothold: String, is_open: bool) {
        let footholds = if is_open { &mut self.open } else { &mut self.not_open };
        footholds.insert(foothold);
    }
}

impl Recipe {
    /// Writes a file for each kind.
    pub fn write(self, folder: &Path) -> io::Result<Expected> {
        let mut draft = Draft::new(self, folder)?;
        let add = match self.shape {
            Shape::Plain | Shape::Hard => sized_in_pods,
            Shape::Tenants => tenants::add,
            Shape::Users => users::add,
            Shape::Rules => rules::add,
            Shape::Pools => pools::add,
            Shape::Names => names::add,
            Shape::Jobs => jobs::add,
            Shape::Policies => policies::add,
        };
        add(&mut draft, self.size)?;
        draft.finish()
    }
}

fn sized_in_pods(draft: &mut Draft, pods: usize) -> io::Result<()> {
    plain::platform(draft, pods)?;
    if draft.shape == Shape::Hard {
        hard::add(draft)?;
    }
    plain::teams(draft, pods)
}
