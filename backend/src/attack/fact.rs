//! What an attacker can come to have. No fact is ever retracted.

use super::step_targets::StepTargets;
use crate::admission::Guard;
use crate::authz::resource::PODS;
use crate::authz::{Access, Rbac, Resource};
use crate::model::Kind;
use crate::model::{Cluster, IdentityId, Name, NamespaceId, NodeId, PodId, RoleId, SecretId, WorkloadId, ids};

ids!(FactId, StepId, PermissionId, PlacementId, NodeSetId, CallersId, WayId);

/// A namespace, or the whole cluster.
pub type Scope = Option<NamespaceId>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Permission {
    pub access: Access,
    pub scope: Scope,
    /// Absent for every object of the resource.
    pub name: Option<String>,
}

impl Permission {
    /// Whether the identity has it in the snapshot.
    pub fn is_held_by(&self, rbac: Rbac<'_>, identity: IdentityId) -> bool {
        rbac.grant(identity, self.access, self.scope, self.name.as_deref()).is_some()
    }

    /// Such as "patch or update pods in shop".
    pub fn title(&self, cluster: &Cluster) -> String {
        format!("{}{}", self.access, self.extent(cluster))
    }

    /// The objects that it covers, such as " `web` in shop". It is empty for all objects in the cluster.
    pub fn extent(&self, cluster: &Cluster) -> String {
        let name = self.name.as_ref().map(|name| format!(" `{name}`")).unwrap_or_default();
        format!("{name}{}", within(cluster, self.scope))
    }
}

fn within(cluster: &Cluster, scope: Scope) -> String {
    scope.map(|namespace| format!(" in {}", cluster.namespaces[namespace].name)).unwrap_or_default()
}

/// Whether the attacker makes a pod, or a controller makes it. Admission sees a different caller in each case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PodCreator {
    Direct,
    /// A new controller.
    Controller,
    /// An existing controller, whose template the attacker replaces.
    Rewrite,
    /// An operator, because of a custom resource.
    Operator,
}

impl PodCreator {
    /// The access by which a step is probed where no policy tells the kinds of controller apart.
    pub fn typical_access(self) -> Access {
        match self {
            Self::Direct | Self::Operator => PODS.create(),
            Self::Controller | Self::Rewrite => Resource::of(Kind::Deployment).create(),
        }
    }
}

/// The node that a ServiceAccount's token names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NodeClaim {
    /// As in a token Secret, an unbound token or an impersonated request.
    Absent,
    Node(NodeId),
    /// One token for each of these nodes.
    EachOf(NodeSetId),
    /// Whichever node the attacker chooses.
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fact {
    /// What a subject gives that is no foothold. No step gives or needs it.
    Nothing,
    ClusterAdmin,
    /// Root on the node.
    Node(NodeId),
    /// Code running in this pod, or in a replica that gives an attacker the same.
    Pod(PodId),
    /// A token or certificate of the identity's own.
    Credential(IdentityId),
    /// A token of the ServiceAccount with this node claim. It exists only where a policy reads claims.
    Token(IdentityId, NodeClaim),
    /// Requests count as this identity's. Without its credential they are impersonated, and cannot impersonate again.
    Identity(IdentityId),
    /// Requests have a kubelet's user name but not its group, and so only what RBAC gives that user.
    KubeletName(IdentityId),
    /// What all kubelets have in common.
    SomeKubelet,
    Secret(SecretId),
    /// A ServiceAccount that bindings name, but that did not exist, has been created.
    Created(IdentityId),

    /// A held identity has the role. `confined` says that it is a kubelet under NodeRestriction.
    Role {
        role: RoleId,
        scope: Scope,
        confined: bool,
    },
    /// The role can be bound to any held identity.
    BindableRole(RoleId, Scope),
    /// The same, for some role that has the permission.
    Grantable(PermissionId),
    /// A held identity has the permission.
    Can(PermissionId),
    /// One identity has both, as a single request may need.
    CanBoth(PermissionId, PermissionId),
    /// The same, for three.
    CanAll([PermissionId; 3]),
    /// The attacker can send the request that `need` allows, by impersonating the holders of its first and of its other
    /// permissions. `verb` indexes the verbs of the first.
    SendsAs {
        need: FactId,
        holders: [IdentityId; 2],
        verb: u8,
    },
    /// The attacker can have a pod of its own design run there. The last field is the permission that it uses, where
    /// policies tell one kind of controller from another.
    CreatesPods(NamespaceId, PodCreator, Option<FactId>),
    /// The attacker may write a custom resource that an operator acts on, by the permission in the last field.
    Instructs(WayId, FactId),
    /// A caller of this class has the permission in that fact. It exists where policies treat its holders differently.
    CanAs(FactId, CallersId),
    /// The attacker acts as one of a class of callers that policies treat alike.
    Callers(CallersId),
    /// A foothold in an implicit group, as none of the members that the snapshot shows. It is also the foothold of an
    /// anonymous caller whom the API server may refuse.
    UnknownGroupMember(IdentityId),

    // Each of these stands for many facts, and is folded away when a path is shown.
    AnyNode {
        windows: bool,
    },
    /// Any Linux node that takes a pod without tolerations.
    AnyUntaintedNode,
    AnyKubelet,
    /// Code in any pod that runs there.
    AnyPod(Scope),
    /// The credential of any ServiceAccount that exists there.
    AnyAccount(Scope),
    /// Any ServiceAccount there can be impersonated, whether or not it exists.
    AnyAccountName(Scope),
    AnySecret(Scope),
    /// Any Secret that a new volume names. Unlike `AnySecret`, it is put to admission once, and not for each namespace.
    NamedByVolume,
    /// The kubelet of one of these nodes.
    KubeletIn(NodeSetId),

    // The stages of stealing a pod.
    /// The workload's controller makes a new pod.
    PodRecreated(WorkloadId),
    /// That pod is admitted and runs, although the snapshot has none of the workload's.
    PodStarted(WorkloadId),
    /// The workload's new pods select a held node.
    Steered(WorkloadId),
    /// The pod can go to no node but those that are held.
    OtherNodesExcluded(PlacementId),
    /// The pod cannot go to this node, or the node is held.
    NodeExcluded(PlacementId, NodeId),
    /// The pod can be scheduled to a held node.
    Fits(PlacementId),
    /// A pod of the workload is bound to a held node directly, without the scheduler.
    Bound(WorkloadId),
    /// The taints of this held node, or of whichever is held, are gone.
    Untainted(Option<NodeId>),
    /// The attacker's pods on the other nodes keep the victim away by anti-affinity.
    AntiAffinityPlaced,
    /// A pod of higher priority preempts the victim's.
    Preempted,

    /// The guard is out of the way.
    GuardOff(Guard),
}

