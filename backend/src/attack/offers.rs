//! What a technique works with: it asks for the facts that its steps need, and offers those steps.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde_json::Value;

use super::fact::{Fact, FactId, Permission, PermissionId};
use super::instruction_ref::InstructionWay;
use super::permission_index::Permissions;
use super::replicas::Replicas;
use super::request_options::GuardRemoval;
use super::size_limit;
use super::step::{Action, Step, UNKNOWN_VERDICT};
use super::step_context::UsedPermission;
use super::step_targets::StepTargets;
use super::technique::Variant;
use super::victims::Victims;
use crate::admission::request::admission_request::AdmissionRequest;
use crate::admission::{Guard, PolicyId, PolicySet};
use crate::authz::Rbac;
use crate::authz::resource::intern;
use crate::model::pod_spec::PodSpec;
use crate::model::{Cluster, Id, IdentityId, Table};
use crate::operators::Operators;

pub struct Offers<'a> {
    pub rbac: Rbac<'a>,
    pub cluster: &'a Cluster,
    pub policies: &'a PolicySet,
    pub operators: &'a Operators,
    pub replicas: Arc<Replicas>,
    pub victims: Arc<Victims>,
    /// Whether any policy or webhook could change a step's status.
    pub has_policies: bool,
    /// The ServiceAccounts whose tokens are told apart by the node that they name.
    pub tracked_accounts: BTreeSet<IdentityId>,
    /// One request of each kind that a policy denies or may deny, of those in a namespace or to a stored object. The probe
    /// fills this in.
    pub denied_requests: BTreeMap<Guard, Vec<Arc<AdmissionRequest>>>,
    /// The ways that some attacker has to instruct an operator. A `WayId` indexes this.
    pub instruction_ways: Vec<InstructionWay>,
    pub(super) permissions: Permissions,
    /// By an operator's template, which is mostly the same in every namespace.
    pub(super) operator_specs: FxHashMap<Value, Rc<PodSpec>>,
    facts: IndexSet<Fact, FxBuildHasher>,
    /// Steps that differ only in what they give are one step.
    steps: IndexMap<Step, Vec<FactId>, FxBuildHasher>,
    /// How many needs and results the steps have been offered with.
    edges: usize,
    screen: &'a dyn Screen,
    /// The steps that a policy watches, which the probe has yet to put to admission.
    deferred: Vec<DeferredStep>,
}

/// Takes a first look at each step as it is offered.
pub trait Screen {
    /// `gives` is the first fact that the step gives.
    fn screen(&self, offers: &Offers<'_>, variant: &'static Variant, step: &Step, gives: Fact) -> Screening;
}

pub enum Screening {
    /// No policy watches its requests, so only the built-in guards have a say.
    BuiltIn(Objections),
    /// A policy watches it. Its verdict may depend on the caller, so it waits until every possible caller is known.
    Deferred(Watchers),
}

#[derive(Default)]
pub struct Objections {
    pub denied: Vec<Guard>,
    pub unknown: Vec<Guard>,
}

/// The policies that watch a step's requests.
#[derive(Clone)]
pub struct Watchers {
    pub policies: Arc<[PolicyId]>,
    /// Those that see who the attacker is. The others watch only what an operator sends.
    pub of_attacker: Arc<[PolicyId]>,
    /// The requests bring about a pod of the attacker's design.
    pub creates_a_pod: bool,
    /// One of the policies reads what a custom resource of the step says, so that no two targets are alike for it.
    pub reads_instruction: bool,
}

pub struct DeferredStep {
    pub step: Step,
    pub gives: Vec<Fact>,
    pub watchers: Watchers,
}

/// All that the graph is made of.
pub struct AdmittedSteps {
    pub facts: IndexSet<Fact, FxBuildHasher>,
    /// Each with the facts that it gives.
    pub steps: IndexMap<Step, Vec<FactId>, FxBuildHasher>,
    pub permissions: Table<PermissionId, Permission>,
    pub replicas: Replicas,
}

/// A step that is being put together.
#[must_use]
pub struct Offer<'o, 'a> {
    offers: &'o mut Offers<'a>,
    variant: &'static Variant,
    step: Step,
}

impl<'a> Offers<'a> {
    pub fn new(
        rbac: Rbac<'a>,
        policies: &'a PolicySet,
        operators: &'a Operators,
        tracked_accounts: BTreeSet<IdentityId>,
        screen: &'a dyn Screen,
    ) -> Self {
        let cluster = rbac.cluster;
        let replicas =
            if policies.is_reference { Replicas::unmerged(cluster) } else { Replicas::new(cluster, &tracked_accounts) };
        Self {
            rbac,
            cluster,
            policies,
            operators,
            replicas: Arc::new(replicas),
            victims: Arc::new(Victims::new(rbac)),
            has_policies: policies.policies.rows().any(|policy| policy.matters()),
            tracked_accounts,
            denied_requests: BTreeMap::new(),
            instruction_ways: Vec::new(),
            permissions: Permissions::new(rbac, policies, operators),
            operator_specs: FxHashMap::default(),
            facts: IndexSet::default(),
            steps: IndexMap::default(),
            edges: 0,
            screen,
            deferred: Vec::new(),
        }
    }

    /// The fact's id. The fact is added if it is new.
    pub fn fact(&mut self, fact: Fact) -> FactId {
        FactId::new(self.facts.insert_full(fact).0)
    }

    /// The fact, if any step so far needs or gives it.
    pub fn known(&self, fact: Fact) -> Option<FactId> {
        self.facts.get_index_of(&fact).map(FactId::new)
    }

