//! The typed model: objects linked to one another by index.

use std::fmt;
use std::sync::Arc;

use super::kind::Kind;
use super::manifest::{BudgetSpec, BudgetStatus, Manifest, Phase, Rule};
use super::name::Principal;
use super::pod_spec::PodSpec;
use super::scheduling::{NodeSelector, Taint};
use super::selector::{Labels, Selector};
use super::table::{Table, ids};

/// The API server marks its own roles and bindings with this label.
pub const BOOTSTRAPPING: &str = "kubernetes.io/bootstrapping";

ids!(ObjectId, NamespaceId, NodeId, IdentityId, RoleId, BindingId, WorkloadId, PodId, SecretId, BudgetId);

pub type Manifests = Table<ObjectId, Manifest>;

#[derive(Debug, Default)]
pub struct Namespace {
    pub name: String,
    pub labels: Labels,
    pub accounts: Vec<IdentityId>,
    pub workloads: Vec<WorkloadId>,
    pub secrets: Vec<SecretId>,
    pub budgets: Vec<BudgetId>,
    /// By name, the claims that are bound to a volume in the snapshot.
    pub claims: std::collections::BTreeMap<String, Storage>,
}

#[derive(Clone, Debug)]
pub struct Storage {
    pub host_path: Option<String>,
    pub affinity: Option<NodeSelector>,
}

#[derive(Debug)]
pub struct Node {
    pub name: String,
    /// Absent when the node is only mentioned by its pods.
    pub object: Option<ObjectId>,
    pub labels: Labels,
    /// With the taint that stands for a cordon.
    pub taints: Vec<Taint>,
    pub kubelet: IdentityId,
    pub pods: Vec<PodId>,
    pub control_plane: bool,
}

impl Node {
    pub fn is_windows(&self) -> bool {
        self.labels.get("kubernetes.io/os").is_some_and(|os| os == "windows")
    }
}

#[derive(Debug)]
pub struct Identity {
    pub principal: Principal,
    /// The ServiceAccount, if it is one and the snapshot has it.
    pub object: Option<ObjectId>,
    pub namespace: Option<NamespaceId>,
    /// False for an account that bindings name but that does not exist, so that no token can be issued for it.
    pub exists: bool,
    pub automount: Option<bool>,
    pub groups: Vec<IdentityId>,
    /// Identities that this one's credential is exchanged for: an account's cloud role, an IAM role's groups.
    pub becomes: Vec<IdentityId>,
    pub bindings: Vec<BindingId>,
    pub workloads: Vec<WorkloadId>,
}

#[derive(Debug)]
pub struct Role {
    pub name: String,
    /// Absent for a ClusterRole.
    pub namespace: Option<NamespaceId>,
    /// Absent when the role is only named by other objects.
    pub object: Option<ObjectId>,
    /// It has no object, but counts as existing: it is built in, or else a gap hides it and its rules are unknown.
    pub presumed: bool,
    pub labels: Labels,
    pub rules: Vec<Rule>,
    /// Present for an aggregated ClusterRole.
    pub aggregates: Option<Vec<Selector>>,
}

impl Role {
    /// It exists, and rules that are written to it stay. A controller overwrites those of a role that aggregates.
    pub fn keeps_its_rules(&self) -> bool {
        self.object.is_some() && self.aggregates.is_none()
    }

    pub fn kind(&self) -> Kind {
        if self.namespace.is_some() { Kind::Role } else { Kind::ClusterRole }
    }

    /// The API server makes it.
    pub fn is_built_in(&self) -> bool {
        self.labels.contains_key(BOOTSTRAPPING)
    }

    /// No such role exists.
    pub fn is_absent(&self) -> bool {
        self.object.is_none() && !self.presumed
    }
}

#[derive(Debug)]
pub struct Binding {
    /// The binding, or the Tenant for which Capsule would make it.
    pub object: ObjectId,
    /// Absent for a ClusterRoleBinding.
    pub namespace: Option<NamespaceId>,
    /// The API server, kubeadm or Capsule makes it.
    pub built_in: bool,
    pub role: RoleId,
    pub subjects: Vec<IdentityId>,
}

