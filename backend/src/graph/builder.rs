//! Collects the facts and steps that techniques offer, and puts each step to the admission chain.

use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};
use petgraph::csr::Csr;
use rustc_hash::FxBuildHasher;

use super::fact::{Fact, FactId, Launcher, Permission, PermissionId};
use super::permissions::Permissions;
use super::replicas::Replicas;
use super::scene::{Cast, Scene, Use};
use super::technique::Variant;
use super::victims::Victims;
use super::{Action, Graph, Step, holdings, launch, techniques};
use crate::admission::Chain;
use crate::cluster::{Cluster, Id};
use crate::rbac::Rbac;

pub struct Builder<'a> {
    pub rbac: Rbac<'a>,
    pub cluster: &'a Cluster,
    pub replicas: Rc<Replicas>,
    pub victims: Rc<Victims>,
    pub(super) permissions: Permissions,
    facts: IndexSet<Fact, FxBuildHasher>,
    /// Steps that differ only in what they give are one step.
    steps: IndexMap<Step, Vec<FactId>, FxBuildHasher>,
}

/// A step that is being put together.
#[must_use]
pub struct Offer<'b, 'a> {
    builder: &'b mut Builder<'a>,
    variant: &'static Variant,
    step: Step,
}

impl<'a> Builder<'a> {
    pub(super) fn build(rbac: Rbac<'a>) -> Graph {
        let cluster = rbac.cluster;
        let mut builder = Self {
            rbac,
            cluster,
            replicas: Rc::new(Replicas::new(cluster)),
            victims: Rc::new(Victims::new(rbac)),
            permissions: Permissions::new(rbac),
            facts: IndexSet::default(),
            steps: IndexMap::default(),
        };
        holdings::steps(&mut builder);
        launch::steps(&mut builder);
        techniques::ALL.iter().for_each(|technique| (technique.steps)(&mut builder));
        builder.join_permissions();
        builder.finish()
    }

    pub fn fact(&mut self, fact: Fact) -> FactId {
        FactId::new(self.facts.insert_full(fact).0)
    }

    /// The fact, if any step so far needs or gives it.
    pub fn known(&self, fact: Fact) -> Option<FactId> {
        self.facts.get_index_of(&fact).map(FactId::new)
    }

    pub fn facts(&self) -> impl Iterator<Item = (FactId, Fact)> {
        self.facts.iter().enumerate().map(|(index, &fact)| (FactId::new(index), fact))
    }

    /// Adds a step that takes no action, and that no path shows.
    pub fn imply(&mut self, needs: &[FactId], gives: impl IntoIterator<Item = Fact>) {
        self.add(Step::new(Action::Implied, needs), gives);
    }

    pub fn offer<'b>(&'b mut self, variant: &'static Variant, needs: &[FactId]) -> Offer<'b, 'a> {
        Offer { builder: self, variant, step: Step::new(Action::Taken(variant), needs) }
    }

    pub(super) fn add(&mut self, step: Step, gives: impl IntoIterator<Item = Fact>) {
        let gives: Vec<FactId> = gives.into_iter().map(|fact| self.fact(fact)).collect();
        if !gives.is_empty() {
            self.steps.entry(step).or_default().extend(gives);
        }
    }

    /// The permissions behind a step's needs, for a caller that is not known yet.
    fn uses(&self, needs: &[FactId]) -> Vec<Use> {
        let held = |id: PermissionId| self.permissions.get(id).clone();
        let permissions = needs.iter().flat_map(|need| match self.facts[need.index()] {
            Fact::Can(permission) => vec![held(permission)],
            Fact::CanBoth(first, second) => vec![held(first), held(second)],
            Fact::Launches(namespace, launcher) => {
                vec![Permission { access: Launcher::typical(launcher), scope: Some(namespace), name: None }]
            }
            _ => Vec::new(),
        });
        permissions.map(|permission| Use { actor: None, verb: permission.access.verbs[0], permission }).collect()
    }

    fn finish(self) -> Graph {
        let first_step = self.facts.len() as u32;
        let mut edges: Vec<(u32, u32)> = Vec::new();
        for (vertex, (step, gives)) in (first_step..).zip(&self.steps) {
            edges.extend(step.needs.iter().map(|need| (need.index() as u32, vertex)));
            edges.extend(gives.iter().map(|given| (vertex, given.index() as u32)));
        }
        let vertices = self.facts.len() + self.steps.len();
        let backward = adjacency(edges.iter().map(|&(from, to)| (to, from)).collect(), vertices);
        Graph {
            forward: adjacency(edges, vertices),
            backward,
            steps: self.steps.into_keys().collect(),
            facts: self.facts,
            permissions: self.permissions.into_table(),
            replicas: Rc::unwrap_or_clone(self.replicas),
        }
    }
}

fn adjacency(mut edges: Vec<(u32, u32)>, vertices: usize) -> Csr {
    edges.sort_unstable();
    edges.dedup();
    // Sorted and distinct edges are never refused.
    let mut graph: Csr = Csr::from_sorted_edges(&edges).unwrap_or_default();
    while graph.node_count() < vertices {
        graph.add_node(());
    }
    graph
}

impl Offer<'_, '_> {
    /// Fixes objects that the step is about, where what it gives does not say.
    pub fn about(mut self, cast: Cast) -> Self {
        self.step.cast = cast;
        self
    }

    /// Names what the snapshot cannot settle, which makes the step `possible`.
    pub fn unless(mut self, doubt: impl Into<Option<&'static str>>) -> Self {
        self.step.doubt = self.step.doubt.or(doubt.into());
        self
    }

    pub fn gives(self, fact: Fact) {
        self.gives_all([fact]);
    }

    /// Adds the step. A guard that refuses its requests, judged for the first fact, becomes one more need.
    pub fn gives_all(mut self, facts: impl IntoIterator<Item = Fact>) {
        let mut facts = facts.into_iter().peekable();
        let Some(first) = facts.peek() else { return };
        let (rbac, cluster) = (self.builder.rbac, self.builder.cluster);
        let cast = self.step.cast.or(first.cast(cluster));
        if let Some(namespace) = cast.namespace {
            let uses = self.builder.uses(&self.step.needs);
            let watched = uses.iter().any(|used| Chain(cluster).watches(used.permission.access.resource, namespace));
            // What the path will decide is filled with an example. No guard looks at these.
            let example = Cast {
                node: cluster.nodes.ids().next(),
                workload: cluster.workloads.ids().next(),
                identity: cluster.namespaces[namespace].accounts.first().copied(),
                secret: cluster.secrets.ids().next(),
                ..Cast::default()
            };
            let scene = Scene { rbac, cluster, cast: cast.or(example), actor: None, uses: &uses };
            let script = if watched { (self.variant.script)(&scene) } else { None };
            debug_assert_eq!(watched, script.is_some(), "{} cannot be judged", self.variant.id);
            let verdicts = scene.verdicts(self.variant, &script.map(|script| script.requests).unwrap_or_default());
            for refusal in verdicts.into_iter().filter(|verdict| !verdict.allowed) {
                let off = self.builder.fact(Fact::GuardOff(refusal.guard));
                self.step.needs.push(off);
            }
        }
        self.builder.add(self.step, facts);
    }
}
