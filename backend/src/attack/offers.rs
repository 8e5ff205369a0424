//! Collects the facts and steps that techniques offer.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::fact::{Fact, FactId, Permission};
use super::permissions::Permissions;
use super::replicas::Replicas;
use super::request_options::GuardRemoval;
use super::step_context::UsedPermission;
use super::step_targets::StepTargets;
use super::technique::{Phase, Variant};
use super::victims::Victims;
use super::{Action, Step, implied, node_claims, pod_creation, techniques};
use crate::admission::request::admission_request::AdmissionRequest;
use crate::admission::{Chain, Guard, PolicySet};
use crate::authz::Rbac;
use crate::graph::Graph;
use crate::model::{Cluster, Id, IdentityId};
use crate::probe::bypass_search::BypassSearch;
use crate::probe::caller_classes::Callers;
use crate::probe::dry_run::DryRun;
use crate::probe::prober::Docket;
use crate::probe::workers::Workers;

pub struct Offers<'a> {
    pub rbac: Rbac<'a>,
    pub cluster: &'a Cluster,
    pub replicas: Rc<Replicas>,
    pub victims: Rc<Victims>,
    pub permissions: Permissions,
    /// Whether any policy or webhook could change a step's status.
    pub has_policies: bool,
    /// For what is settled as a step is offered. A jury judges the rest.
    pub fitter: BypassSearch<'a>,
    pub docket: Docket,
    pub callers: Callers,
    /// The accounts whose tokens are told apart by the node that they name.
    pub tracked_accounts: BTreeSet<IdentityId>,
    /// The facts about their tokens whose implied steps have been added.
    pub linked_tokens: FxHashSet<Fact>,
    facts: IndexSet<Fact, FxBuildHasher>,
    /// Steps that differ only in what they give are one step.
    steps: IndexMap<Step, Vec<FactId>, FxBuildHasher>,
}

/// A step that is being put together.
#[must_use]
pub struct Offer<'b, 'a> {
    builder: &'b mut Offers<'a>,
    variant: &'static Variant,
    step: Step,
}

impl<'a> Offers<'a> {
    pub fn build(rbac: Rbac<'a>, admission: &'a PolicySet) -> Graph {
        let (cluster, has_policies) = (rbac.cluster, admission.policies.rows().any(|policy| policy.matters()));
        let tracked_accounts = node_claims::tracked_accounts(rbac, admission);
        let mut builder = Self {
            rbac,
            cluster,
            replicas: Rc::new(Replicas::new(cluster, &tracked_accounts)),
            victims: Rc::new(Victims::new(rbac)),
            permissions: Permissions::new(rbac, admission),
            has_policies,
            fitter: BypassSearch::new(DryRun::new(Chain::deciding(rbac, admission))),
            docket: Docket::default(),
            callers: Callers::default(),
            tracked_accounts,
            linked_tokens: FxHashSet::default(),
            facts: IndexSet::default(),
            steps: IndexMap::default(),
        };
        implied::steps(&mut builder);
        node_claims::steps(&mut builder);
        pod_creation::steps(&mut builder);
        builder.offer_techniques();
        builder.join_permissions();
        builder.finish()
    }

    /// What is kept for judging can take as much memory as the graph, and is dropped before that is laid out.
    fn offer_techniques(&mut self) {
        let mut jury = Workers::new(self.rbac, self.admission());
        for phase in [Phase::Foothold, Phase::Placement, Phase::Escalation] {
            techniques::offer(phase, self);
        }
        self.settle(&mut jury);
        // A way round one guard may meet another.
        let mut served = 0;
        while std::mem::replace(&mut served, self.guards().len()) < served {
            techniques::offer(Phase::Bypass, self);
            self.settle(&mut jury);
        }
        self.docket = Docket::default();
    }

    pub fn admission(&self) -> &'a PolicySet {
        self.chain().admission
    }

    pub fn chain(&self) -> &Chain<'a> {
        &self.fitter.trial.chain
    }

    /// The guards that stand in some step's way.
    pub fn guards(&self) -> Vec<Guard> {
        self.facts().filter_map(|(_, fact)| if let Fact::GuardOff(guard) = fact { Some(guard) } else { None }).collect()
    }

    /// One request of each kind that a policy refuses in a namespace, or may.
    pub fn denials(&self, guard: Guard) -> &[Arc<AdmissionRequest>] {
        self.docket.denials.get(&guard).map_or(&[], Vec::as_slice)
    }

    pub fn at(&self, id: FactId) -> Fact {
        self.facts[id.index()]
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

    pub fn add(&mut self, step: Step, gives: impl IntoIterator<Item = Fact>) {
        let gives: Vec<FactId> = gives.into_iter().map(|fact| self.fact(fact)).collect();
        if !gives.is_empty() {
            self.steps.entry(step).or_default().extend(gives);
        }
    }

    pub fn permissions_of(&self, need: FactId) -> Vec<Permission> {
        self.at(need).permissions(&|id| self.at(id)).into_iter().map(|id| self.permissions.get(id).clone()).collect()
    }

    /// The permissions behind a step's needs, each used by the actor of its need if that is given.
    pub fn uses(&self, needs: &[FactId], actors: &[Option<IdentityId>]) -> Vec<UsedPermission> {
        let uses = needs.iter().enumerate().flat_map(|(index, &need)| {
            let permissions = match self.at(need) {
                Fact::Launches(namespace, launcher, None) => {
                    vec![Permission { access: launcher.typical(), scope: Some(namespace), name: None }]
                }
                _ => self.permissions_of(need),
            };
            let actor = actors.get(index).copied().flatten();
            permissions.into_iter().map(move |permission| UsedPermission {
                actor,
                verb: permission.access.verbs[0],
                permission,
            })
        });
        uses.collect()
    }

    fn finish(self) -> Graph {
        Graph::new(self.facts, self.steps, self.permissions.into_table(), Rc::unwrap_or_clone(self.replicas))
    }
}

impl Offer<'_, '_> {
    /// Fixes objects that the step is about, where what it gives does not say.
    pub fn about(mut self, targets: StepTargets) -> Self {
        self.step.targets = targets;
        self
    }

    /// Names what the snapshot cannot settle, which makes the step `possible`.
    pub fn depends_on(mut self, doubt: impl Into<Option<&'static str>>) -> Self {
        self.step.doubt = self.step.doubt.or(doubt.into());
        self
    }

    /// Says how the step gets round a guard.
    pub fn by(mut self, removal: GuardRemoval) -> Self {
        self.step.removal = Some(Arc::new(removal));
        self
    }

    pub fn gives(self, fact: Fact) {
        self.gives_all([fact]);
    }

    pub fn gives_all(self, facts: impl IntoIterator<Item = Fact>) {
        self.builder.judge(self.variant, self.step, facts.into_iter());
    }
}
