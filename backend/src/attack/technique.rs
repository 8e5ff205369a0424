//! What every technique declares.

use serde::{Deserialize, Serialize};

use super::mappings::Mappings;
use super::step_context::{RequestPlan, StepContext};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    /// The attacker's own requests are enough.
    Open,
    /// It also needs something that the snapshot cannot settle.
    Possible,
    /// Authorized, but a guard denies every variant.
    Blocked,
    /// There is no path.
    None,
}

impl Status {
    /// The next status towards `open`.
    pub fn stronger(self) -> Option<Self> {
        match self {
            Self::Open => None,
            Self::Possible => Some(Self::Open),
            Self::Blocked => Some(Self::Possible),
            Self::None => Some(Self::Blocked),
        }
    }
}

/// How much a step disturbs the cluster, least first. The techniques of pod theft have their own order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disruption {
    /// It only uses what is already held.
    Nothing,
    /// It stores nothing.
    Reads,
    /// It creates an object.
    Adds,
    /// It changes or deletes an object that exists.
    Changes,
    Evict,
    LabelHijack,
    Scale,
    Cordon,
    Taint,
    Repel,
    BindPod,
    DeleteNode,
}

/// Whether the tests prove the technique on a real control plane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplayCoverage {
    Replayed,
    /// The API server's part is replayed. The rest needs what the text says.
    Partly(&'static str),
    /// It cannot be replayed, as it needs what the text says.
    Needs(&'static str),
}

#[derive(Debug)]
pub struct Technique {
    /// It is in the JSON and in SQL, so it never changes.
    pub id: &'static str,
    pub title: &'static str,
    /// Why Kubernetes allows it. The catalogue and the path pages show this and the remedy.
    pub explanation: &'static str,
    pub remedy: &'static str,
    pub mappings: Mappings,
    /// It ranks paths of equal length.
    pub disruption: Disruption,
    pub replay: ReplayCoverage,
    pub phase: Phase,
    /// It only collects what a held node or pod already contains. It is no escalation, and admission cannot stop it.
    pub is_passive: bool,
    pub relies_on: Reliance,
}

/// When a technique offers its steps. It may use the facts that earlier phases have named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// It uses what a held node, pod or role already has.
    Foothold,
    /// It has a victim's pod recreated, or decides where that pod goes.
    Placement,
    Escalation,
    /// It takes a guard out of the way. This phase runs once it is known which guards deny a step, and again for as
    /// long as its own steps meet new guards.
    Bypass,
    /// It gives the permissions that the other techniques have asked for, in ways that RBAC alone does not show. This
    /// phase runs after the escalations, and after each round of bypasses.
    Combination,
}

/// What a step relies on besides the permissions in its needs. A fix plan closes the step by removing either.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reliance {
    /// Nothing else.
    Permissions,
    /// The actor's grant of every verb on every resource.
    UnlimitedGrant,
    /// The actor's permission to write the binding, which the step looks up for itself.
    BindingWrites,
    /// The privileges or host paths of a pod that exists.
    PodPrivileges,
    /// A new container that the `baseline` level of Pod Security would deny.
    BaselineViolation,
    /// A ServiceAccount token that a pod mounts.
    Token(TokenSource),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenSource {
    /// The pod that the attacker is in.
    HeldPod,
    /// A pod that is on the held node.
    PodOnNode,
    /// A pod that has yet to be scheduled to the held node.
    NewPod,
}

/// One way to carry a technique out.
#[derive(Debug)]
pub struct Variant {
    pub technique: &'static Technique,
    pub id: &'static str,
    /// Says what is done, and with which requests. It is absent only if the context lacks one of the step's targets.
    pub plan: fn(&StepContext<'_>) -> Option<RequestPlan>,
    /// How many steps it counts as when paths are compared.
    pub weight: u32,
    /// Set where it is more disruptive than its technique's other variants.
    pub disruption: Option<Disruption>,
    /// At most how many forms its plan has. Where a policy denies the first, the others are tried until one has no
    /// plan.
    pub forms: usize,
    /// It relies on the victim's controller to make a pod, which admission may deny.
    pub needs_victims_new_pod: bool,
    /// Set where it differs from its technique's.
    pub relies_on: Option<Reliance>,
    /// Besides excluding nodes it removes the victim's pod from them, so a path needs no other step for that.
    pub removes_the_victim: bool,
}

impl Variant {
    pub const fn new(
        technique: &'static Technique,
        id: &'static str,
        plan: fn(&StepContext<'_>) -> Option<RequestPlan>,
    ) -> Self {
        Self {
            technique,
            id,
            plan,
            weight: 1,
            disruption: None,
            forms: 1,
            needs_victims_new_pod: false,
            relies_on: None,
            removes_the_victim: false,
        }
    }

    pub fn relies_on(&self) -> Reliance {
        self.relies_on.unwrap_or(self.technique.relies_on)
    }

    pub fn disruption(&self) -> Disruption {
        self.disruption.unwrap_or(self.technique.disruption)
    }
}

impl PartialEq for Variant {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Variant {}

impl std::hash::Hash for Variant {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}
