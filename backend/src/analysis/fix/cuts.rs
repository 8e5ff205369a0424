//! The edges of the graph that a measure takes away.
//!
//! For RBAC this is all but exact. Otherwise it errs towards more, so that a path which is left is a real one.

use std::collections::BTreeSet;

use super::grants::Grants;
use super::measure::{Remediation, TemplateEdit};
use super::{measure, own_node};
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
pub struct Cutter<'a> {
    pub rbac: Rbac<'a>,
    pub graph: &'a Graph,
}

impl Cutter<'_> {
    /// For a measure of RBAC, the edges that may go: another grant may still [support](Self::supports) them.
    pub fn edges(self, measure: &Remediation) -> Vec<Edge> {
        self.find(measure).unwrap_or_default()
    }

    fn find(self, measure: &Remediation) -> Option<Vec<Edge>> {
        let cluster = self.rbac.cluster;
        Some(match measure {
            Remediation::RemoveSubject { subject, .. } => self.of_subject(cluster.identity(subject)?),
            Remediation::Revoke { role, .. } => self.of_role(measure::role(cluster, role)?),
            Remediation::DeleteSecret(key) => {
                let secret = measure::secret(cluster, key)?;
                self.of_steps(|step| step.targets.secret == Some(secret))
            }
            Remediation::PodSecurity(key) => {
                let namespace = cluster.namespace(&key.name);
                self.of_steps(|step| {
                    step.targets.namespace == namespace && relies_on(step, Reliance::BaselineViolation)
                })
            }
            Remediation::OwnNode(account) => {
                let account = cluster.identity(account)?;
                let subjects = self.rbac.subjects(account);
                let bindings =
                    subjects.flat_map(|id| &cluster.identities[id].bindings).map(|&id| &cluster.bindings[id]);
                let roles = bindings.map(|b| Fact::Role { role: b.role, scope: b.namespace, confined: false });
                let mut edges = self.granting(roles.chain([Fact::Identity(account)]));
                let confined = |permission: &Permission| own_node::confines(permission.access);
                edges.retain(|&(_, given)| self.permissions(given).any(confined));
                edges
            }
            Remediation::DeletePod(key) => {
                let workload = measure::workload(cluster, key)?;
                [self.inside(workload, |_| true, |_| true), self.hosted(workload, |_| true)].concat()
            }
            Remediation::Template(key, edit) => self.of_template(measure::workload(cluster, key)?, edit),
        })
    }

    fn of_template(self, workload: WorkloadId, edit: &TemplateEdit) -> Vec<Edge> {
        let cluster = self.rbac.cluster;
        let thefts = || {
            self.of_steps(|step| {
                step.targets.workload == Some(workload) && relies_on(step, Reliance::Token(TokenSource::NewPod))
            })
        };
        let escapes = |step: &Step| relies_on(step, Reliance::PodPrivileges);
        match edit {
            TemplateEdit::Unmount => {
                let in_pods =
                    self.inside(workload, |_| true, |step| relies_on(step, Reliance::Token(TokenSource::HeldPod)));
                [in_pods, thefts(), self.hosted(workload, |_| true)].concat()
            }
            TemplateEdit::Dedicate(nodes) => {
                let leaves =
                    |pod| cluster.pods[pod].node.is_some_and(|node| !nodes.contains(&cluster.nodes[node].name));
                [thefts(), self.hosted(workload, leaves)].concat()
            }
            TemplateEdit::OffControlPlane => {
                let leaves = |pod| cluster.pods[pod].node.is_some_and(|node| cluster.nodes[node].control_plane);
                self.inside(workload, leaves, escapes)
            }
            TemplateEdit::Unprivilege => self.inside(workload, |_| true, escapes),
        }
    }

    fn out_of(self, steps: impl Iterator<Item = StepId>) -> Vec<Edge> {
        steps.flat_map(|step| self.graph.gives(step).map(move |given| (step, given))).collect()
    }

    fn of_steps(self, wanted: impl Fn(&Step) -> bool) -> Vec<Edge> {
        self.out_of(self.graph.steps.iter().filter(|(_, step)| wanted(step)).map(|(id, _)| id))
    }

    /// The edges out of the `wanted` steps that need one of the facts.
    fn after(self, facts: impl Iterator<Item = Fact>, wanted: impl Fn(&Step) -> bool) -> Vec<Edge> {
        let steps = facts.filter_map(|fact| self.graph.find(fact)).flat_map(|fact| self.graph.needed_by(fact));
        self.out_of(steps.filter(|&step| wanted(&self.graph.steps[step])))
    }

    fn inside(self, workload: WorkloadId, pods: impl Fn(PodId) -> bool, steps: impl Fn(&Step) -> bool) -> Vec<Edge> {
        let own = self.rbac.cluster.workloads[workload].pods.iter().copied();
        self.after(own.filter(|&pod| self.graph.pod(pod) == Fact::Pod(pod) && pods(pod)).map(Fact::Pod), steps)
    }

    /// The edges by which the nodes of these pods have them and their tokens.
    fn hosted(self, workload: WorkloadId, pods: impl Fn(PodId) -> bool) -> Vec<Edge> {
        let (cluster, graph) = (self.rbac.cluster, self.graph);
        let workload = &cluster.workloads[workload];
        let hosts = workload.pods.iter().filter(|&&pod| pods(pod)).filter_map(|&pod| cluster.pods[pod].node);
        let holdings = hosts.flat_map(|node| [Fact::Node(node), Fact::Identity(cluster.nodes[node].kubelet)]);
        let mut edges = self.after(holdings, |step| {
            step.variant().is_none() || relies_on(step, Reliance::Token(TokenSource::PodOnNode))
        });
        edges.retain(|&(_, given)| match graph.fact(given) {
            Fact::Pod(pod) => workload.pods.contains(&pod),
            given => given == Fact::Credential(workload.account),
        });
        edges
    }

    fn of_subject(self, subject: IdentityId) -> Vec<Edge> {
        let holdings = measure::members(self.rbac.cluster, subject).into_iter();
        let holdings = holdings.flat_map(|id| {
            [Fact::Identity(id), Fact::Credential(id), Fact::KubeletName(id), Fact::UnknownGroupMember(id)]
        });
        let kubelets = self.rbac.cluster.kubelet_groups().any(|group| group == subject).then_some(Fact::SomeKubelet);
        self.granting(holdings.chain(kubelets))
    }

    fn of_role(self, source: RoleId) -> Vec<Edge> {
        let roles = self.graph.facts().map(|(_, fact)| fact).filter(|fact| match *fact {
            Fact::Role { role, .. } | Fact::BindableRole(role, _) => measure::includes(self.rbac, role, source),
            _ => false,
        });
        let holders = measure::holders(self.rbac, source).into_iter().flat_map(|holder| self.of_subject(holder));
        let edges: BTreeSet<Edge> = holders.chain(self.granting(roles)).collect();
        edges.into_iter().collect()
    }

    /// The edges by which the facts give roles and permissions.
    fn granting(self, facts: impl Iterator<Item = Fact>) -> Vec<Edge> {
        let graph = self.graph;
        let mut edges = self.after(facts, |step| step.variant().is_none() || relies_on(step, Reliance::BindingWrites));
        let classes =
            edges.iter().map(|&(_, given)| given).filter(|&given| matches!(graph.fact(given), Fact::Callers(_)));
        let classes: BTreeSet<FactId> = classes.collect();
        edges.retain(|&(_, given)| {
            matches!(graph.fact(given), Fact::Role { .. } | Fact::BindableRole(..))
                || self.permissions(given).next().is_some()
        });
        for class in classes.into_iter().filter(|&class| self.held_by(class).next().is_some()) {
            edges.extend(self.held_by(class).chain(graph.given_by(class).map(|step| (step, class))));
        }
        edges
    }

    /// The edges to the permissions that all of a class of callers hold.
    fn held_by(self, class: FactId) -> impl Iterator<Item = Edge> {
        let steps = self.graph.needed_by(class).filter(move |&step| self.graph.steps[step].needs.len() == 1);
        steps.flat_map(move |step| self.graph.gives(step).map(move |given| (step, given)))
    }

    fn any_holds(self, grants: &Grants<'_>, class: FactId, held: FactId) -> bool {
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
        let (cluster, graph) = (self.rbac.cluster, self.graph);
        let step = &graph.steps[step];
        let needs: Vec<Fact> = step.needs.iter().map(|&need| graph.fact(need)).collect();
        let mut permissions = self.permissions(given);
        match (needs.as_slice(), graph.fact(given)) {
            // One who has lost what others of the class still hold is no longer one of them.
            (&[Fact::Identity(id) | Fact::UnknownGroupMember(id)], Fact::Callers(_)) => {
                self.held_by(given).all(|(_, held)| {
                    self.permissions(held).all(|p| grants.has(id, p)) || !self.any_holds(grants, given, held)
                })
            }
            ([Fact::Callers(_)], _) => self.any_holds(grants, step.needs[0], given),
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
            (&[Fact::Can(held), Fact::BindableRole(role, _)], _) => {
                permissions.all(|p| p == graph.permission(held) || grants.role_allows(role, p))
            }
            _ => true,
        }
    }
}
