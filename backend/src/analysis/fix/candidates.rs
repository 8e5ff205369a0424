//! Lists the candidates that would break one path, and the pins that rule other candidates out.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};

use super::pins::PinReason;
use super::plan::Obstacle;
use super::remediation::{Remediation, TemplateEdit};
use super::restrictions::Restrictions;
use super::what_if::WhatIf;
use super::{cuts, grant_removal, lookup, own_node};
use crate::admission::ENFORCE;
use crate::admission::builtin::pod_security;
use crate::attack::escapes::Route;
use crate::attack::{Fact, InstructionRef, Permission, escapes};
use crate::attack::{Reliance, TokenSource};
use crate::authz::{Evidence, Grant, NodePolicy, Rbac, Verb, is_unlimited};
use crate::model::{
    Cluster, Feature, IdentityId, Kind, Name, NamespaceId, NodeId, SecretCredential, SecretId, Version, WorkloadId,
};
use crate::path::{RawPath, RawStep};
use crate::scheduling::Placement;

const NODE_RESTRICTION: &str = "--enable-admission-plugins=NodeRestriction";
const AUTHORIZERS: &str = "--authorization-mode=Node,RBAC";

/// Each node that a workload is tied to takes a patch.
const MAX_DEDICATED: usize = 20;

/// Remediations that together break a path.
pub type Candidate = Vec<Remediation>;

/// The lockdowns that would stop one of a path's instructions to operators.
pub fn lockdowns(
    instructions: &[InstructionRef],
    what_if: &WhatIf<'_>,
    restrictions: Restrictions<'_>,
) -> Vec<Candidate> {
    let lockable = instructions.iter().filter(|one| restrictions.lockable_operators.contains(&one.case.rule.id.value));
    let found: IndexSet<&Candidate> = lockable.flat_map(|one| what_if.problem.lockdowns.against(one)).collect();
    let is_allowed = |candidate: &&Candidate| candidate.iter().all(|one| restrictions.allow(one, what_if));
    found.into_iter().filter(is_allowed).cloned().collect()
}

/// Whoever may still change an operator's objects has the path again as soon as one exists. So all writes go together.
fn with_other_writes(step: &RawStep, permission: &Permission) -> Permission {
    const WRITES: &[Verb] = &[Verb::Create, Verb::Patch, Verb::Update];
    let access = permission.access;
    let kind = step.instruction.as_ref().and_then(|instruction| instruction.case.kind());
    let is_its_write = kind.is_some_and(|kind| !kind.rule.immutable && kind.resource() == access.resource)
        && access.verbs.iter().all(|verb| WRITES.contains(verb));
    let access = if is_its_write { access.resource.to(WRITES) } else { access };
    Permission { access, ..permission.clone() }
}

pub struct Candidates<'a> {
    what_if: &'a WhatIf<'a>,
    rbac: Rbac<'a>,
    cluster: &'a Cluster,
    restrictions: Restrictions<'a>,
    pub found: Vec<Candidate>,
    /// By their text, since several steps may rest on one grant.
    pub obstacles: IndexMap<String, Obstacle>,
}

impl<'a> Candidates<'a> {
    pub fn for_path(path: &RawPath, what_if: &'a WhatIf<'a>, restrictions: Restrictions<'a>) -> Self {
        let rbac = what_if.problem.rbac;
        let mut candidates =
            Self { what_if, rbac, cluster: rbac.cluster, restrictions, found: Vec::new(), obstacles: IndexMap::new() };
        // Under AlwaysAllow, no change to a role, a binding or a guard closes anything.
        if rbac.cluster.control_plane.settings.always_allow.value != Some(false) {
            let grant = Evidence::of(rbac.cluster, Grant::AlwaysAllow, "every caller may do anything");
            candidates.record_obstacle(grant, &PinReason::Flag(AUTHORIZERS));
            return candidates;
        }
        for step in &path.steps {
            candidates.for_step(step);
        }
        candidates
    }

    fn is_allowed(&self, remediation: &Remediation) -> bool {
        self.restrictions.allow(remediation, self.what_if)
    }

    /// Adds the candidate, if each of its remediations exists and is allowed.
    fn add(&mut self, candidate: impl IntoIterator<Item = Option<Remediation>>) {
        let Some(candidate) = candidate.into_iter().collect::<Option<Candidate>>() else { return };
        if !candidate.is_empty()
            && candidate.iter().all(|remediation| self.is_allowed(remediation))
            && !self.found.contains(&candidate)
        {
            self.found.push(candidate);
        }
    }

    fn record_obstacle(&mut self, grant: Evidence, reason: &PinReason) {
        self.record(Some(Obstacle::new(grant, reason)));
    }

    fn record(&mut self, obstacle: Option<Obstacle>) {
        self.obstacles.extend(obstacle.map(|obstacle| (obstacle.grant.text.clone(), obstacle)));
    }

