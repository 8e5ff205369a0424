//! The admission chain: what the API server does with a request that is already authorized.

mod budget;
mod cel;
mod gatekeeper;
mod kyverno;
mod matching;
mod opa;
mod pod_security;
mod pod_standards;
pub mod policy;
mod rego;
pub mod request;
pub mod review;
mod validating_policy;

pub use pod_security::ENFORCE;
pub use pod_standards::{Level, violations};
pub use request::{PatchType, Persona, Request};

use crate::cluster::pod_spec::PodSpec;
use crate::cluster::{BudgetId, Cluster, NamespaceId};
use crate::rbac::Resource;

/// Something that can refuse an authorized request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Guard {
    Budget(BudgetId),
    PodSecurity(NamespaceId),
}

impl Guard {
    pub fn title(self, cluster: &Cluster) -> String {
        match self {
            Self::Budget(budget) => cluster.objects[cluster.budgets[budget].object].key.to_string(),
            Self::PodSecurity(namespace) => format!("Pod Security in {}", cluster.namespaces[namespace].name),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub guard: Guard,
    pub allowed: bool,
    pub message: String,
}

impl Verdict {
    fn new(guard: Guard, allowed: bool, message: String) -> Self {
        Self { guard, allowed, message }
    }
}

#[derive(Clone, Copy)]
pub struct Chain<'a>(pub &'a Cluster);

impl Chain<'_> {
    /// Whether any guard looks at such requests. If none does, they need not be built to be judged.
    pub fn watches(self, resource: Resource, namespace: NamespaceId) -> bool {
        budget::watches(self.0, resource, namespace) || pod_security::watches(self.0, resource, namespace)
    }

    /// The verdict of each guard that looks at the request.
    pub fn judge(self, request: &Request) -> Vec<Verdict> {
        let Some(namespace) = request.namespace.as_deref().and_then(|name| self.0.namespace(name)) else {
            return Vec::new();
        };
        let mut verdicts = budget::judge(self.0, request, namespace);
        verdicts.extend(pod_security::judge(self.0, request, namespace));
        verdicts
    }

    /// The verdicts on a pod that a controller makes from a template that it already has.
    pub fn judge_pod(self, namespace: NamespaceId, pod: &PodSpec) -> Vec<Verdict> {
        pod_security::judge_pod(self.0, namespace, pod).into_iter().collect()
    }
}
