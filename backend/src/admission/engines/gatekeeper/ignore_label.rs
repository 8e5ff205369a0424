//! Gatekeeper's second webhook, which keeps a namespace from taking the label that exempts it from the first.

use super::matcher::{any_matches, any_matches_namespace_if};
use crate::admission::cache::reads::Reads;
use crate::admission::partial::{Formula, PartialRequest};
use crate::admission::policy::{Applies, Engine, Part, Policy, PolicyMeta, Removal, RuleResult, RuleStatus};
use crate::admission::request::admission_request::{AdmissionRequest, Target};
use crate::admission::webhook::Hook;
use crate::authz::Rbac;
use crate::model::Cluster;

const LABEL: &str = "admission.gatekeeper.sh/ignore";

pub struct IgnoreLabel {
    meta: PolicyMeta,
    /// The namespaces that may have the label.
    exempt: Vec<String>,
}

impl IgnoreLabel {
    pub fn serves(hook: &Hook) -> bool {
        hook.engine == Engine::Gatekeeper && (hook.path.ends_with("/admitlabel") || hook.name.contains("ignore-label"))
    }

    pub fn new(cluster: &Cluster, hook: &Hook) -> Self {
        let containers = hook.servers.iter().flat_map(|&server| &cluster.workloads[server].spec.containers);
        let exempt = containers.flat_map(|container| &container.args).filter_map(|argument| {
            match argument.trim_start_matches('-').split_once('=')? {
                ("exempt-namespace", name) => Some(name.to_owned()),
                ("exempt-namespace-prefix", prefix) => Some(format!("{prefix}*")),
                ("exempt-namespace-suffix", suffix) => Some(format!("*{suffix}")),
                _ => None,
            }
        });
        let meta = PolicyMeta::new(Engine::Gatekeeper, hook.configuration, hook.name.clone());
        Self { meta, exempt: exempt.collect() }
    }
}

impl Policy for IgnoreLabel {
    fn meta(&self) -> &PolicyMeta {
        &self.meta
    }

    fn watches(&self, target: &Target) -> bool {
        target.is_namespace()
    }

    fn applies(&self, _: Rbac<'_>, review: &AdmissionRequest) -> Applies {
        if any_matches(&self.exempt, &review.name) {
            Applies::No("a flag of Gatekeeper's lets this namespace be exempt".to_owned())
        } else {
            Applies::Rules(0)
        }
    }

    fn reads(&self, _: Part, reads: &mut Reads) {
        let exempt = self.exempt.clone();
        reads.test_at(&["name"], move |name| any_matches(&exempt, name));
        reads.at(&["object", "metadata", "labels", LABEL]);
    }

    fn validate(&self, _: Rbac<'_>, review: &AdmissionRequest) -> Vec<RuleResult> {
        let (status, message) = match review.object["metadata"]["labels"].get(LABEL) {
            Some(_) => (RuleStatus::Fail, format!("only an exempt namespace may have the label `{LABEL}`")),
            None => (RuleStatus::Pass, String::new()),
        };
        vec![RuleResult { rule: None, enforced: true, status, message }]
    }

    fn admits_if(&self, _: Rbac<'_>, request: &PartialRequest<'_>) -> Formula {
        let has_label = request.object.at(&["metadata", "labels", LABEL]).is_present();
        any_matches_namespace_if(&self.exempt, request).or(!has_label)
    }

    fn removals(&self, _: Rbac<'_>) -> Vec<Removal> {
        Vec::new()
    }
}