    /// Adds the remediation as a candidate, or records the pin that forbids it.
    fn add_or_record_obstacle(&mut self, remediation: Option<Remediation>, fact: impl FnOnce() -> String) {
        if let Some(reason) =
            remediation.as_ref().and_then(|remediation| self.restrictions.pins.forbid(self.rbac, remediation))
        {
            self.record_obstacle(Evidence::note(fact()), reason);
        } else if let (Some(usage), Some(remediation)) = (self.restrictions.usage, &remediation) {
            self.record(usage.forbid(remediation));
        }
        self.add([remediation]);
    }

    fn for_step(&mut self, step: &RawStep) {
        let cluster = self.cluster;
        let targets = step.targets;
        let reliance = step.variant.relies_on();
        for used in &step.uses {
            if let Some(actor) = used.actor {
                self.for_permission(actor, &with_other_writes(step, &used.permission));
            }
        }
        let actor = match &step.actor {
            Name::Identity(principal) => cluster.identity(principal),
            _ => None,
        };
        match (reliance, actor, targets.workload) {
            (Reliance::UnlimitedGrant, Some(actor), _) => {
                let unlimited =
                    self.what_if.grants.held(actor).filter(|held| held.namespace.is_none() && is_unlimited(held.rule));
                let grants: Vec<Grant> = unlimited.map(|held| held.grant).collect();
                self.for_grants(actor, &grants, None);
            }
            (Reliance::BindingWrites, Some(actor), _) => {
                let name = targets.object.map(|binding| cluster.objects[binding].key.name.as_str());
                self.for_permission(actor, &cuts::writes_bindings(targets.namespace, name));
            }
            (Reliance::PodPrivileges, _, Some(workload)) => self.for_escape(step, workload),
            (Reliance::Token(source), ..) => self.for_token(step, source),
            _ => {}
        }
        if let Some(secret) = targets.secret {
            self.add_or_record_obstacle(delete_secret(cluster, secret), || {
                format!("{} holds a token", cluster.secret_title(secret))
            });
        }
        if reliance == Reliance::BaselineViolation
            && let Some(namespace) = targets.namespace
        {
            let name = &cluster.namespaces[namespace].name;
            self.add_or_record_obstacle(self.pod_security(namespace), || format!("{name} enforces no Pod Security"));
        }
    }

    fn for_permission(&mut self, actor: IdentityId, permission: &Permission) {
        let cluster = self.cluster;
        let access = permission.access;
        let grants: Vec<Grant> = self.what_if.grants.of(actor, permission).collect();
        self.for_grants(actor, &grants, Some(permission));
        let restricted = NodePolicy { restriction: true, ..self.rbac.nodes };
        if grants.contains(&Grant::NodeAuthorizer) && !self.rbac.nodes.restriction && restricted.confines(access) {
            let claim = format!("without NodeRestriction, every kubelet may {}", permission.title(cluster));
            self.record_obstacle(Evidence::note(claim), &PinReason::Flag(NODE_RESTRICTION));
        }
        if own_node::confines(access) && own_node::is_applicable(cluster, actor) {
            self.add([Some(Remediation::OwnNode(cluster.identities[actor].principal.clone()))]);
        }
    }

    /// Every grant must go. Without a `permission` they are grants of everything.
    fn for_grants(&mut self, actor: IdentityId, grants: &[Grant], permission: Option<&Permission>) {
        let mut alternatives = Vec::new();
        for &grant in grants {
            match grant_removal::ways(self.what_if, self.restrictions, actor, grant, permission) {
                Ok(ways) => alternatives.push(ways),
                Err(obstacle) => return self.record(obstacle.map(|obstacle| *obstacle)),
            }
        }
        // One candidate prefers editing the roles, and the other prefers editing the bindings.
        self.add(alternatives.iter().map(|ways| ways.in_role.clone().or_else(|| ways.in_binding.clone())));
        self.add(alternatives.into_iter().map(|ways| ways.in_binding.or(ways.in_role)));
    }

    fn for_token(&mut self, step: &RawStep, source: TokenSource) {
        let cluster = self.cluster;
        let Fact::Credential(account) = step.gives else { return };
        let on_node =
            step.targets.node.iter().flat_map(|&node| &cluster.nodes[node].pods).map(|&pod| &cluster.pods[pod]);
        let workloads: BTreeSet<WorkloadId> = match step.targets.workload {
            Some(workload) if source != TokenSource::PodOnNode => [workload].into(),
            _ => on_node.filter(|pod| pod.account == Some(account)).map(|pod| pod.workload).collect(),
        };
        // A kubelet that may ask for any audience gets the token of a pod that mounts none.
        let is_any_audience =
            cluster.control_plane.feature(Feature::ServiceAccountNodeAudienceRestriction) == Some(false);
        if source == TokenSource::HeldPod || !is_any_audience {
            self.add(workloads.iter().map(|&workload| unmount_token(cluster, workload)));
        }
        if source != TokenSource::HeldPod
            && let Some(node) = step.targets.node
        {
            let relocations: Vec<_> = workloads.iter().map(|&workload| self.dedicate_nodes(workload, node)).collect();
            self.add(relocations);
        }
    }

