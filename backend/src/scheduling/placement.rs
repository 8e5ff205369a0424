//! Where the scheduler would put a workload's next pod, and what must change for a node to qualify.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::scheduling::{HOSTNAME, NodeTerm, PodTerm, Taint, Toleration};
use crate::model::{Cluster, Kind, Labels, NamespaceId, Node, Operator, Requirement, Table, Workload, WorkloadId};

/// NodeRestriction lets no kubelet set a label with this prefix.
pub const PROTECTED_LABELS: &str = "node-restriction.kubernetes.io/";

/// A label value that no selector is likely to name.
const UNUSED_LABEL_VALUE: &str = "kubereach";

/// Labels to set, and labels to remove.
pub type Edits = BTreeMap<String, Option<String>>;

/// Node selectors, affinities and volumes, all reduced to terms on a node's labels. Capacity is left out, since a
/// kubelet reports whatever capacity it likes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Placement {
    /// A node must meet one of these.
    terms: Vec<NodeTerm>,
    pub tolerations: Vec<Toleration>,
    /// An affinity with too many terms is left out, so the pod may fit fewer nodes than this says.
    pub is_approximate: bool,
}

/// For each namespace, the workloads whose required anti-affinity applies to its pods.
pub fn repellers(cluster: &Cluster) -> Table<NamespaceId, Vec<WorkloadId>> {
    let mut repellers: Table<NamespaceId, Vec<_>> = cluster.namespaces.ids().map(|_| Vec::new()).collect();
    for &id in &cluster.repellers {
        let workload = &cluster.workloads[id];
        let terms = workload.spec.affinity.pod_anti_affinity.required.iter();
        let namespaces: BTreeSet<_> =
            terms.flat_map(|term| term_namespaces(cluster, term, workload.namespace)).collect();
        for namespace in namespaces {
            repellers[namespace].push(id);
        }
    }
    repellers
}

impl Placement {
    pub fn of(cluster: &Cluster, id: WorkloadId, repellers: &[WorkloadId]) -> Self {
        let workload = &cluster.workloads[id];
        let spec = &workload.spec;
        let selected =
            spec.node_selector.iter().map(|(key, value)| Requirement::new(key, Operator::In, [value.clone()]));
        let mut common = NodeTerm { match_expressions: selected.collect(), match_fields: Vec::new() };
        if !spec.node_name.is_empty() {
            common.match_fields.push(Requirement::new("metadata.name", Operator::In, [spec.node_name.clone()]));
        }
        // The DaemonSet controller makes its pod wherever the labels and taints allow, whatever other pods are there.
        if !workload.is(Kind::DaemonSet) {
            common.match_expressions.extend(inter_pod_requirements(cluster, id, repellers));
        }

        // A StatefulSet's claims are in its pods, and not in its template.
        let volumes = cluster.weakest_pod(id).map_or(&spec.volumes, |pod| &cluster.pods[pod].spec.volumes);
        let claims = volumes.iter().filter_map(|volume| volume.persistent_volume_claim.as_ref());
        let storage = claims.filter_map(|claim| cluster.namespaces[workload.namespace].claims.get(&claim.claim_name));
        let required =
            storage.filter_map(|storage| storage.affinity.as_ref()).chain(&spec.affinity.node_affinity.required);
        let mut terms = vec![common];
        let mut is_approximate = false;
        for selector in required {
            let options = || selector.node_selector_terms.iter().filter(|term| !term.is_empty());
            if terms.len() * options().count() > MAX_TERMS {
                is_approximate = true;
                continue;
            }
            terms = terms.iter().flat_map(|term| options().map(|option| conjunction(term, option))).collect();
        }
        Self { terms, is_approximate, tolerations: spec.tolerations.clone() }
    }

    /// What a step depends on that relies on the pod fitting a node.
    pub fn precondition(&self) -> Option<&'static str> {
        self.is_approximate.then_some(TOO_MANY_TERMS)
    }

    pub fn selects(&self, node: &Node) -> bool {
        self.terms.iter().any(|term| term.matches(&node.name, &node.labels))
    }

    /// The node's taints that keep the pod away.
    pub fn repelled_by<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Taint> {
        node.taints.iter().filter(|taint| taint.repels(&self.tolerations))
    }

    /// The fewest changes to labels that `may_edit` allows and that make the node meet a term.
    pub fn edits(&self, node: &str, labels: &Labels, may_edit: impl Fn(&str) -> bool) -> Option<Edits> {
        let for_term = |term: &NodeTerm| -> Option<Edits> {
            let mut edits = Edits::new();
            for unmet in term.match_expressions.iter().filter(|requirement| !requirement.matches(labels)) {
                if !may_edit(&unmet.key) {
                    return None;
                }
                edits.insert(unmet.key.clone(), value_for(term, &unmet.key)?);
            }
            Some(edits)
        };
        self.terms.iter().filter(|term| term.accepts_name(node)).filter_map(for_term).min_by_key(Edits::len)
    }

    /// A label without which no node qualifies.
    pub fn required_label(&self) -> Option<&str> {
        let demands =
            |term: &NodeTerm, key: &str| term.match_expressions.iter().any(|r| r.key == key && !r.accepts(None));
        let keys = self.terms.first()?.match_expressions.iter().map(|requirement| requirement.key.as_str());
        keys.into_iter().find(|key| self.terms.iter().all(|term| demands(term, key)))
    }
}

