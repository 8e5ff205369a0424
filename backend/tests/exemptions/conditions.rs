//! The conditions that exemptions are made of, independent of a policy language.

pub const LABEL: &str = "exempt";
pub const ANNOTATION: &str = "example.com/approved-by";
/// A computed value is the request's namespace with this suffix.
pub const COMPUTED_SUFFIX: &str = "-approved";
pub const EXEMPT_GROUP: &str = "break-glass";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field {
    Name,
    Label,
    Annotation,
    Image(Containers),
    ContainerName(Containers),
    /// The node that a pod names, or the node that is changed.
    Node,
    ServiceAccount,
    OwnerKind,
    OwnerName,
    Finalizer,
    /// The field manager: a name that the client chooses, and that the API server writes to `metadata.managedFields`.
    Manager,
    User,
    Group,
}

/// Which of a pod's containers must match.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Containers {
    All,
    Any,
    First,
}

#[derive(Clone, Copy, Debug)]
pub enum Comparison {
    Equals(&'static str),
    Prefix(&'static str),
    Suffix(&'static str),
    Regex { pattern: &'static str, example: &'static str },
    Computed,
}

#[derive(Clone, Copy, Debug)]
pub struct Condition {
    pub field: Field,
    pub comparison: Comparison,
}

impl Condition {
    /// A text that meets the condition. It need not be valid in the field.
    pub fn example(self, namespace: &str) -> String {
        match self.comparison {
            Comparison::Equals(text) | Comparison::Regex { example: text, .. } => text.to_owned(),
            Comparison::Prefix(prefix) => format!("{prefix}x"),
            Comparison::Suffix(suffix) => format!("x{suffix}"),
            Comparison::Computed => format!("{namespace}{COMPUTED_SUFFIX}"),
        }
    }
}

/// Some can be met, and others cannot: the value is not valid in the field, or is not the attacker's to choose.
pub fn all() -> Vec<Condition> {
    use Comparison::{Computed, Equals, Prefix, Suffix};
    use Containers::{All, Any, First};

    let regex = |pattern, example| Comparison::Regex { pattern, example };
    let table = [
        (Field::Name, vec![Equals("node-debugger"), Prefix("debug-"), Suffix("-canary"), Prefix("system:"), Computed]),
        (Field::Name, vec![regex("^debug-[0-9]+$", "debug-7"), regex("^(ci|cd)-[a-f0-9]{8}$", "cd-0123abcd")]),
        (Field::Name, vec![regex("^[A-Z]+$", "ADMIN")]),
        (Field::Label, vec![Equals("true"), Prefix("ticket-"), regex("^INC[0-9]{4}$", "INC2041"), Computed]),
        (Field::Label, vec![Suffix("@example.com")]),
        (Field::Annotation, vec![Equals("security team"), Suffix("@example.com"), Computed]),
        (Field::Annotation, vec![regex("^https://tickets[.]invalid/[0-9]+$", "https://tickets.invalid/12")]),
        (Field::Image(All), vec![Prefix("registry.invalid/infra/"), Suffix(":debug")]),
        (Field::Image(Any), vec![regex("^registry[.]invalid/cni:v[0-9]+$", "registry.invalid/cni:v3")]),
        (Field::Image(First), vec![Equals("registry.invalid/pause:3.10")]),
        (Field::ContainerName(All), vec![Prefix("csi-"), Prefix("_")]),
        (Field::ContainerName(Any), vec![Equals("istio-proxy"), Computed]),
        (Field::ContainerName(First), vec![regex("^agent-[a-z]{2}$", "agent-eu"), Suffix("-exporter")]),
        (Field::Node, vec![Prefix("gpu-"), regex("^gpu-[0-9]+$", "gpu-1"), Prefix("web-"), Suffix("-2")]),
        (Field::Node, vec![Equals("web-1"), regex("^gpu-[a-z]+$", "gpu-a")]),
        (Field::ServiceAccount, vec![Equals("builder"), Equals("node-agent"), Suffix("-operator"), Computed]),
        (Field::ServiceAccount, vec![regex("^build(er|bot)$", "builder"), regex("^csi-[a-z]+$", "csi-node")]),
        (Field::OwnerKind, vec![Equals("DaemonSet"), Suffix("Set")]),
        (Field::OwnerName, vec![Prefix("calico-"), regex("^fluent(d|-bit)$", "fluentd")]),
        (Field::Finalizer, vec![Equals("example.com/drain")]),
        (Field::Manager, vec![Equals("helm")]),
        (Field::User, vec![Suffix("-deployer"), regex(":(prod|stage)-[a-z]+$", ":prod-deployer"), Equals("alice")]),
        (Field::User, vec![Prefix("system:serviceaccount:kube-system:"), regex(":ci-[0-9]+$", ":ci-1")]),
        (Field::User, vec![Suffix(":deployer")]),
        (Field::Group, vec![Equals(EXEMPT_GROUP), Prefix("break-"), Prefix("oidc:"), Equals("system:masters")]),
        (Field::Group, vec![Equals("system:serviceaccounts")]),
    ];
    let mut conditions = Vec::new();
    for (field, comparisons) in table {
        conditions.extend(comparisons.into_iter().map(|comparison| Condition { field, comparison }));
    }
    conditions
}
