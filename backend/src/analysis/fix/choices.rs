//! The ways to break one path, and what stands in the way of the others.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::measure::{Remediation, TemplateEdit};
use super::pins::{Pins, Why};
use super::plan::Obstacle;
use super::trial::WhatIf;
use super::{cuts, measure, own_node};
use crate::admission::{ENFORCE, Level, violations};
use crate::attack::escapes::Route;
use crate::attack::{Fact, Permission, escapes};
use crate::attack::{Reliance, TokenSource};
use crate::authz::{Evidence, Grant, NodePolicy, Rbac, allowed_verb, is_unlimited};
use crate::model::{
    Cluster, IdentityId, Key, Kind, Name, NamespaceId, NodeId, SecretCredential, SecretId, Version, WorkloadId,
};
use crate::path::{RawPath, RawStep};
use crate::scheduling::Placement;

const NODE_RESTRICTION: &str = "--enable-admission-plugins=NodeRestriction";

/// Each node that a workload is tied to takes a patch.
const MAX_DEDICATED: usize = 20;

/// Measures that break a path if all are taken.
pub type Choice = Vec<Remediation>;

#[derive(Clone, Copy)]
pub struct Limits<'a> {
    pub pins: &'a Pins,
    /// The namespaces whose pods may need the node, whatever runs there today.
    pub privileged: &'a [&'a str],
    /// The footholds that the user named.
    pub held: &'a [Name],
    /// What the cluster already has, to no avail.
    pub done: &'a [Remediation],
}

pub struct Choices<'a> {
    trial: &'a WhatIf<'a>,
    rbac: Rbac<'a>,
    cluster: &'a Cluster,
    limits: Limits<'a>,
    pub found: Vec<Choice>,
    /// By their text, since several steps may rest on one grant.
    pub obstacles: IndexMap<String, Obstacle>,
}

impl<'a> Choices<'a> {
    pub fn against(path: &RawPath, trial: &'a WhatIf<'a>, limits: Limits<'a>) -> Self {
        let rbac = trial.ground.rbac;
        let mut choices =
            Self { trial, rbac, cluster: rbac.cluster, limits, found: Vec::new(), obstacles: IndexMap::new() };
        path.moves.iter().for_each(|step| choices.against_move(step));
        choices
    }

    fn is_free(&self, measure: &Remediation) -> bool {
        self.limits.pins.forbid(self.rbac, measure).is_none()
            && !self.limits.done.contains(measure)
            && !self.trial.applied.contains(measure)
    }

    fn offer(&mut self, choice: impl IntoIterator<Item = Option<Remediation>>) {
        let choice: Option<Choice> = choice.into_iter().collect();
        let choice = choice.filter(|choice| !choice.is_empty() && choice.iter().all(|measure| self.is_free(measure)));
        self.found.extend(choice.filter(|choice| !self.found.contains(choice)));
    }

    fn note(&mut self, grant: Evidence, why: &Why) {
        self.obstacles.insert(grant.text.clone(), Obstacle::new(grant, why));
    }

    /// Offers the measure, or notes the pin that forbids it.
    fn offer_or_note(&mut self, measure: Option<Remediation>, fact: impl FnOnce() -> String) {
        if let Some(why) = measure.as_ref().and_then(|measure| self.limits.pins.forbid(self.rbac, measure)) {
            self.note(Evidence::note(fact()), why);
        }
        self.offer([measure]);
    }

    fn against_move(&mut self, step: &RawStep) {
        let (cluster, targets, reliance) = (self.cluster, step.targets, step.variant.relies_on());
        for used in &step.uses {
            used.actor.into_iter().for_each(|actor| self.against_permission(actor, &used.permission));
        }
        let actor = match &step.actor {
            Name::Identity(principal) => cluster.identity(principal),
            _ => None,
        };
        match (reliance, actor, targets.workload) {
            (Reliance::UnlimitedGrant, Some(actor), _) => {
                let unlimited =
                    self.trial.grants.held(actor).filter(|held| held.namespace.is_none() && is_unlimited(held.rule));
                let grants: Vec<Grant> = unlimited.map(|held| held.grant).collect();
                self.against_grants(actor, &grants, None);
            }
            (Reliance::BindingWrites, Some(actor), _) => {
                let name = targets.object.map(|binding| cluster.objects[binding].key.name.as_str());
                self.against_permission(actor, &cuts::writes_bindings(targets.namespace, name));
            }
            (Reliance::PodPrivileges, _, Some(workload)) => self.against_escape(step, workload),
            (Reliance::Token(source), ..) => self.against_token(step, source),
            _ => {}
        }
        if let Some(secret) = targets.secret {
            self.offer_or_note(deletion(cluster, secret), || format!("{} holds a token", cluster.secret_title(secret)));
        }
        if let Some(namespace) = targets.namespace.filter(|_| reliance == Reliance::BaselineViolation) {
            let name = &cluster.namespaces[namespace].name;
            self.offer_or_note(self.pod_security(namespace), || format!("{name} enforces no Pod Security"));
        }
    }