impl Fact {
    /// Whether the fact leaves its targets open, as "any node" does. The step that gives such a fact takes its targets
    /// from the step that needs it.
    pub fn is_general(self) -> bool {
        !matches!(
            self,
            Self::ClusterAdmin
                | Self::Node(_)
                | Self::Pod(_)
                | Self::Credential(_)
                | Self::Token(..)
                | Self::Identity(_)
                | Self::Secret(_)
                | Self::Created(_)
                | Self::KubeletName(_)
                | Self::SomeKubelet
                | Self::Role { .. }
                | Self::Can(_)
                | Self::CanBoth(..)
                | Self::CanAll(_)
                | Self::SendsAs { .. }
                | Self::CreatesPods(..)
                | Self::Instructs(..)
                | Self::CanAs(..)
                | Self::Callers(_)
                | Self::UnknownGroupMember(_)
                | Self::GuardOff(_)
        )
    }

    /// Whether it says that the attacker may send some request.
    pub fn is_permission(self) -> bool {
        matches!(
            self,
            Self::Can(_)
                | Self::CanBoth(..)
                | Self::CanAll(_)
                | Self::CreatesPods(..)
                | Self::Instructs(..)
                | Self::CanAs(..)
        )
    }

    /// The guard, if the fact says that one is out of the way.
    pub fn guard(self) -> Option<Guard> {
        if let Self::GuardOff(guard) = self { Some(guard) } else { None }
    }

    /// The permissions that the fact is about. `at` looks up a fact that this one wraps.
    pub fn permissions(self, at: &dyn Fn(FactId) -> Self) -> Vec<PermissionId> {
        match self {
            Self::Can(permission) | Self::Grantable(permission) => vec![permission],
            Self::CanBoth(first, second) => vec![first, second],
            Self::CanAll(permissions) => permissions.to_vec(),
            Self::CreatesPods(.., Some(inner)) | Self::Instructs(_, inner) | Self::CanAs(inner, _) => {
                at(inner).permissions(at)
            }
            _ => Vec::new(),
        }
    }

    /// The objects that the fact is about.
    pub fn targets(self, cluster: &Cluster) -> StepTargets {
        let no_targets = StepTargets::default();
        match self {
            Self::Node(node) => StepTargets::node(node),
            Self::Pod(pod) => StepTargets::pod(cluster, pod),
            Self::Credential(identity)
            | Self::Token(identity, _)
            | Self::Identity(identity)
            | Self::Created(identity)
            | Self::KubeletName(identity) => StepTargets {
                identity: Some(identity),
                namespace: cluster.identities[identity].namespace,
                node: cluster.node_of(identity),
                ..no_targets
            },
            Self::Secret(id) => {
                StepTargets { secret: Some(id), ..StepTargets::namespace(cluster.secrets[id].namespace) }
            }
            Self::Role { role, scope, .. } | Self::BindableRole(role, scope) => {
                StepTargets { role: Some(role), namespace: scope, ..no_targets }
            }
            Self::AnyAccount(scope) | Self::AnyAccountName(scope) | Self::AnySecret(scope) | Self::AnyPod(scope) => {
                StepTargets { namespace: scope, ..no_targets }
            }
            Self::PodRecreated(workload)
            | Self::PodStarted(workload)
            | Self::Steered(workload)
            | Self::Bound(workload) => StepTargets::workload(cluster, workload),
            Self::GuardOff(Guard::PodSecurity(namespace)) => StepTargets::namespace(namespace),
            Self::GuardOff(Guard::Budget(budget)) => StepTargets {
                object: Some(cluster.budgets[budget].object),
                ..StepTargets::namespace(cluster.budgets[budget].namespace)
            },
            _ => no_targets,
        }
    }

