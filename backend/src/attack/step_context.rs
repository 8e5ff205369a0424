//! A step made concrete: who acts, on what, and with which requests.

use super::fact::Permission;
use super::request_options::{GuardRemoval, RequestOptions};
use super::step_targets::StepTargets;
use crate::admission::Request;
use crate::authz::{Evidence, Grant, Rbac, Resource, Verb};
use crate::model::{Cluster, Id, Identity, IdentityId, Node, Pod, Role, Workload};

/// How the names of the attacker's objects begin.
pub const PREFIX: &str = "kubereach-";

/// A permission that a step uses.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct UsedPermission {
    /// Absent while the step is judged for whoever holds the permission.
    pub actor: Option<IdentityId>,
    pub verb: Verb,
    pub permission: Permission,
}

impl UsedPermission {
    /// The actor's grant. It has none in the snapshot if an earlier step gave it the role.
    pub fn grant(&self, rbac: Rbac<'_>) -> Option<Grant> {
        let Permission { access, scope, name } = &self.permission;
        Some(rbac.grant(self.actor?, *access, *scope, name.as_deref())?.0)
    }
}

pub struct RequestPlan {
    pub summary: String,
    pub requests: Vec<Request>,
    /// What the step rests on, besides its permissions.
    pub evidence: Vec<Evidence>,
    /// What the snapshot cannot settle of this form of the step.
    pub doubt: Option<&'static str>,
}

impl RequestPlan {
    pub fn new(summary: String, requests: impl IntoIterator<Item = Request>) -> Self {
        Self { summary, requests: requests.into_iter().collect(), evidence: Vec::new(), doubt: None }
    }

    pub fn because(mut self, evidence: Evidence) -> Self {
        self.evidence.push(evidence);
        self
    }
}

#[derive(Clone, Copy)]
pub struct StepContext<'a> {
    pub rbac: Rbac<'a>,
    pub cluster: &'a Cluster,
    pub targets: StepTargets,
    /// Absent for a pod or a node.
    pub actor: Option<IdentityId>,
    /// In the order of the step's needs.
    pub uses: &'a [UsedPermission],
    pub options: &'a RequestOptions,
    pub removal: Option<&'a GuardRemoval>,
}

impl<'a> StepContext<'a> {
    pub fn namespace(&self) -> Option<&'a str> {
        Some(&self.cluster.namespaces[self.targets.namespace?].name)
    }

    pub fn node(&self) -> Option<&'a Node> {
        Some(&self.cluster.nodes[self.targets.node?])
    }

    pub fn identity(&self) -> Option<&'a Identity> {
        Some(&self.cluster.identities[self.targets.identity?])
    }

    pub fn role(&self) -> Option<&'a Role> {
        Some(&self.cluster.roles[self.targets.role?])
    }

    /// The Secret's name and title. One that a gap hides has a stand-in.
    pub fn secret(&self) -> Option<(&'a str, String)> {
        Some(match self.targets.secret {
            Some(id) => (&self.cluster.secrets[id].name, self.cluster.secret_title(id)),
            None => ("token-secret", format!("a token Secret in {}", self.namespace()?)),
        })
    }

    pub fn workload(&self) -> Option<&'a Workload> {
        Some(&self.cluster.workloads[self.targets.workload?])
    }

    pub fn workload_title(&self) -> Option<String> {
        Some(self.cluster.workload_title(self.targets.workload?))
    }

    /// The step's own pod, or else the one of its workload's that is easiest to remove.
    pub fn pod(&self) -> Option<&'a Pod> {
        let pod = self.targets.pod.or_else(|| self.cluster.weakest_pod(self.targets.workload?))?;
        Some(&self.cluster.pods[pod])
    }

    /// Such as `shop/web-0`.
    pub fn pod_title(&self) -> Option<String> {
        let pod = self.pod()?;
        Some(format!("{}/{}", self.cluster.namespaces[pod.namespace].name, pod.name))
    }

    /// A name for an object that serves to win the step's identity. A path may make several such objects.
    pub fn name_for_identity(&self) -> Option<String> {
        Some(format!("{PREFIX}{}", self.targets.identity?.index()))
    }

    /// The name of the step's `object`.
    pub fn object_name(&self) -> Option<&'a str> {
        Some(&self.cluster.objects[self.targets.object?].key.name)
    }

    /// A request under the step's `index`th permission, in the step's namespace.
    pub fn send(&self, index: usize) -> Option<Request> {
        let UsedPermission { actor, verb, permission } = self.uses.get(index)?;
        let resource = permission.access.resource;
        let request = self.request(*actor, *verb, resource, permission.name.as_deref());
        Some(if resource.namespaced { request.within(self.namespace()?) } else { request })
    }

    /// A request under the step's first permission, for its pod.
    pub fn send_to_pod(&self) -> Option<Request> {
        Some(self.send(0)?.named(&self.pod()?.name))
    }

    /// The request, under the `index`th permission, whose answer holds the named object.
    pub fn read(&self, index: usize, name: &str) -> Option<Request> {
        let request = self.send(index)?;
        let selected = |request: Request| request.query("fieldSelector", &format!("metadata.name={name}"));
        Some(match request.verb {
            Verb::List => selected(request),
            Verb::Watch => selected(request).query("watch", "true").query("timeoutSeconds", "2"),
            Verb::DeleteCollection => selected(request).query("dryRun", "All"),
            Verb::Patch => request.named(name).body(serde_json::json!({})),
            _ => request.named(name),
        })
    }

    /// The request, under the `index`th permission, that deletes the named object, if need be as a collection of one.
    pub fn delete(&self, index: usize, name: &str) -> Option<Request> {
        let request = self.send(index)?;
        Some(match request.verb {
            Verb::DeleteCollection => request.query("fieldSelector", &format!("metadata.name={name}")),
            _ => request.named(name),
        })
    }

    /// A request by the kubelet of the step's node.
    pub fn as_kubelet(&self, verb: Verb, resource: Resource) -> Option<Request> {
        Some(self.request(Some(self.node()?.kubelet), verb, resource, None))
    }

    fn request(&self, actor: Option<IdentityId>, verb: Verb, resource: Resource, name: Option<&str>) -> Request {
        let blind = |actor| self.rbac.grant(actor, resource.get(), self.targets.namespace, name).is_none();
        let request = Request::new(actor.map(|actor| self.cluster.identity_name(actor)), verb, resource);
        Request { blind: verb == Verb::Patch && actor.is_some_and(blind), ..request }
    }
}