    fn against_permission(&mut self, actor: IdentityId, permission: &Permission) {
        let (cluster, access) = (self.cluster, permission.access);
        let grants: Vec<Grant> = self.trial.grants.of(actor, permission).collect();
        self.against_grants(actor, &grants, Some(permission));
        let restricted = NodePolicy { restriction: true, ..self.rbac.nodes };
        if grants.contains(&Grant::NodeAuthorizer) && !self.rbac.nodes.restriction && restricted.confines(access) {
            let claim = format!("without NodeRestriction, every kubelet may {}", permission.title(cluster));
            self.note(Evidence::note(claim), &Why::Flag(NODE_RESTRICTION));
        }
        if own_node::confines(access) && own_node::suits(cluster, actor) {
            self.offer([Some(Remediation::OwnNode(cluster.identities[actor].principal.clone()))]);
        }
    }

    /// Every grant must go: by a change to its rule, or else by the removal of its subject. Without a
    /// `permission` they are grants of everything.
    fn against_grants(&mut self, actor: IdentityId, grants: &[Grant], permission: Option<&Permission>) {
        let (cluster, mut ways) = (self.cluster, Vec::new());
        for &grant in grants {
            let Grant::Rule { binding, subject, rule } = grant else { return };
            let removal = Remediation::RemoveSubject {
                binding: cluster.objects[cluster.bindings[binding].object].key.clone(),
                subject: cluster.identities[subject].principal.clone(),
                narrow: false,
            };
            let role = &cluster.roles[rule.role];
            // Nothing useful is left of a rule for everything once one access is taken from it.
            let editable = role.object.filter(|_| role.keeps_its_rules() && !is_unlimited(rule.rule(cluster)));
            let revocation = editable.zip(permission).map(|(role, Permission { access, .. })| Remediation::Revoke {
                role: cluster.objects[role].key.clone(),
                access: access.resource.to(access.verbs),
                names: rule.rule(cluster).resource_names.clone(),
            });
            let revocation = revocation.filter(|measure| self.is_free(measure));
            if let Some(why) = self.limits.pins.forbid(self.rbac, &removal).filter(|_| revocation.is_none()) {
                let named = permission.and_then(|permission| {
                    let verb = allowed_verb(rule.rule(cluster), permission.access)?;
                    Some(format!("{verb} {}{}", permission.access.resource, permission.extent(cluster)))
                });
                let claim =
                    format!("{} may {}", cluster.identity_name(actor), named.as_deref().unwrap_or("do anything"));
                return self.note(Evidence::of(cluster, grant, &claim), why);
            }
            ways.push((revocation, Some(removal).filter(|measure| self.is_free(measure))));
        }
        self.offer(ways.iter().map(|(revocation, removal)| revocation.clone().or_else(|| removal.clone())));
        self.offer(ways.into_iter().map(|(revocation, removal)| removal.or(revocation)));
    }

    fn against_token(&mut self, step: &RawStep, source: TokenSource) {
        let (cluster, Fact::Credential(account)) = (self.cluster, step.gives) else { return };
        let on_node =
            step.targets.node.iter().flat_map(|&node| &cluster.nodes[node].pods).map(|&pod| &cluster.pods[pod]);
        let carriers: BTreeSet<WorkloadId> = match step.targets.workload.filter(|_| source != TokenSource::PodOnNode) {
            Some(workload) => [workload].into(),
            None => on_node.filter(|pod| pod.account == Some(account)).map(|pod| pod.workload).collect(),
        };
        self.offer(carriers.iter().map(|&workload| unmounting(cluster, workload)));
        if let Some(node) = step.targets.node.filter(|_| source != TokenSource::HeldPod) {
            let moves: Vec<_> = carriers.iter().map(|&workload| self.dedication(workload, node)).collect();
            self.offer(moves);
        }
    }

    fn against_escape(&mut self, step: &RawStep, id: WorkloadId) {
        let (cluster, workload) = (self.cluster, &self.cluster.workloads[id]);
        let Some(pod) = step.targets.pod.map(|pod| &cluster.pods[pod]).filter(|pod| !pod.is_mirror()) else { return };
        let edit = |edit| Some(Remediation::Template(template(cluster, id)?, edit));
        let on_control_plane = pod.node.or(step.targets.node).is_some_and(|node| cluster.nodes[node].control_plane);
        if on_control_plane && workload.spec.node_name.is_empty() {
            let placement = Placement::of(cluster, id, &[]);
            if cluster.nodes.rows().any(|node| !node.control_plane && placement.selects(node)) {
                self.offer([edit(TemplateEdit::OffControlPlane)]);
            }
        }
        let is_host_process = escapes::of(cluster, pod).iter().any(|escape| escape.route == Route::HostProcess);
        let last_resort = match workload.is(Kind::Pod) {
            true => measure::workload_key(cluster, id).map(Remediation::DeletePod),
            false => edit(TemplateEdit::Unprivilege).filter(|_| !is_host_process),
        };
        self.offer_or_note(last_resort, || format!("{} can break out onto its node", cluster.workload_title(id)));
    }

