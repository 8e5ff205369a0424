//! The objects that a risk rests on.

use std::sync::Arc;

use super::reference::object_of;
use super::{Prerequisite, Source};
use crate::analysis::checks::{Context, RETRIEVE_TOKEN_SECRETS};
use crate::analysis::{Analysis, Subject};
use crate::authz::{Evidence, Grant, Reference};
use crate::model::{Cluster, IdentityId, Kind, Name, NamespaceId, NodeId, ObjectId, SecretId, WorkloadId};

/// How many token Secrets are recorded for a finding about reading them.
const MAX_TOKEN_SECRETS: usize = 8;

#[derive(Default)]
pub struct Dependencies {
    /// The evidence that names a binding.
    pub grants: Vec<Evidence>,
    /// They stand for their pods.
    pub workloads: Vec<WorkloadId>,
    pub objects: Vec<ObjectId>,
    /// What judges a step of the path, whether it refuses it or not.
    pub guards: Vec<ObjectId>,
    /// The Service or Ingress that exposes the subject. It decides a path's standing, and not its status.
    pub entry: Option<ObjectId>,
    /// The roles and accounts that a finding's bindings name in vain, by kind, namespace and name.
    pub missing: Vec<(Kind, String, String)>,
}

impl Dependencies {
    /// What the permissions and the steps rest on. The footholds of a class have this in common.
    pub fn of_route(analysis: &Analysis, context: &Context<'_>, source: Source<'_>) -> Self {
        let (cluster, mut dependencies) = (&analysis.cluster, Self::default());
        match source {
            Source::Finding(finding) => {
                let evidence = match finding.is_combined() {
                    true => finding.members.iter().flat_map(|&(id, _)| finding.check.evidence(context, id)).collect(),
                    false => finding.evidence(context),
                };
                evidence.into_iter().for_each(|evidence| dependencies.add_evidence(cluster, evidence));
                finding.members.iter().for_each(|&(member, _)| dependencies.add_missing(cluster, member));
                if finding.check.id == RETRIEVE_TOKEN_SECRETS.id {
                    dependencies.add_tokens(cluster);
                }
            }
            Source::Path(row) => {
                let raw_path = analysis.exposure().path_of(row);
                let path = raw_path.render(analysis.renderer(), Vec::new(), Name::ClusterAdmin);
                for (step, targets) in path.steps.into_iter().zip(raw_path.moves.iter().map(|step| step.targets)) {
                    step.evidence.into_iter().for_each(|evidence| dependencies.add_evidence(cluster, evidence));
                    let guards = step.guards.iter().filter_map(|guard| guard.object.as_ref());
                    dependencies.guards.extend(guards.filter_map(|guard| object_of(cluster, guard)));
                    targets.workload.into_iter().for_each(|workload| dependencies.add_workload(cluster, workload));
                    targets.identity.into_iter().for_each(|identity| dependencies.add_identity(cluster, identity));
                    targets.namespace.into_iter().for_each(|namespace| dependencies.add_namespace(cluster, namespace));
                    dependencies
                        .objects
                        .extend(targets.object.into_iter().chain(targets.role.and_then(|id| cluster.roles[id].object)));
                    dependencies.objects.extend(targets.secret.and_then(|secret| secret_object(cluster, secret)));
                }
            }
        }
        dependencies
    }

    /// The subject's own objects. For a node or its kubelet, that includes the workloads whose tokens put it at risk.
    pub fn of_subject(analysis: &Analysis, source: Source<'_>) -> Self {
        let (cluster, mut dependencies) = (&analysis.cluster, Self::default());
        match source.subject() {
            Subject::Identity(identity) => match cluster.node_of(identity) {
                Some(node) => dependencies.add_node(analysis, source, node),
                None => dependencies.add_identity(cluster, identity),
            },
            Subject::Pod(pod) => {
                let workload = cluster.pods[pod].workload;
                dependencies.add_workload(cluster, workload);
                dependencies.entry = cluster.workloads[workload].exposed_by;
            }
            Subject::Node(node) => dependencies.add_node(analysis, source, node),
            Subject::Guard(object, _) => dependencies.objects.push(object),
        }
        dependencies
    }