/// One of Capsule's tenants.
#[derive(Debug)]
pub struct Tenant {
    pub name: String,
    pub object: ObjectId,
    pub owners: Vec<IdentityId>,
    pub namespaces: Vec<NamespaceId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum WorkloadKind {
    /// A built-in controller, or `Pod` for a pod without one.
    BuiltIn(Kind),
    /// The kind of a custom resource whose operator makes the pods.
    Custom(String),
}

impl fmt::Display for WorkloadKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuiltIn(kind) => kind.fmt(f),
            Self::Custom(kind) => kind.fmt(f),
        }
    }
}

/// A controller with its pods. A Deployment includes its ReplicaSets.
#[derive(Debug)]
pub struct Workload {
    pub kind: WorkloadKind,
    pub namespace: NamespaceId,
    pub name: String,
    /// Absent when the controller is known only from its pods' owner references.
    pub object: Option<ObjectId>,
    /// The labels, spec and account of the next pod that it makes.
    pub labels: Arc<Labels>,
    pub spec: Arc<PodSpec>,
    pub account: IdentityId,
    pub mounts_token: bool,
    pub replicas: i64,
    /// False for a Job that has finished, and for anything suspended.
    pub active: bool,
    pub paused: bool,
    /// False for a Job that one more failed pod would end.
    pub retries: bool,
    /// Labelled as packaged software: by Helm, an operator or the recommended labels.
    pub packaged: bool,
    /// The Service or Ingress that lets traffic from outside the cluster reach it.
    pub exposed_by: Option<ObjectId>,
    pub pods: Vec<PodId>,
}

impl Workload {
    pub fn built_in(&self) -> Option<Kind> {
        match self.kind {
            WorkloadKind::BuiltIn(kind) => Some(kind),
            WorkloadKind::Custom(_) => None,
        }
    }

    /// Whether removing one of its pods has it make another.
    pub fn replaces_pods(&self) -> bool {
        !self.is(Kind::Pod) && !self.is(Kind::CronJob)
    }

    pub fn is(&self, kind: Kind) -> bool {
        self.built_in() == Some(kind)
    }
}

#[derive(Debug)]
pub struct Pod {
    pub name: String,
    pub namespace: NamespaceId,
    /// Absent for a stand-in: a pod that a workload would make, but that the snapshot does not have.
    pub object: Option<ObjectId>,
    pub workload: WorkloadId,
    /// The ReplicaSet that owns it.
    pub replica_set: Option<Arc<str>>,
    pub labels: Arc<Labels>,
    pub spec: Arc<PodSpec>,
    pub node: Option<NodeId>,
    /// Absent for a mirror pod, which can name no account.
    pub account: Option<IdentityId>,
    pub mounts_token: bool,
    pub phase: Phase,
    pub ready: bool,
    pub terminating: bool,
}

impl Pod {
    pub fn is_finished(&self) -> bool {
        self.phase.is_finished()
    }

    /// Its controller counts it, and would replace it.
    pub fn is_live(&self) -> bool {
        !self.is_finished() && !self.terminating
    }

    /// It has containers to enter, or would have.
    pub fn runs(&self) -> bool {
        !self.is_finished() && !self.awaits_a_node()
    }

    pub fn awaits_a_node(&self) -> bool {
        self.node.is_none() && self.phase == Phase::Pending
    }

    pub fn is_mirror(&self) -> bool {
        self.account.is_none()
    }

    /// The account whose token it carries.
    pub fn token(&self) -> Option<IdentityId> {
        self.account.filter(|_| self.mounts_token)
    }
}

#[derive(Debug)]
pub struct Secret {
    pub namespace: NamespaceId,
    pub name: String,
    pub credential: Option<SecretCredential>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SecretCredential {
    Token(IdentityId),
    /// The token cleaner has marked it as unused, and the API server refuses it until the mark is removed.
    InvalidatedToken(IdentityId),
    /// The snapshot has no Secrets, but the account lists this one.
    InferredToken(IdentityId),
    Bootstrap,
}

#[derive(Debug)]
pub struct Budget {
    pub object: ObjectId,
    pub namespace: NamespaceId,
    pub spec: BudgetSpec,
    pub status: BudgetStatus,
}