    /// The name by which users know it, if it is something to hold.
    pub fn name(self, cluster: &Cluster) -> Option<Name> {
        match self {
            Self::ClusterAdmin => Some(Name::ClusterAdmin),
            Self::Node(node) => Some(cluster.node_name(node)),
            Self::Pod(pod) => Some(cluster.pod_name(pod)),
            Self::Credential(identity)
            | Self::Identity(identity)
            | Self::KubeletName(identity)
            | Self::UnknownGroupMember(identity) => Some(cluster.identity_name(identity)),
            _ => None,
        }
    }

    /// What the fact says, in a few words.
    pub fn title(self, cluster: &Cluster, permission: impl Fn(PermissionId) -> String) -> String {
        let role = |role, scope| format!("{}{}", cluster.role_title(role), within(cluster, scope));
        match self {
            Self::ClusterAdmin | Self::Node(_) | Self::Pod(_) | Self::Identity(_) => {
                self.name(cluster).map(String::from).unwrap_or_default()
            }
            Self::Credential(identity) => format!("credential of {}", cluster.identity_name(identity)),
            Self::Token(account, claim) => {
                let names = match claim {
                    NodeClaim::Absent => "no node",
                    NodeClaim::Node(node) => &cluster.nodes[node].name,
                    NodeClaim::EachOf(_) => "each node that the pod could go to",
                    NodeClaim::Any => "any node",
                };
                format!("a token of {} that names {names}", cluster.identity_name(account))
            }
            Self::Created(account) => format!("{} exists", cluster.identity_name(account)),
            Self::Secret(secret) => cluster.secret_title(secret),
            Self::Role { role: id, scope, confined } => {
                format!("{}{}", role(id, scope), if confined { " as a kubelet" } else { "" })
            }
            Self::BindableRole(id, scope) => format!("{} for any held identity", role(id, scope)),
            Self::Grantable(id) => format!("may let any held identity {}", permission(id)),
            Self::Can(id) => format!("may {}", permission(id)),
            Self::CanBoth(first, second) => format!("may {} and {}", permission(first), permission(second)),
            Self::CanAll(permissions) => format!("may {}", permissions.map(permission).join(" and ")),
            Self::SendsAs { holders: [first, second], .. } if first == second => {
                format!("may send some requests as {}", cluster.identity_name(first))
            }
            Self::SendsAs { holders, .. } => {
                let [first, second] = holders.map(|holder| cluster.identity_name(holder));
                format!("acts as {first} and {second} at once")
            }
            Self::PodStarted(workload) => format!("a pod of {} runs", cluster.workload_title(workload)),
            Self::Steered(workload) => format!("new pods of {} select a held node", cluster.workload_title(workload)),
            Self::CreatesPods(namespace, creator, _) => {
                format!("runs pods{} ({creator:?})", within(cluster, Some(namespace)))
            }
            Self::AnyNode { windows } => format!("any {} node", if windows { "Windows" } else { "Linux" }),
            Self::Instructs(..) => "may instruct an operator".to_owned(),
            Self::AnyUntaintedNode => "any Linux node without taints".to_owned(),
            Self::AnyPod(scope) => format!("any pod{}", within(cluster, scope)),
            Self::AnyKubelet => "any kubelet".to_owned(),
            Self::SomeKubelet => "some kubelet".to_owned(),
            Self::KubeletName(user) => format!("{} without its group", cluster.identity_name(user)),
            Self::NodeExcluded(_, node) => format!("{} is closed to the pod, or held", cluster.nodes[node].name),
            Self::AnyAccount(scope) => format!("any account{}", within(cluster, scope)),
            Self::AnyAccountName(scope) => format!("acts as any account{}", within(cluster, scope)),
            Self::AnySecret(scope) => format!("any Secret{}", within(cluster, scope)),
            Self::NamedByVolume => "any Secret that a volume names".to_owned(),
            Self::KubeletIn(_) => "a kubelet of one of these nodes".to_owned(),
            Self::PodRecreated(workload) => format!("{} makes a new pod", cluster.workload_title(workload)),
            Self::Bound(workload) => format!("a pod of {} is bound to a held node", cluster.workload_title(workload)),
            Self::OtherNodesExcluded(_) | Self::AntiAffinityPlaced => {
                "the other nodes are closed to the pod".to_owned()
            }
            Self::Fits(_) => "the pod fits a held node".to_owned(),
            Self::Untainted(_) => "the held node has no taints".to_owned(),
            Self::Preempted => "a pod is preempted".to_owned(),
            Self::UnknownGroupMember(group) => format!("an unknown member of {}", cluster.identity_name(group)),
            Self::Callers(_) | Self::CanAs(..) => "one of some callers that policies treat alike".to_owned(),
            Self::Nothing => "nothing".to_owned(),
            Self::GuardOff(_) => "a guard is out of the way".to_owned(),
        }
    }
}
