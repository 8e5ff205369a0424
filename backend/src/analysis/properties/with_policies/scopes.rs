//! The kinds of request that generated policies match, and the permissions that lead to them.

/// A part of a request that a policy tests.
#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    /// The name of the object, or of a subresource's parent.
    Name,
    Namespace,
    /// The `tier` label of the submitted pod, or of the stored node.
    Tier,
    /// The value of any of those labels.
    AnyLabel,
    NodeName,
    ServiceAccount,
    /// Any Secret that the pod mounts.
    Secret,
    /// Every container's image.
    Image,
    /// Any string that a walk over the object finds.
    AnyString,
    UserName,
    /// Any of the caller's groups.
    Group,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Pod,
    Controller,
    Node,
    /// The request names a pod that exists.
    Replica,
    Other,
}

pub struct Scope {
    pub target: Target,
    pub operations: &'static [&'static str],
    pub resources: &'static [&'static str],
    /// The same resources as Kyverno names them.
    pub kinds: &'static [&'static str],
    pub fields: &'static [Field],
    /// Each is a set of permissions for an attack that sends such a request.
    pub attacks: &'static [&'static [&'static str]],
}

const POD_FIELDS: &[Field] = &[
    Field::Name,
    Field::Namespace,
    Field::Tier,
    Field::AnyLabel,
    Field::NodeName,
    Field::NodeName,
    Field::ServiceAccount,
    Field::ServiceAccount,
    Field::Secret,
    Field::Image,
    Field::AnyString,
    Field::UserName,
    Field::Group,
];
const REQUEST_FIELDS: &[Field] = &[Field::Name, Field::Name, Field::Namespace, Field::UserName, Field::Group];

pub const PODS: Scope = Scope {
    target: Target::Pod,
    operations: &["CREATE"],
    resources: &["pods"],
    kinds: &["Pod"],
    fields: POD_FIELDS,
    attacks: &[
        &["create pods"],
        &["create pods"],
        &["create jobs"],
        &["patch deployments"],
        &["create pods", "create serviceaccounts"],
        &["create pods", "create namespaces"],
    ],
};

pub const CONTROLLERS: Scope = Scope {
    target: Target::Controller,
    operations: &["CREATE", "UPDATE"],
    resources: &["deployments", "daemonsets", "statefulsets", "jobs"],
    kinds: &["Deployment", "DaemonSet", "StatefulSet", "Job"],
    fields: POD_FIELDS,
    attacks: &[&["create deployments"], &["create daemonsets"], &["patch deployments"], &["update statefulsets"]],
};

pub const NODES: Scope = Scope {
    target: Target::Node,
    operations: &["UPDATE", "DELETE"],
    resources: &["nodes", "nodes/status"],
    kinds: &["Node", "Node/status"],
    fields: &[Field::Name, Field::Name, Field::Tier, Field::AnyLabel, Field::UserName, Field::Group],
    attacks: &[
        &["patch nodes"],
        &["patch nodes", "delete pods"],
        &["update nodes/status", "create pods/eviction"],
        &["delete nodes"],
    ],
};

pub const ROLE_BINDINGS: Scope = Scope {
    target: Target::Other,
    operations: &["CREATE", "UPDATE"],
    resources: &["rolebindings", "clusterrolebindings"],
    kinds: &["RoleBinding", "ClusterRoleBinding"],
    fields: REQUEST_FIELDS,
    attacks: &[&["create clusterrolebindings", "bind clusterroles"], &["create rolebindings", "bind clusterroles"]],
};

pub const POD_BINDINGS: Scope = Scope {
    target: Target::Replica,
    operations: &["CREATE"],
    resources: &["pods/binding", "bindings"],
    kinds: &["Pod/binding", "Binding"],
    fields: &[Field::Namespace, Field::AnyString, Field::UserName, Field::Group],
    attacks: &[&["create pods/binding", "delete pods", "patch nodes"], &["create bindings", "create pods/eviction"]],
};

pub const EXEC: Scope = Scope {
    target: Target::Replica,
    operations: &["CONNECT"],
    resources: &["pods/exec", "pods/attach"],
    kinds: &["Pod/exec", "Pod/attach"],
    fields: REQUEST_FIELDS,
    attacks: &[&["create pods/exec", "get pods/exec"]],
};

pub const POD_UPDATES: Scope = Scope {
    target: Target::Replica,
    operations: &["UPDATE"],
    resources: &["pods", "pods/ephemeralcontainers"],
    kinds: &["Pod", "Pod/ephemeralcontainers"],
    fields: &[Field::Name, Field::Namespace, Field::Tier, Field::NodeName, Field::Image, Field::UserName],
    attacks: &[&["patch pods"], &["patch pods/ephemeralcontainers"]],
};

pub const EVICTIONS: Scope = Scope {
    target: Target::Replica,
    operations: &["CREATE"],
    resources: &["pods/eviction"],
    kinds: &["Pod/eviction"],
    fields: REQUEST_FIELDS,
    attacks: &[&["create pods/eviction", "update nodes/status"]],
};

pub const POD_DELETIONS: Scope = Scope {
    target: Target::Replica,
    operations: &["DELETE"],
    resources: &["pods"],
    kinds: &["Pod"],
    fields: REQUEST_FIELDS,
    attacks: &[&["delete pods", "update nodes/status"]],
};

pub const TOKENS: Scope = Scope {
    target: Target::Other,
    operations: &["CREATE"],
    resources: &["serviceaccounts/token"],
    kinds: &["ServiceAccount/token"],
    fields: REQUEST_FIELDS,
    attacks: &[&["create serviceaccounts/token"]],
};

impl Scope {
    /// Where the submitted object has the pod's `metadata` and `spec`.
    pub fn pod(&self) -> &'static str {
        if self.target == Target::Controller { "object.spec.template" } else { "object" }
    }

    /// Where the request has the labels that `Field::Tier` and `Field::AnyLabel` test.
    pub fn labelled_object(&self) -> &'static str {
        if self.target == Target::Node { "oldObject" } else { self.pod() }
    }

    pub fn submits_a_pod(&self) -> bool {
        matches!(self.target, Target::Pod | Target::Controller)
    }
}
