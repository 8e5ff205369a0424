//! The facts and steps of the graph, and the edges between them.

use std::sync::{Arc, OnceLock};

use indexmap::IndexSet;
use petgraph::csr::Csr;
use rustc_hash::FxBuildHasher;

use super::search_index::Distances;
use crate::attack::offers::AdmittedSteps;
use crate::attack::replicas::Replicas;
use crate::attack::{Fact, FactId, Permission, PermissionId, Step, StepId};
use crate::model::{Id, PodId, Table};

/// The vertices are numbered: first the facts, then the steps.
pub struct Graph {
    facts: IndexSet<Fact, FxBuildHasher>,
    pub steps: Table<StepId, Step>,
    /// The edges from each need to its step, and from each step to what it gives.
    forward: Csr,
    /// The same edges, reversed.
    backward: Csr,
    permissions: Table<PermissionId, Permission>,
    replicas: Replicas,
    /// The heuristics that most searches use: that for no goal, and that for cluster admin.
    pub(super) without_goal: OnceLock<Distances>,
    pub(super) to_admin: OnceLock<Arc<Distances>>,
}

impl Graph {
    pub fn new(AdmittedSteps { facts, steps, permissions, replicas }: AdmittedSteps) -> Self {
        let first_step = facts.len() as u32;
        let mut edges: Vec<(u32, u32)> = Vec::new();
        for (vertex, (step, gives)) in (first_step..).zip(&steps) {
            edges.extend(step.needs.iter().map(|need| (need.index() as u32, vertex)));
            edges.extend(gives.iter().map(|given| (vertex, given.index() as u32)));
        }
        let vertices = facts.len() + steps.len();
        let reversed = edges.iter().map(|&(from, to)| (to, from)).collect();
        let (forward, backward) = rayon::join(|| adjacency(edges, vertices), || adjacency(reversed, vertices));
        Self {
            facts,
            steps: steps.into_keys().collect(),
            forward,
            backward,
            permissions,
            replicas,
            without_goal: OnceLock::new(),
            to_admin: OnceLock::new(),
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

    /// The permissions that the fact is about.
    pub fn permissions_of(&self, fact: FactId) -> Vec<PermissionId> {
        self.fact(fact).permissions(&|id| self.fact(id))
    }

    pub fn permission(&self, id: PermissionId) -> &Permission {
        &self.permissions[id]
    }

    /// The fact of being in the pod. Equivalent replicas share one.
    pub fn pod(&self, pod: PodId) -> Fact {
        self.replicas.fact(pod)
    }

    /// A step's number among all vertices. A fact's is its index.
    pub fn vertex(&self, step: StepId) -> usize {
        self.facts.len() + step.index()
    }

    /// The step's needs, without repeats and not in the order of `Step::needs`.
    pub fn needs(&self, step: StepId) -> impl ExactSizeIterator<Item = FactId> + DoubleEndedIterator {
        self.adjacent_facts(&self.backward, step)
    }

    pub fn gives(&self, step: StepId) -> impl Iterator<Item = FactId> {
        self.adjacent_facts(&self.forward, step)
    }

    pub fn has_edge(&self, step: StepId, given: FactId) -> bool {
        self.forward.contains_edge(self.vertex(step) as u32, given.index() as u32)
    }

    /// Every edge, as the numbers of its vertices, in order.
    pub fn edges(&self) -> impl Iterator<Item = (usize, usize)> {
        let edges_from =
            |source: usize| self.forward.neighbors_slice(source as u32).iter().map(move |&to| (source, to as usize));
        (0..self.forward.node_count()).flat_map(edges_from)
    }

    /// How many facts the steps that need this one give.
    pub fn fan_out(&self, fact: FactId) -> usize {
        self.needed_by(fact).map(|step| self.forward.out_degree(self.vertex(step) as u32)).sum()
    }

    pub fn needed_by(&self, fact: FactId) -> impl ExactSizeIterator<Item = StepId> {
        self.adjacent_steps(&self.forward, fact)
    }

    pub fn given_by(&self, fact: FactId) -> impl ExactSizeIterator<Item = StepId> {
        self.adjacent_steps(&self.backward, fact)
    }

    fn adjacent_facts<'a>(
        &'a self,
        edges: &'a Csr,
        step: StepId,
    ) -> impl ExactSizeIterator<Item = FactId> + DoubleEndedIterator + 'a {
        edges.neighbors_slice(self.vertex(step) as u32).iter().map(|&fact| FactId::new(fact as usize))
    }

    fn adjacent_steps<'a>(&'a self, edges: &'a Csr, fact: FactId) -> impl ExactSizeIterator<Item = StepId> + 'a {
        edges.neighbors_slice(fact.index() as u32).iter().map(|&step| StepId::new(step as usize - self.facts.len()))
    }
}

pub(super) fn adjacency(mut edges: Vec<(u32, u32)>, vertices: usize) -> Csr {
    edges.sort_unstable();
    edges.dedup();
    // This fails only for edges that are unsorted or repeated.
    let mut graph: Csr = Csr::from_sorted_edges(&edges).unwrap_or_default();
    while graph.node_count() < vertices {
        graph.add_node(());
    }
    graph
}