    fn for_escape(&mut self, step: &RawStep, id: WorkloadId) {
        let cluster = self.cluster;
        let workload = &cluster.workloads[id];
        let Some(pod) = step.targets.pod.map(|pod| &cluster.pods[pod]).filter(|pod| !pod.is_mirror()) else { return };
        let edit = |edit| Some(Remediation::Template(lookup::editable_template(cluster, id)?, edit));
        let on_control_plane = pod.node.or(step.targets.node).is_some_and(|node| cluster.nodes[node].control_plane);
        if on_control_plane && workload.spec.node_name.is_empty() {
            let placement = Placement::of(cluster, id, &[]);
            if cluster.nodes.rows().any(|node| !node.control_plane && placement.selects(node)) {
                self.add([edit(TemplateEdit::AvoidControlPlane)]);
            }
        }
        let is_host_process = escapes::of(cluster, pod).iter().any(|escape| escape.route == Route::HostProcess);
        let last_resort = if workload.is(Kind::Pod) {
            lookup::workload_key(cluster, id).map(Remediation::DeletePod)
        } else if is_host_process {
            None
        } else {
            edit(TemplateEdit::DropPrivileges)
        };
        self.add_or_record_obstacle(last_resort, || {
            format!("{} can break out onto its node", cluster.workload_title(id))
        });
    }

    /// Only where it would refuse no pod that is there today.
    fn pod_security(&self, id: NamespaceId) -> Option<Remediation> {
        let cluster = self.cluster;
        let namespace = &cluster.namespaces[id];
        let is_applicable = pod_security::follows_label(cluster, id)
            && namespace.labels.get(ENFORCE).is_none_or(|level| level == "privileged")
            && !self.restrictions.privileged.contains(&namespace.name.as_str())
            && self.what_if.problem.meets_baseline(id);
        is_applicable.then(|| Remediation::PodSecurity(lookup::namespace_key(cluster, id)))
    }

    /// Keeps the workload off the `compromised` node. It stays where it is if it can, and away from exposed workloads
    /// if it can.
    fn dedicate_nodes(&self, id: WorkloadId, compromised: NodeId) -> Option<Remediation> {
        let cluster = self.cluster;
        let workload = &cluster.workloads[id];
        // Without NodeRestriction, any kubelet could give its node the label.
        if !self.rbac.nodes.restriction || !workload.spec.node_name.is_empty() {
            return None;
        }
        let key = lookup::editable_template(cluster, id)?;
        let moved = |done: &Remediation| matches!(done, Remediation::Template(other, TemplateEdit::DedicateNodes(_)) if *other == key);
        if workload.pods.len() > MAX_DEDICATED || self.restrictions.already_applied.iter().any(moved) {
            return None;
        }
        let is_trusted = |&node: &NodeId| {
            let own = [cluster.node_name(node), cluster.identity_name(cluster.nodes[node].kubelet)];
            cluster.nodes[node].object.is_some()
                && !own.iter().any(|name| self.restrictions.named_footholds.contains(name))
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
            nodes.retain(is_trusted);
            let placement = Placement::of(cluster, id, &[]);
            let fits = |&node: &NodeId| {
                let node = &cluster.nodes[node];
                !node.control_plane && placement.selects(node) && placement.repelled_by(node).next().is_none()
            };
            let others = cluster.nodes.ids().filter(|node| !nodes.contains(node) && is_trusted(node) && fits(node));
            let others: Vec<NodeId> = others.filter(|node| !is_exposed(node)).take(count - nodes.len()).collect();
            nodes.extend(others);
        }
        let names = nodes.iter().map(|&node| cluster.nodes[node].name.clone()).collect();
        let helps = !nodes.is_empty() && !nodes.contains(&compromised) && nodes.iter().all(is_trusted);
        helps.then_some(Remediation::Template(key, TemplateEdit::DedicateNodes(names)))
    }
}

fn unmount_token(cluster: &Cluster, id: WorkloadId) -> Option<Remediation> {
    let workload = &cluster.workloads[id];
    let is_automatic = workload.mounts_token
        && workload.spec.token_volume_for(&cluster.control_plane.settings.audiences.value).is_none();
    if !is_automatic {
        return None;
    }
    Some(Remediation::Template(lookup::editable_template(cluster, id)?, TemplateEdit::UnmountToken))
}

fn delete_secret(cluster: &Cluster, id: SecretId) -> Option<Remediation> {
    let secret = &cluster.secrets[id];
    let object = cluster.find(Kind::Secret, &cluster.namespaces[secret.namespace].name, &secret.name)?;
    // Before 1.24 the token controller makes another for an account whose listed one is deleted.
    let is_recreated = match secret.credential? {
        SecretCredential::Token(account) => {
            let listed = cluster.identities[account].object.map(|account| cluster.objects[account].to_value());
            cluster.control_plane.version.is_some_and(|version| version < Version(24))
                && listed
                    .is_some_and(|account| account["secrets"].get(0).is_some_and(|first| first["name"] == secret.name))
        }
        _ => false,
    };
    (!is_recreated).then(|| Remediation::DeleteSecret(cluster.objects[object].key.clone()))
}
