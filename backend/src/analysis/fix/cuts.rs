//! The edges of the graph that a remediation takes away.
//!
//! For RBAC this is nearly exact. Otherwise it cuts too much rather than too little, so any path that is left is real.

use std::collections::BTreeSet;

use super::grants::Grants;
use super::lockdowns::Lockdowns;
use super::remediation::{Remediation, TemplateEdit};
use super::step_index::{StepIndex, StepTarget};
use super::{lookup, own_node};
use crate::attack::{Fact, FactId, Permission, Scope, Step, StepId};
use crate::attack::{Reliance, TokenSource};
use crate::authz::{Rbac, Resource};
use crate::graph::{Edge, Graph};
use crate::model::{IdentityId, Kind, PodId, RoleId, WorkloadId};

/// The right to create bindings there, or to change the named one.
pub fn writes_bindings(scope: Scope, name: Option<&str>) -> Permission {
    let bindings = Resource::of(if scope.is_some() { Kind::RoleBinding } else { Kind::ClusterRoleBinding });
    let access = if name.is_some() { bindings.modify() } else { bindings.create() };
    Permission { access, scope, name: name.map(str::to_owned) }
}

fn relies_on(step: &Step, reliance: Reliance) -> bool {
    step.variant().is_some_and(|variant| variant.relies_on() == reliance)
}

#[derive(Clone, Copy)]
pub struct CutFinder<'a> {
    pub rbac: Rbac<'a>,
    pub graph: &'a Graph,
    pub steps: &'a StepIndex,
    pub lockdowns: &'a Lockdowns<'a>,
}