    /// Only where it would refuse no pod that is there today.
    fn pod_security(&self, id: NamespaceId) -> Option<Remediation> {
        let (cluster, namespace) = (self.cluster, &self.cluster.namespaces[id]);
        let version = cluster.control_plane.version.unwrap_or(Version(u32::MAX));
        // A webhook may add to a pod what its template lacks, such as a service mesh's init container.
        let complies = |&id: &WorkloadId| {
            measure::specs(cluster, id).all(|spec| violations(spec, Level::Baseline, version).is_empty())
        };
        let suits = version >= Version(23)
            && namespace.labels.get(ENFORCE).is_none_or(|level| level == "privileged")
            && !self.limits.privileged.contains(&namespace.name.as_str())
            && namespace.workloads.iter().all(complies);
        suits.then(|| Remediation::PodSecurity(measure::namespace_key(cluster, id)))
    }

    /// Keeps the workload off `held`. It stays where it is if it can, and away from exposed workloads if it can.
    fn dedication(&self, id: WorkloadId, held: NodeId) -> Option<Remediation> {
        let (cluster, workload) = (self.cluster, &self.cluster.workloads[id]);
        let key =
            template(cluster, id).filter(|_| self.rbac.nodes.restriction && workload.spec.node_name.is_empty())?;
        let moved = |done: &Remediation| matches!(done, Remediation::Template(other, TemplateEdit::Dedicate(_)) if *other == key);
        if workload.pods.len() > MAX_DEDICATED || self.limits.done.iter().any(moved) {
            return None;
        }
        let is_free = |&node: &NodeId| {
            let own = [cluster.node_name(node), cluster.identity_name(cluster.nodes[node].kubelet)];
            cluster.nodes[node].object.is_some() && !own.iter().any(|name| self.limits.held.contains(name))
        };
        let is_exposed = |&node: &NodeId| {
            cluster.nodes[node]
                .pods
                .iter()
                .any(|&pod| cluster.workloads[cluster.pods[pod].workload].exposed_by.is_some())
        };
        let live = workload.pods.iter().map(|&pod| &cluster.pods[pod]).filter(|pod| pod.is_live());
        let mut nodes: BTreeSet<NodeId> = live.filter_map(|pod| pod.node).collect();
        let count = nodes.len().max(1);
        if !workload.is(Kind::DaemonSet) {
            nodes.retain(is_free);
            let placement = Placement::of(cluster, id, &[]);
            let fits = |&node: &NodeId| {
                let node = &cluster.nodes[node];
                !node.control_plane && placement.selects(node) && placement.repelled_by(node).next().is_none()
            };
            let others = cluster.nodes.ids().filter(|node| !nodes.contains(node) && is_free(node) && fits(node));
            let others: Vec<NodeId> = others.filter(|node| !is_exposed(node)).take(count - nodes.len()).collect();
            nodes.extend(others);
        }
        let names = nodes.iter().map(|&node| cluster.nodes[node].name.clone()).collect();
        let helps = !nodes.is_empty() && !nodes.contains(&held) && nodes.iter().all(is_free);
        helps.then_some(Remediation::Template(key, TemplateEdit::Dedicate(names)))
    }
}

/// The workload's key, if its template can be changed. That of a pod or of a Job cannot.
fn template(cluster: &Cluster, id: WorkloadId) -> Option<Key> {
    let workload = &cluster.workloads[id];
    workload.object.filter(|_| !workload.is(Kind::Job)).map(|object| cluster.objects[object].key.clone())
}

fn unmounting(cluster: &Cluster, id: WorkloadId) -> Option<Remediation> {
    let workload = &cluster.workloads[id];
    let is_automatic = workload.mounts_token && workload.spec.token_volume().is_none();
    template(cluster, id).filter(|_| is_automatic).map(|key| Remediation::Template(key, TemplateEdit::Unmount))
}

fn deletion(cluster: &Cluster, id: SecretId) -> Option<Remediation> {
    let secret = &cluster.secrets[id];
    let object = cluster.find(Kind::Secret, &cluster.namespaces[secret.namespace].name, &secret.name)?;
    // Before 1.24 the token controller makes another for an account whose listed one is deleted.
    let comes_back = matches!(secret.credential?, SecretCredential::Token(account) if {
        let listed = cluster.identities[account].object.map(|account| cluster.objects[account].to_value());
        cluster.control_plane.version.is_some_and(|version| version < Version(24))
            && listed.is_some_and(|account| account["secrets"].get(0).is_some_and(|first| first["name"] == secret.name))
    });
    (!comes_back).then(|| Remediation::DeleteSecret(cluster.objects[object].key.clone()))
}
