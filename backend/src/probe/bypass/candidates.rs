//! Generates the next options to try, from the verdicts on the last.

use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::namespace_names::NamespaceNames;
use super::namespace_templates::NamespaceTemplates;
use super::solutions::{ExemptionSet, Solutions, is_valid};
use crate::admission::partial::Formula;
use crate::admission::policy::Exemption;
use crate::admission::request::free_field::Parent;
use crate::admission::request::node_targeting::NodeTargeting;
use crate::admission::request::skeleton::NAMESPACE_NAME;
use crate::attack::request_options::RequestOptions;
use crate::attack::step_context::StepContext;
use crate::probe::dry_run::DryRun;
use crate::probe::outcome::Attempt;
use crate::probe::request_shape::ContainerChange;
use crate::probe::unproved::{depends_on_the_account, is_the_account, reads_the_namespace};

/// How many of the exemptions that one policy's text suggests are tried, and how many ServiceAccounts.
const MAX_SUGGESTIONS: usize = 24;
const MAX_ACCOUNTS: usize = 8;
/// How many of the first exemption sets are also tried together with each change to the pod.
const MAX_COMBINED: usize = 2;

const LIMITS_AND_PROBES: [&str; 6] =
    ["resources", "drop", "livenessProbe", "readinessProbe", "readOnlyRootFilesystem", "imagePullPolicy"];
const SCHEDULING: [&str; 4] = ["nodeName", "nodeSelector", "affinity", "tolerations"];

/// The last pod with each change that the conditions name a field of. That is most often all that it takes.
pub fn likeliest(last: &Attempt) -> Option<RequestOptions> {
    if !last.shape.creates_a_pod || !last.has_unproved_failure() {
        return None;
    }
    Some(with_named_changes(last, last.outcome.options.clone()))
}

fn with_named_changes(last: &Attempt, mut options: RequestOptions) -> RequestOptions {
    options.with_limits_and_probes |= last.depends_on_any(&LIMITS_AND_PROBES);
    options.no_tolerations |= last.depends_on_any(&["tolerations"]);
    if options.node_targeting == NodeTargeting::NodeName && last.depends_on_any(&["nodeName"]) {
        options.node_targeting = NodeTargeting::Affinity;
    }
    options
}

pub struct Candidates<'c, 'a> {
    pub dry_run: &'c DryRun<'a>,
    pub solutions: &'c Solutions,
    pub namespace_names: &'c NamespaceNames,
    pub templates: &'c NamespaceTemplates,
    pub context: &'c StepContext<'c>,
    pub last: &'c Attempt,
    /// Whether a rule that is not followed fails for the last pod without its attack too.
    pub harmless_pod_fails: bool,
    /// The conditions of policies that admit the last request, but that denied it with an exemption for another.
    pub also_required: &'c [Formula],
    /// The exemption sets that did not help an earlier form of the attack. Only the first few are tried again.
    pub unhelpful: &'c FxHashSet<ExemptionSet>,
}

impl Candidates<'_, '_> {
    /// Changes that take nothing from the namespace's workloads.
    pub fn without_templates(&self) -> Vec<RequestOptions> {
        self.combined(self.pod_changes(&self.last.outcome.options))
    }

    pub fn with_templates(&self) -> Vec<RequestOptions> {
        let mut pods = Vec::new();
        for &workload in &self.templates.workloads {
            let copy = RequestOptions { template_from: Some(workload), ..self.last.outcome.options.clone() };
            pods.push(copy.clone());
            pods.push(with_named_changes(self.last, copy));
        }
        self.combined(pods)
    }

    /// Options under which the step first creates a ServiceAccount with a name that a policy exempts.
    pub fn with_new_account(&self) -> Vec<RequestOptions> {
        let verdicts = self.last.admission.verdicts.iter();
        let conditions: Vec<Formula> = verdicts.flat_map(|verdict| verdict.admits_if.iter().cloned()).collect();
        if self.context.targets.namespace.is_none() {
            return Vec::new();
        }
        let sets = self.solutions.of(Formula::all(conditions));
        let creates_one =
            |set: &&ExemptionSet| set.iter().any(|exemption| matches!(exemption, Exemption::NewAccount(_)));
        sets.iter().filter(creates_one).map(|set| self.last.outcome.options.with(self.usable(set))).collect()
    }

    /// A policy with one verdict for all its rules shows no progress until all are met, so some changes go together.
    fn combined(&self, pods: Vec<RequestOptions>) -> Vec<RequestOptions> {
        let sets = self.exemption_sets().into_iter().enumerate();
        let sets = sets.filter(|(index, set)| *index < MAX_COMBINED || !self.unhelpful.contains(set));
        let sets: Vec<ExemptionSet> = sets.map(|(_, set)| set).collect();
        let mut all: IndexSet<RequestOptions> = pods.iter().cloned().collect();
        all.extend(sets.iter().map(|set| self.last.outcome.options.with(set.clone())));
        for set in sets.iter().take(MAX_COMBINED) {
            all.extend(pods.iter().map(|pod| pod.with(set.clone())));
        }
        all.shift_remove(&self.last.outcome.options);
        all.into_iter().collect()
    }