/// Affinities multiply, so a hostile manifest could have millions of combinations.
const MAX_TERMS: usize = 1024;
const TOO_MANY_TERMS: &str =
    "the pod must fit the node: its affinities have over 1,024 combinations of terms, which are not worked out";

fn conjunction(first: &NodeTerm, second: &NodeTerm) -> NodeTerm {
    NodeTerm {
        match_expressions: [&first.match_expressions[..], &second.match_expressions].concat(),
        match_fields: [&first.match_fields[..], &second.match_fields].concat(),
    }
}

/// A value of the label, or its absence, that meets all that the term asks of it.
fn value_for(term: &NodeTerm, key: &str) -> Option<Option<String>> {
    let requirements = || term.match_expressions.iter().filter(|requirement| requirement.key == key);
    let suggested = requirements().flat_map(|requirement| {
        let bound = requirement.values.first().and_then(|bound| bound.parse::<i64>().ok());
        match requirement.operator {
            Operator::In => requirement.values.clone(),
            Operator::Gt => bound.map(|bound| bound.saturating_add(1).to_string()).into_iter().collect(),
            Operator::Lt => bound.map(|bound| bound.saturating_sub(1).to_string()).into_iter().collect(),
            _ => Vec::new(),
        }
    });
    let mut candidates = suggested.map(Some).chain([None, Some(UNUSED_LABEL_VALUE.to_owned())]);
    candidates.find(|value| requirements().all(|requirement| requirement.accepts(value.as_deref())))
}

/// Pod affinity, anti-affinity in both directions, and spread, as requirements on a node's topology labels.
fn inter_pod_requirements(cluster: &Cluster, id: WorkloadId, repellers: &[WorkloadId]) -> Vec<Requirement> {
    let workload = &cluster.workloads[id];
    let affinity = &workload.spec.affinity;
    let matching = |term: &PodTerm| -> Vec<WorkloadId> {
        let namespaces = term_namespaces(cluster, term, workload.namespace).into_iter();
        let workloads = namespaces.flat_map(|namespace| &cluster.namespaces[namespace].workloads);
        workloads.copied().filter(|&other| selects(term, &cluster.workloads[other])).collect()
    };
    // A node that runs one of the workload's own pods has its token already.
    let avoid = |key: &str, mut others: Vec<WorkloadId>| {
        others.retain(|&other| other != id || key != HOSTNAME);
        let taken = topology_domains(cluster, key, &others);
        // The displaced pod leaves its own domain free.
        let only_the_displaced = others == [id] && workload.pods.len() == 1;
        (!taken.is_empty() && !only_the_displaced).then(|| Requirement::new(key, Operator::NotIn, taken))
    };

    let mut requirements = Vec::new();
    for term in &affinity.pod_affinity.required {
        let wanted = topology_domains(cluster, &term.topology_key, &matching(term));
        // With no such pod anywhere, the kubelet can supply one: a mirror pod may have any labels.
        let operator = if wanted.is_empty() { Operator::Exists } else { Operator::In };
        requirements.push(Requirement::new(&term.topology_key, operator, wanted));
    }
    requirements.extend(affinity.pod_anti_affinity.required.iter().filter_map(|t| avoid(&t.topology_key, matching(t))));
    for &other in repellers.iter().filter(|&&other| other != id) {
        let repeller = &cluster.workloads[other];
        let terms = repeller.spec.affinity.pod_anti_affinity.required.iter();
        let against = terms.filter(|t| {
            term_covers_namespace(cluster, t, repeller.namespace, workload.namespace) && selects(t, workload)
        });
        requirements.extend(against.filter_map(|term| avoid(&term.topology_key, vec![other])));
    }
    let spreads = workload.spec.topology_spread_constraints.iter();
    let hard = spreads.filter(|spread| spread.when_unsatisfiable == "DoNotSchedule");
    requirements.extend(hard.map(|spread| Requirement::new(&spread.topology_key, Operator::Exists, [])));
    requirements
}

fn term_namespaces(cluster: &Cluster, term: &PodTerm, own: NamespaceId) -> Vec<NamespaceId> {
    match term.namespace_selector {
        None if term.namespaces.is_empty() => vec![own],
        _ => cluster.namespaces.ids().filter(|&other| term_covers_namespace(cluster, term, own, other)).collect(),
    }
}

fn term_covers_namespace(cluster: &Cluster, term: &PodTerm, own: NamespaceId, other: NamespaceId) -> bool {
    let namespace = &cluster.namespaces[other];
    match &term.namespace_selector {
        None if term.namespaces.is_empty() => own == other,
        selector => {
            term.namespaces.contains(&namespace.name) || selector.as_ref().is_some_and(|s| s.matches(&namespace.labels))
        }
    }
}

fn selects(term: &PodTerm, workload: &Workload) -> bool {
    term.label_selector.as_ref().is_some_and(|selector| selector.matches(&workload.labels))
}

/// The values of the topology label on the nodes where the workloads run.
fn topology_domains(cluster: &Cluster, key: &str, workloads: &[WorkloadId]) -> BTreeSet<String> {
    let pods = workloads.iter().flat_map(|&workload| &cluster.workloads[workload].pods).map(|&pod| &cluster.pods[pod]);
    let nodes = pods.filter(|pod| !pod.is_finished()).filter_map(|pod| pod.node);
    nodes.filter_map(|node| cluster.nodes[node].labels.get(key).cloned()).collect()
}