    pub fn at(&self, id: FactId) -> Fact {
        self.facts[id.index()]
    }

    pub fn facts(&self) -> impl Iterator<Item = (FactId, Fact)> {
        self.facts.iter().enumerate().map(|(index, &fact)| (FactId::new(index), fact))
    }

    /// The guards that stand in some step's way.
    pub fn guards(&self) -> Vec<Guard> {
        self.facts().filter_map(|(_, fact)| fact.guard()).collect()
    }

    /// Adds a step that takes no action, and that no path shows.
    pub fn imply(&mut self, needs: &[FactId], gives: impl IntoIterator<Item = Fact>) {
        self.add(Step::new(Action::Implied, needs), gives);
    }

    /// Begins a step. Its requests are put to admission before it enters the graph.
    pub fn offer<'o>(&'o mut self, variant: &'static Variant, needs: &[FactId]) -> Offer<'o, 'a> {
        let mut step = Step::new(Action::Taken(variant), needs);
        if let Some(Fact::Instructs(way, _)) = needs.first().map(|&need| self.at(need)) {
            let way = &self.instruction_ways[way.index()];
            step.instruction = Some(way.instruction.clone());
            step.needs.extend(&way.further_needs);
            step.precondition = way.precondition;
        }
        Offer { offers: self, variant, step }
    }

    /// Adds a step that sends no request, or that has been put to admission.
    pub fn add(&mut self, step: Step, gives: impl IntoIterator<Item = Fact>) {
        let gives: Vec<FactId> = gives.into_iter().map(|fact| self.fact(fact)).collect();
        if !gives.is_empty() {
            self.edges += step.needs.len() + gives.len();
            size_limit::check(self.edges);
            self.steps.entry(step).or_default().extend(gives);
        }
    }

    pub fn permissions_of(&self, need: FactId) -> Vec<Permission> {
        self.at(need).permissions(&|id| self.at(id)).into_iter().map(|id| self.permissions.get(id).clone()).collect()
    }

    /// The permissions behind a step's needs. `actors` says who uses those of each need, where that is known.
    pub fn uses(&self, needs: &[FactId], actors: &[Option<IdentityId>]) -> Vec<UsedPermission> {
        let mut uses = Vec::new();
        for (index, &need) in needs.iter().enumerate() {
            let permissions = match self.at(need) {
                Fact::CreatesPods(namespace, creator, None) => {
                    vec![Permission { access: creator.typical_access(), scope: Some(namespace), name: None }]
                }
                _ => self.permissions_of(need),
            };
            let actor = actors.get(index).copied().flatten();
            let used = |permission: Permission| UsedPermission::new(actor, permission.access.verbs[0], permission);
            uses.extend(permissions.into_iter().map(used));
        }
        uses
    }

    pub fn take_deferred(&mut self) -> Vec<DeferredStep> {
        std::mem::take(&mut self.deferred)
    }

    pub fn finish(self) -> AdmittedSteps {
        AdmittedSteps {
            facts: self.facts,
            steps: self.steps,
            permissions: self.permissions.into_table(),
            replicas: Arc::unwrap_or_clone(self.replicas),
        }
    }
}

impl Offer<'_, '_> {
    /// Names the objects that the step is about, where what it gives does not say.
    pub fn targeting(mut self, targets: StepTargets) -> Self {
        self.step.targets = targets;
        self
    }

    /// Names what the snapshot cannot settle, which makes the step `possible`.
    pub fn depends_on(mut self, precondition: impl Into<Option<&'static str>>) -> Self {
        self.step.precondition = match (self.step.precondition, precondition.into()) {
            // The rule's conditions must not hide the technique's.
            (Some(first), Some(next)) if self.step.instruction.is_some() => Some(intern(&format!("{first}; {next}"))),
            (first, next) => first.or(next),
        };
        self
    }

    /// Says how the step takes a guard out of the way.
    pub fn by(mut self, removal: GuardRemoval) -> Self {
        self.step.removal = Some(Arc::new(removal));
        self
    }

    pub fn gives(self, fact: Fact) {
        self.gives_all([fact]);
    }

    pub fn gives_all(self, facts: impl IntoIterator<Item = Fact>) {
        let Self { offers, variant, mut step } = self;
        let mut facts = facts.into_iter().peekable();
        let Some(&first) = facts.peek() else { return };
        match offers.screen.screen(offers, variant, &step, first) {
            Screening::BuiltIn(Objections { denied, unknown }) => {
                step.needs.extend(denied.into_iter().map(|guard| offers.fact(Fact::GuardOff(guard))));
                if unknown.is_empty() {
                    return offers.add(step, facts);
                }
                // An unknown verdict makes two steps: one that is `possible`, and one with that guard out of the way.
                let gives: Vec<Fact> = facts.collect();
                let precondition = step.precondition.or(Some(UNKNOWN_VERDICT));
                offers.add(Step { precondition, ..step.clone() }, gives.iter().copied());
                if step.precondition.is_none() {
                    step.needs.extend(unknown.into_iter().map(|guard| offers.fact(Fact::GuardOff(guard))));
                    offers.add(step, gives);
                }
            }
            Screening::Deferred(watchers) => {
                let gives: Vec<Fact> = facts.collect();
                // Later techniques look for the facts that earlier ones give.
                for &fact in &gives {
                    offers.fact(fact);
                }
                offers.deferred.push(DeferredStep { step, gives, watchers });
                size_limit::check(offers.edges + offers.deferred.len());
            }
        }
    }
}
