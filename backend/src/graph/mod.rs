//! The attack graph and its search.
//!
//! It has two kinds of vertex: a fact is given by any one step, and a step needs all of its facts.

mod builder;
mod callers;
mod cases;
mod cast;
mod distance;
mod dress;
pub mod escapes;
mod fact;
mod fitting;
mod foresight;
mod holdings;
mod ingredients;
mod judging;
mod jury;
pub mod kubectl;
mod launch;
mod node_claims;
mod node_requests;
mod opening;
mod outline;
mod panel;
mod path;
mod permissions;
mod placement;
mod replicas;
mod scene;
mod search;
mod stock;
mod technique;
pub mod techniques;
mod theft;
mod trace;
mod trial;
mod victims;
mod wardrobe;
mod wiring;

use std::sync::{Arc, OnceLock};

use indexmap::IndexSet;
use petgraph::csr::Csr;
use rustc_hash::FxBuildHasher;

pub use crate::admission::Outcome;
pub use cast::Cast;
pub use distance::{Distances, escalations_to};
use dress::{Dress, Way};
pub use fact::{Fact, FactId, Permission, PermissionId, Scope, StepId};
pub use outline::{Move, Outline};
pub use path::{Path, PathStep, UNKNOWN_VERDICT};
pub use placement::{PROTECTED_LABELS, Placement};
use replicas::Replicas;
pub use search::{Edge, Reached, Search, Seed};
pub use technique::{Proof, Status, Technique, Variant};

use crate::admission::Admission;
use crate::cluster::{Cluster, Id, PodId, Table};
use crate::rbac::Rbac;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Implied,
    /// An identity is in one of its implicit groups, and stays the actor of what the group may do.
    Membership,
    Taken(&'static Variant),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub action: Action,
    pub needs: Vec<FactId>,
    pub cast: Cast,
    /// What the snapshot cannot settle.
    pub doubt: Option<&'static str>,
    /// Absent for the plainest request.
    dress: Option<Arc<Dress>>,
    way: Option<Arc<Way>>,
}

impl Step {
    fn new(action: Action, needs: &[FactId]) -> Self {
        Self { action, needs: needs.to_vec(), cast: Cast::default(), doubt: None, dress: None, way: None }
    }

    pub fn variant(&self) -> Option<&'static Variant> {
        match self.action {
            Action::Taken(variant) => Some(variant),
            Action::Implied | Action::Membership => None,
        }
    }

    /// It does more than pick up what lies in something that is already held.
    fn escalates(&self) -> bool {
        self.variant().is_some_and(|variant| !techniques::is_plain(variant.technique))
    }
}

/// Facts are the first vertices, and steps follow them.
pub struct Graph {
    facts: IndexSet<Fact, FxBuildHasher>,
    pub steps: Table<StepId, Step>,
    forward: Csr,
    backward: Csr,
    permissions: Table<PermissionId, Permission>,
    replicas: Replicas,
    pub admission: Arc<Admission>,
    /// What most searches go by: no goal, or cluster admin.
    level: OnceLock<Distances>,
    to_admin: OnceLock<Arc<Distances>>,
}

impl Graph {
    pub fn new(rbac: Rbac<'_>, admission: Admission) -> Self {
        let admission = Arc::new(admission);
        crate::admission::with_room(|| builder::Builder::build(rbac, &admission))
    }

    /// To the nearest of the goals.
    pub fn distances(&self, goals: &[FactId]) -> Arc<Distances> {
        let measure = || Arc::new(Distances::to_any(self, goals));
        match *goals {
            [goal] if self.fact(goal) == Fact::ClusterAdmin => self.to_admin.get_or_init(measure).clone(),
            _ => measure(),
        }
    }

    pub fn find(&self, fact: Fact) -> Option<FactId> {
        self.facts.get_index_of(&fact).map(FactId::new)
    }

    pub fn fact(&self, id: FactId) -> Fact {
        self.facts[id.index()]
    }

    pub fn facts(&self) -> impl ExactSizeIterator<Item = (FactId, Fact)> {
        self.facts.iter().enumerate().map(|(index, &fact)| (FactId::new(index), fact))
    }

    pub fn title(&self, cluster: &Cluster, fact: Fact) -> String {
        match fact {
            Fact::GuardOff(guard) => format!("{} is out of the way", self.admission.title(cluster, guard)),
            Fact::CanAs(need, _) => format!("{}, as one of some callers", self.title(cluster, self.fact(need))),
            _ => fact.title(cluster, |permission| self.permissions[permission].title(cluster)),
        }
    }

    /// The permissions that the fact is about.
    pub fn permissions_of(&self, fact: FactId) -> Vec<PermissionId> {
        self.fact(fact).permissions(&|id| self.fact(id))
    }

    pub fn permission(&self, id: PermissionId) -> &Permission {
        &self.permissions[id]
    }

    /// The fact of holding the pod, which its like replicas share.
    pub fn pod(&self, pod: PodId) -> Fact {
        self.replicas.fact(pod)
    }

    /// A step's number among all vertices. A fact's is its index.
    pub fn vertex(&self, step: StepId) -> usize {
        self.facts.len() + step.index()
    }

    /// Each once, and in no particular order.
    pub fn needs(&self, step: StepId) -> impl ExactSizeIterator<Item = FactId> {
        self.facts_beside(&self.backward, step)
    }

    pub fn gives(&self, step: StepId) -> impl Iterator<Item = FactId> {
        self.facts_beside(&self.forward, step)
    }

    /// Every edge, as the numbers of its vertices, in order.
    pub fn edges(&self) -> impl Iterator<Item = (usize, usize)> {
        let from =
            |source: usize| self.forward.neighbors_slice(source as u32).iter().map(move |&to| (source, to as usize));
        (0..self.forward.node_count()).flat_map(from)
    }

    /// How many facts the steps that need this one give.
    pub fn fan_out(&self, fact: FactId) -> usize {
        self.needed_by(fact).map(|step| self.forward.out_degree(self.vertex(step) as u32)).sum()
    }

    pub fn needed_by(&self, fact: FactId) -> impl ExactSizeIterator<Item = StepId> {
        self.steps_beside(&self.forward, fact)
    }

    pub fn given_by(&self, fact: FactId) -> impl Iterator<Item = StepId> {
        self.steps_beside(&self.backward, fact)
    }

    fn facts_beside<'a>(&'a self, edges: &'a Csr, step: StepId) -> impl ExactSizeIterator<Item = FactId> + 'a {
        edges.neighbors_slice(self.vertex(step) as u32).iter().map(|&fact| FactId::new(fact as usize))
    }

    fn steps_beside<'a>(&'a self, edges: &'a Csr, fact: FactId) -> impl ExactSizeIterator<Item = StepId> + 'a {
        edges.neighbors_slice(fact.index() as u32).iter().map(|&step| StepId::new(step as usize - self.facts.len()))
    }
}