    /// The objects behind some grants of a risk: each binding, its role and its namespace, and for a node the
    /// workloads that bring the grant to it.
    pub fn of_prerequisites(analysis: &Analysis, source: Source<'_>, prerequisites: &[Arc<Prerequisite>]) -> Self {
        let cluster = &analysis.cluster;
        let mut dependencies = Self::default();
        let node = match source.subject() {
            Subject::Node(node) => Some(node),
            Subject::Identity(identity) => cluster.node_of(identity),
            Subject::Pod(_) | Subject::Guard(..) => None,
        };
        for (id, subject) in prerequisites.iter().filter_map(|prerequisite| prerequisite.grant()?.ids) {
            let binding = &cluster.bindings[id];
            for (rule, _) in analysis.rbac().rules(binding.role) {
                dependencies.grants.push(Evidence::of(cluster, Grant::Rule { binding: id, subject, rule }, ""));
            }
            if let Some(namespace) = binding.namespace {
                dependencies.add_namespace(cluster, namespace);
            }
            let pods = node.iter().flat_map(|&node| &cluster.nodes[node].pods).map(|&pod| &cluster.pods[pod]);
            for pod in pods.filter(|pod| pod.token() == Some(subject)) {
                dependencies.add_workload(cluster, pod.workload);
            }
        }
        dependencies
    }

    fn add_node(&mut self, analysis: &Analysis, source: Source<'_>, node: NodeId) {
        let cluster = &analysis.cluster;
        let token_workloads = match source {
            Source::Path(_) => analysis.exposure().dangerous_pods(cluster, node),
            Source::Finding(finding) => {
                let counts = |token| finding.members.iter().any(|&(member, _)| member == token);
                let pods = cluster.nodes[node].pods.iter().copied();
                pods.filter(|&pod| cluster.pods[pod].token().is_some_and(counts)).collect()
            }
        };
        token_workloads.into_iter().for_each(|pod| self.add_workload(cluster, cluster.pods[pod].workload));
        self.objects.extend(cluster.nodes[node].object);
    }

    fn add_evidence(&mut self, cluster: &Cluster, evidence: Evidence) {
        let pod = |reference: &Reference| {
            cluster.pod(cluster.namespace(&reference.namespace).filter(|_| reference.kind == "Pod")?, &reference.name)
        };
        match &evidence.object {
            Some(reference) => match pod(reference) {
                Some(pod) => self.add_workload(cluster, cluster.pods[pod].workload),
                None => self.objects.extend(object_of(cluster, reference)),
            },
            None if evidence.binding.is_some() => self.grants.push(evidence),
            None => {}
        }
    }

    fn add_missing(&mut self, cluster: &Cluster, identity: IdentityId) {
        let (identity, name) = (&cluster.identities[identity], |id: NamespaceId| cluster.namespaces[id].name.clone());
        let bindings = identity.bindings.iter().map(|&binding| &cluster.bindings[binding]);
        for binding in bindings.filter(|binding| self.objects.contains(&binding.object)) {
            let role = &cluster.roles[binding.role];
            if role.is_absent() {
                self.missing.push((role.kind(), role.namespace.map(name).unwrap_or_default(), role.name.clone()));
            }
            if let Some(namespace) = identity.namespace.filter(|_| !identity.exists) {
                self.missing.push((Kind::ServiceAccount, name(namespace), identity.principal.short_name().to_owned()));
            }
        }
    }

    fn add_tokens(&mut self, cluster: &Cluster) {
        let scopes = self.grants.iter().filter_map(|grant| grant.binding.as_ref());
        let secrets = scopes.flat_map(|binding| -> Box<dyn Iterator<Item = SecretId>> {
            match cluster.namespace(&binding.namespace) {
                Some(namespace) => Box::new(cluster.namespaces[namespace].secrets.iter().copied()),
                None => Box::new(cluster.secrets.ids()),
            }
        });
        let tokens = secrets.filter(|&secret| cluster.secrets[secret].credential.is_some()).take(MAX_TOKEN_SECRETS);
        self.objects.extend(tokens.filter_map(|secret| secret_object(cluster, secret)));
    }

    fn add_workload(&mut self, cluster: &Cluster, workload: WorkloadId) {
        if !self.workloads.contains(&workload) {
            self.workloads.push(workload);
            self.add_identity(cluster, cluster.workloads[workload].account);
        }
    }

    fn add_identity(&mut self, cluster: &Cluster, identity: IdentityId) {
        self.objects.extend(cluster.identities[identity].object);
    }

    fn add_namespace(&mut self, cluster: &Cluster, namespace: NamespaceId) {
        self.objects.extend(cluster.find(Kind::Namespace, "", &cluster.namespaces[namespace].name));
    }
}

fn secret_object(cluster: &Cluster, secret: SecretId) -> Option<ObjectId> {
    let secret = &cluster.secrets[secret];
    cluster.find(Kind::Secret, &cluster.namespaces[secret.namespace].name, &secret.name)
}
