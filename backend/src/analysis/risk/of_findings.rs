//! What each finding rests on: every grant that meets its check, where its evidence shows only the first.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::prerequisite::Prerequisite;
use super::reference::object_of;
use super::{of_crossings, role_grant, stable_id};
use crate::analysis::checks::{Check, Context, NODE_BREAKOUT, Test};
use crate::analysis::{Finding, Subject};
use crate::authz::{Access, Evidence, Grant, Rbac};
use crate::graph::Graph;
use crate::model::{BindingId, Cluster, IdentityId, Name, Rule};

/// By check and subject.
pub type FindingPrerequisites = FxHashMap<(&'static str, Subject), Vec<Arc<Prerequisite>>>;

pub fn all(context: Context<'_>, rbac: Rbac<'_>, graph: &Graph, findings: &[Finding]) -> FindingPrerequisites {
    let mut finder = Finder { context, own_grants: FxHashMap::default() };
    let direct = findings.iter().filter(|finding| finding.crossing.is_none());
    let direct = direct.map(|finding| ((finding.check.id, finding.subject), finder.of_finding(finding)));
    direct.chain(of_crossings::all(rbac, graph, findings)).collect()
}

struct Finder<'a> {
    context: Context<'a>,
    /// By check, by the subject that the bindings name, and by whether a kubelet holds them. A group's are shared by
    /// all its members, and a ServiceAccount's by all its nodes.
    own_grants: FxHashMap<(&'static str, IdentityId, bool), Vec<Arc<Prerequisite>>>,
}

impl Finder<'_> {
    fn of_finding(&mut self, finding: &Finding) -> Vec<Arc<Prerequisite>> {
        let cluster = self.context.cluster;
        if let Test::Graph(_) | Test::Objects(_) = finding.check.test {
            let evidence = finding.evidence(&self.context);
            // A workload's or an object's finding rests on its own settings, so that it has grown when it gets a further one.
            if finding.check.id == NODE_BREAKOUT.id || matches!(finding.check.test, Test::Objects(_)) {
                let workload = finding.subject.pod().map(|pod| &cluster.workloads[cluster.pods[pod].workload]);
                let kind = workload.map(|own| Prerequisite::WorkloadKind(stable_id::workload_kind(cluster, own)));
                let settings = evidence.into_iter().map(|evidence| Prerequisite::Condition(evidence.text));
                return kind.into_iter().chain(settings).map(Arc::new).collect();
            }
            return evidence.iter().filter_map(|evidence| grant_in(cluster, evidence)).collect();
        }
        let mut prerequisites: Vec<Arc<Prerequisite>> = Vec::new();
        for &(member, _) in &finding.members {
            if let Subject::Node(node) = finding.subject
                && !stable_id::is_always_on_node(cluster, member, node)
            {
                continue;
            }
            prerequisites.extend(self.of_member(finding.check, member));
        }
        // The members of a node's finding may have a grant through the same group.
        let mut seen = FxHashSet::default();
        prerequisites.retain(|prerequisite| seen.insert(Arc::as_ptr(prerequisite)));
        prerequisites
    }

    fn of_member(&mut self, check: &'static Check, member: IdentityId) -> Vec<Arc<Prerequisite>> {
        let context = &self.context;
        let cluster = context.cluster;
        match check.test {
            Test::Permissions(_) => {
                let is_kubelet = cluster.identities[member].principal.is_kubelet();
                let mut prerequisites = Vec::new();
                for subject in context.rbac.subjects(member) {
                    let own = self.own_grants.entry((check.id, subject, is_kubelet));
                    let own = own.or_insert_with(|| grants_meeting(check, context, subject, is_kubelet));
                    prerequisites.extend(own.iter().cloned());
                }
                prerequisites
            }
            Test::Binding(describe) => {
                let bindings = cluster.identities[member].bindings.iter().copied();
                let faulty = bindings.filter(|&binding| describe(cluster, binding, member).is_some());
                let whole_role = |binding: BindingId| {
                    let rules = context.rbac.rules(cluster.bindings[binding].role).map(|(_, rule)| rule.clone());
                    role_grant::describe(cluster, binding, member, rules.collect()).into()
                };
                faulty.map(whole_role).collect()
            }
            Test::Identity(describe) => {
                let prerequisite = |evidence: Evidence| {
                    grant_in(cluster, &evidence).unwrap_or_else(|| Arc::new(Prerequisite::Condition(evidence.text)))
                };
                describe(context, member).into_iter().map(prerequisite).collect()
            }
            Test::Graph(_) | Test::Objects(_) | Test::Boundary(_) => Vec::new(),
        }
    }
}

/// The bindings that name the subject itself, and give it a permission that the check asks for.
fn grants_meeting(
    check: &Check,
    context: &Context<'_>,
    subject: IdentityId,
    is_kubelet: bool,
) -> Vec<Arc<Prerequisite>> {
    let mut by_binding: BTreeMap<BindingId, Vec<(&Rule, Access)>> = BTreeMap::new();
    for held in context.rbac.own_rules_on(subject, &check.resources()) {
        let Grant::Rule { binding, .. } = held.grant else { continue };
        for access in check.accesses_met_by(context, held, is_kubelet) {
            by_binding.entry(binding).or_default().push((held.rule, access));
        }
    }
    let grant =
        |(binding, allowing)| role_grant::describe(context.cluster, binding, subject, role_grant::narrowed(allowing));
    by_binding.into_iter().map(grant).map(Into::into).collect()
}

fn grant_in(cluster: &Cluster, evidence: &Evidence) -> Option<Arc<Prerequisite>> {
    let Name::Identity(principal) = evidence.subject.as_ref()? else { return None };
    let subject = cluster.identity(principal)?;
    let object = object_of(cluster, evidence.binding.as_ref()?)?;
    let mut bindings = cluster.identities[subject].bindings.iter().copied();
    let binding = bindings.find(|&binding| cluster.bindings[binding].object == object)?;
    Some(role_grant::describe(cluster, binding, subject, vec![evidence.rule.clone()?]).into())
}