    /// Limits and probes, no toleration, and other ways to name the node.
    fn pod_changes(&self, pod: &RequestOptions) -> Vec<RequestOptions> {
        if !self.last.shape.creates_a_pod || !self.last.has_unproved_failure() {
            return Vec::new();
        }
        let mut bases = vec![pod.clone()];
        if self.may_depend_on(&LIMITS_AND_PROBES) {
            bases.push(RequestOptions { with_limits_and_probes: true, ..pod.clone() });
        }
        let mut pods = bases[1..].to_vec();
        if self.may_depend_on(&SCHEDULING) {
            let ways = [
                (pod.node_targeting, true),
                (NodeTargeting::Affinity, false),
                (NodeTargeting::Selector, false),
                (NodeTargeting::Affinity, true),
                (NodeTargeting::Selector, true),
            ];
            for (node_targeting, no_tolerations) in ways {
                pods.extend(bases.iter().map(|base| RequestOptions { node_targeting, no_tolerations, ..base.clone() }));
            }
        }
        pods
    }

    /// Whether a condition is about one of the fields. One that is not followed may be, if it fails a harmless pod too.
    fn may_depend_on(&self, fields: &[&str]) -> bool {
        self.harmless_pod_fails || self.last.depends_on_any(fields)
    }

    fn exemption_sets(&self) -> IndexSet<ExemptionSet> {
        let conditions: Vec<Formula> = self.last.conditions().cloned().collect();
        let mut sets = self.solve(Formula::all(conditions.iter().chain(self.also_required).cloned()));
        if conditions.len() > 1 {
            let with_the_required = |own| Formula::all(self.also_required.iter().cloned().chain([own]));
            sets.extend(conditions.into_iter().flat_map(|own| self.solve(with_the_required(own))));
        }
        let singles = self.suggested().into_iter().chain(self.images_that_run());
        sets.extend(singles.map(|exemption| vec![exemption]));
        sets.iter().map(|set| self.usable(set)).filter(|set| !set.is_empty()).collect()
    }

    /// The solutions under each ServiceAccount that exists and that may pass.
    fn solve(&self, condition: Formula) -> Vec<ExemptionSet> {
        if !depends_on_the_account(&condition) {
            return self.solutions.of(condition).to_vec();
        }
        if let Some(created) = self.last.outcome.options.new_account() {
            return self.solutions.of(condition.assuming(is_the_account, created)).to_vec();
        }
        let names = self.templates.accounts.iter();
        let mut sets = Vec::new();
        for name in names.filter(|name| self.dry_run.unproved.passes_as(&condition, name)).take(MAX_ACCOUNTS) {
            let account = Exemption::Account(name.clone());
            sets.push(vec![account.clone()]);
            let others = self.solutions.of(condition.assuming(is_the_account, name));
            sets.extend(others.iter().map(|set| [&set[..], std::slice::from_ref(&account)].concat()));
        }
        sets
    }

    /// What the text of each undecided policy suggests, for the rules that partial evaluation does not follow.
    fn suggested(&self) -> Vec<Exemption> {
        let chain = &self.dry_run.chain;
        let mut suggested = Vec::new();
        let creates_a_namespace = self.last.shape.creates_a_namespace;
        if !creates_a_namespace && !self.last.has_unknown_part() {
            return suggested;
        }
        let mut denials: Vec<_> = self.last.admission.denials.iter().collect();
        denials.sort_by_key(|denial| denial.guard);
        for denial in denials.into_iter().filter(|denial| self.last.outcome.unknown.contains(&denial.guard)) {
            let Some(policy) = denial.guard.policy() else { continue };
            let own = chain.exemptions(policy, &denial.request);
            let can_be_set = |own: &&Exemption| {
                is_valid(own) && (creates_a_namespace || !matches!(own, Exemption::NamespaceLabels(_)))
            };
            suggested.extend(own.iter().filter(can_be_set).take(MAX_SUGGESTIONS).cloned());
            if creates_a_namespace && reads_the_namespace(chain.policies, policy) {
                let names = self.namespace_names.of(chain, policy);
                suggested
                    .extend(names.iter().map(|name| Exemption::Variable(NAMESPACE_NAME.name.into(), name.clone())));
            }
        }
        suggested
    }

    /// For a step that changes a pod's containers: images like those that run in the namespace.
    fn images_that_run(&self) -> Vec<Exemption> {
        let shape = self.last.shape;
        let (Some(change), false, true) =
            (shape.changes_containers, shape.creates_a_pod, self.last.has_unproved_failure())
        else {
            return Vec::new();
        };
        let cluster = self.context.cluster;
        let workloads = self.context.targets.workload.into_iter().chain(self.templates.workloads.iter().copied());
        let running = workloads.filter_map(|workload| cluster.workloads[workload].spec.containers.first());
        let images = running.take(2).flat_map(|container| match change {
            ContainerChange::AddsOne => vec![container.image.clone()],
            ContainerChange::SwapsAnImage => {
                let repository = repository_of(&container.image);
                vec![format!("{repository}:kubereach"), format!("{repository}@sha256:{:064}", 0)]
            }
        });
        images.map(Exemption::Image).collect()
    }

    /// Without the exemptions that mean nothing in these requests.
    fn usable(&self, set: &ExemptionSet) -> ExemptionSet {
        let shape = self.last.shape;
        let is_usable = |exemption: &&Exemption| match exemption {
            Exemption::WithoutLabel(_) => shape.can_relabel,
            Exemption::Account(_) | Exemption::NewAccount(_) => shape.creates_a_pod,
            Exemption::Field(field, _) => field.parent == Parent::Metadata || shape.creates_a_pod,
            Exemption::Image(_) | Exemption::ContainerName(_) => {
                shape.creates_a_pod || shape.changes_containers.is_some()
            }
            _ => true,
        };
        set.iter().filter(is_usable).cloned().collect()
    }
}

/// The image without its tag and digest.
fn repository_of(image: &str) -> &str {
    let tagged = image.split('@').next().unwrap_or(image);
    match tagged.rsplit_once(':') {
        Some((repository, tag)) if !tag.contains('/') => repository,
        _ => tagged,
    }
}