impl CutFinder<'_> {
    /// For a remediation of RBAC, the edges that may go: another grant may still [support](Self::supports) them.
    pub fn edges(self, remediation: &Remediation) -> Vec<Edge> {
        self.find(remediation).unwrap_or_default()
    }

    fn find(self, remediation: &Remediation) -> Option<Vec<Edge>> {
        let cluster = self.rbac.cluster;
        Some(match remediation {
            Remediation::RemoveSubject { subject, .. } => self.of_subject(cluster.identity(subject)?),
            Remediation::Narrow(replacement) => self.of_subject(cluster.identity(&replacement.subject)?),
            Remediation::Revoke { role, .. } => self.of_role(lookup::role(cluster, role)?),
            Remediation::DeleteSecret(key) => {
                self.of_steps_about(StepTarget::Secret(lookup::secret(cluster, key)?), |_| true)
            }
            Remediation::PodSecurity(key) => {
                let namespace = StepTarget::Namespace(cluster.namespace(&key.name)?);
                self.of_steps_about(namespace, |step| relies_on(step, Reliance::BaselineViolation))
            }
            Remediation::OwnNode(account) => {
                let account = cluster.identity(account)?;
                let subjects = self.rbac.subjects(account);
                let bindings =
                    subjects.flat_map(|id| &cluster.identities[id].bindings).map(|&id| &cluster.bindings[id]);
                let roles = bindings.map(|b| Fact::Role { role: b.role, scope: b.namespace, confined: false });
                let mut edges = self.of_grants_to(roles.chain([Fact::Identity(account)]));
                let confined = |permission: &Permission| own_node::confines(permission.access);
                edges.retain(|&(_, given)| self.permissions(given).any(confined));
                edges
            }
            Remediation::DeletePod(key) => {
                let workload = lookup::workload(cluster, key)?;
                [self.of_pod_access(workload, |_| true, |_| true), self.of_node_access(workload, |_| true)].concat()
            }
            Remediation::Template(key, edit) => self.of_template(lookup::workload(cluster, key)?, edit),
            Remediation::Lockdown(lockdown) => self.of_steps(|step| {
                step.instruction.as_ref().is_some_and(|instruction| self.lockdowns.stops(lockdown, instruction))
            }),
        })
    }

    fn of_template(self, workload: WorkloadId, edit: &TemplateEdit) -> Vec<Edge> {
        let cluster = self.rbac.cluster;
        let is_theft = |step: &Step| relies_on(step, Reliance::Token(TokenSource::NewPod));
        let thefts = || self.of_steps_about(StepTarget::Workload(workload), is_theft);
        let escapes = |step: &Step| relies_on(step, Reliance::PodPrivileges);
        match edit {
            TemplateEdit::UnmountToken => {
                let in_pods = self.of_pod_access(
                    workload,
                    |_| true,
                    |step| relies_on(step, Reliance::Token(TokenSource::HeldPod)),
                );
                [in_pods, thefts(), self.of_node_access(workload, |_| true)].concat()
            }
            TemplateEdit::DedicateNodes(nodes) => {
                let leaves =
                    |pod| cluster.pods[pod].node.is_some_and(|node| !nodes.contains(&cluster.nodes[node].name));
                [thefts(), self.of_node_access(workload, leaves)].concat()
            }
            TemplateEdit::AvoidControlPlane => {
                let leaves = |pod| cluster.pods[pod].node.is_some_and(|node| cluster.nodes[node].control_plane);
                self.of_pod_access(workload, leaves, escapes)
            }
            TemplateEdit::DropPrivileges => self.of_pod_access(workload, |_| true, escapes),
        }
    }

    fn out_of(self, steps: impl Iterator<Item = StepId>) -> Vec<Edge> {
        steps.flat_map(|step| self.graph.gives(step).map(move |given| (step, given))).collect()
    }

    fn of_steps(self, wanted: impl Fn(&Step) -> bool) -> Vec<Edge> {
        self.out_of(self.graph.steps.iter().filter(|(_, step)| wanted(step)).map(|(id, _)| id))
    }

    fn of_steps_about(self, target: StepTarget, wanted: impl Fn(&Step) -> bool) -> Vec<Edge> {
        self.out_of(self.steps.about(target).iter().copied().filter(|&step| wanted(&self.graph.steps[step])))
    }

    /// The edges out of the `wanted` steps that need one of the facts.
    fn of_steps_needing(self, facts: impl Iterator<Item = Fact>, wanted: impl Fn(&Step) -> bool) -> Vec<Edge> {
        let steps = facts.filter_map(|fact| self.graph.find(fact)).flat_map(|fact| self.graph.needed_by(fact));
        self.out_of(steps.filter(|&step| wanted(&self.graph.steps[step])))
    }

    /// The edges out of the `steps` that an attacker takes from within these `pods` of the workload.
    fn of_pod_access(
        self,
        workload: WorkloadId,
        pods: impl Fn(PodId) -> bool,
        steps: impl Fn(&Step) -> bool,
    ) -> Vec<Edge> {
        let own = self.rbac.cluster.workloads[workload].pods.iter().copied();
        self.of_steps_needing(
            own.filter(|&pod| self.graph.pod(pod) == Fact::Pod(pod) && pods(pod)).map(Fact::Pod),
            steps,
        )
    }

    /// The edges by which whoever holds the node of one of these pods gets the pod and its token.
    fn of_node_access(self, workload: WorkloadId, pods: impl Fn(PodId) -> bool) -> Vec<Edge> {
        let cluster = self.rbac.cluster;
        let graph = self.graph;
        let workload = &cluster.workloads[workload];
        let hosts = workload.pods.iter().filter(|&&pod| pods(pod)).filter_map(|&pod| cluster.pods[pod].node);
        let facts = hosts.flat_map(|node| [Fact::Node(node), Fact::Identity(cluster.nodes[node].kubelet)]);
        let mut edges = self.of_steps_needing(facts, |step| {
            step.variant().is_none() || relies_on(step, Reliance::Token(TokenSource::PodOnNode))
        });
        edges.retain(|&(_, given)| match graph.fact(given) {
            Fact::Pod(pod) => workload.pods.contains(&pod),
            given => given == Fact::Credential(workload.account),
        });
        edges
    }

    fn of_subject(self, subject: IdentityId) -> Vec<Edge> {
        let facts = lookup::with_members(self.rbac.cluster, subject).into_iter();
        let facts = facts.flat_map(|id| {
            [Fact::Identity(id), Fact::Credential(id), Fact::KubeletName(id), Fact::UnknownGroupMember(id)]
        });
        let kubelets = self.rbac.cluster.kubelet_groups().any(|group| group == subject).then_some(Fact::SomeKubelet);
        self.of_grants_to(facts.chain(kubelets))
    }

    fn of_role(self, source: RoleId) -> Vec<Edge> {
        let roles = self.graph.facts().map(|(_, fact)| fact).filter(|fact| match *fact {
            Fact::Role { role, .. } | Fact::BindableRole(role, _) => lookup::has_rules_of(self.rbac, role, source),
            _ => false,
        });
        let holders = lookup::holders(self.rbac, source).into_iter().flat_map(|holder| self.of_subject(holder));
        let edges: BTreeSet<Edge> = holders.chain(self.of_grants_to(roles)).collect();
        edges.into_iter().collect()
    }

    /// The edges by which the facts give roles and permissions.
    fn of_grants_to(self, facts: impl Iterator<Item = Fact>) -> Vec<Edge> {
        let graph = self.graph;
        let mut edges =
            self.of_steps_needing(facts, |step| step.variant().is_none() || relies_on(step, Reliance::BindingWrites));
        let classes =
            edges.iter().map(|&(_, given)| given).filter(|&given| matches!(graph.fact(given), Fact::Callers(_)));
        let classes: BTreeSet<FactId> = classes.collect();
        edges.retain(|&(_, given)| {
            matches!(graph.fact(given), Fact::Role { .. } | Fact::BindableRole(..))
                || self.permissions(given).next().is_some()
        });
        for class in classes.into_iter().filter(|&class| self.of_caller_class(class).next().is_some()) {
            edges.extend(self.of_caller_class(class).chain(graph.given_by(class).map(|step| (step, class))));
        }
        edges
    }

    /// The edges to the permissions that all of a class of callers hold.
    fn of_caller_class(self, class: FactId) -> impl Iterator<Item = Edge> {
        let steps = self.graph.needed_by(class).filter(move |&step| self.graph.steps[step].needs.len() == 1);
        steps.flat_map(move |step| self.graph.gives(step).map(move |given| (step, given)))
    }

    /// Whether any member of the caller class still has the permissions of the fact `held`.
    fn any_member_holds(self, grants: &Grants<'_>, class: FactId, held: FactId) -> bool {
        let mut members = self.graph.given_by(class).flat_map(|step| &self.graph.steps[step].needs);
        members.any(|&member| match self.graph.fact(member) {
            Fact::Identity(id) | Fact::UnknownGroupMember(id) => {
                self.permissions(held).all(|permission| grants.has(id, permission))
            }
            _ => true,
        })
    }

    fn permissions(&self, fact: FactId) -> impl Iterator<Item = &Permission> {
        self.graph.permissions_of(fact).into_iter().map(|id| self.graph.permission(id))
    }

    /// Whether the grants that are left still make the edge.
    pub fn supports(self, grants: &Grants<'_>, (step, given): Edge) -> bool {
        let cluster = self.rbac.cluster;
        let graph = self.graph;
        let step = &graph.steps[step];
        let needs: Vec<Fact> = step.needs.iter().map(|&need| graph.fact(need)).collect();
        let mut permissions = self.permissions(given);
        match (needs.as_slice(), graph.fact(given)) {
            // A caller leaves its class once it has lost a permission that another member still has.
            (&[Fact::Identity(id) | Fact::UnknownGroupMember(id)], Fact::Callers(_)) => {
                self.of_caller_class(given).all(|(_, held)| {
                    self.permissions(held).all(|p| grants.has(id, p)) || !self.any_member_holds(grants, given, held)
                })
            }
            ([Fact::Callers(_)], _) => self.any_member_holds(grants, step.needs[0], given),
            (&[Fact::Identity(id) | Fact::KubeletName(id)], Fact::Role { role, scope, .. }) => {
                grants.is_bound(id, role, scope)
            }
            ([Fact::SomeKubelet], Fact::Role { role, scope, .. }) => {
                cluster.kubelet_groups().any(|group| grants.is_bound(group, role, scope))
            }
            (&[Fact::Identity(id), ..], Fact::BindableRole(role, scope)) => {
                let name = step.targets.object.map(|binding| cluster.objects[binding].key.name.as_str());
                (grants.is_bound(id, role, scope) || grants.is_bound(id, role, None))
                    && grants.has(id, &writes_bindings(scope, name))
            }
            (
                &([Fact::Role { role, .. } | Fact::BindableRole(role, _)]
                | [Fact::Callers(_), Fact::Role { role, .. } | Fact::BindableRole(role, _)]),
                _,
            ) => permissions.all(|p| grants.role_allows(role, p)),
            (&[Fact::Identity(id) | Fact::Credential(id)], _) => permissions.all(|p| grants.has(id, p)),
            ([Fact::SomeKubelet], _) => permissions.all(|permission| {
                self.rbac.nodes.grants(permission.access).is_some()
                    || cluster.kubelet_groups().any(|group| grants.has(group, permission))
            }),
            _ => true,
        }
    }
}
