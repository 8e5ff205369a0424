//! Gatekeeper: constraints, the templates that they fill in, and mutators.

pub mod ignore_label;
mod installation;
mod location;
mod matcher;
mod mutators;
mod removals;
mod template;

use std::sync::Arc;

use serde_json::Value;

use crate::admission::cache::reads::Reads;
use crate::admission::exemption_hints;
use crate::admission::partial::{Formula, PartialRequest};
use crate::admission::policy::{
    Applies, Defect, DefectKind, Engine, Exemption, Part, Policy, PolicyMeta, Removal, RuleResult, RuleStatus,
};
use crate::admission::request::admission_request::{AdmissionRequest, Target, UserInfo};
use crate::authz::Rbac;
use crate::model::{Cluster, ObjectId};
use installation::{Installation, Process};
use matcher::Matcher;
use template::Template;

const CONSTRAINTS: &str = "constraints.gatekeeper.sh";
const WEBHOOK: &str = "validation.gatekeeper.sh";
/// Gatekeeper enforces at this point by writing a ValidatingAdmissionPolicy, which is a guard of its own.
const API_SERVER: &str = "vap.k8s.io";

struct Constraint {
    about: PolicyMeta,
    /// With the defaults of the template's schema.
    object: Value,
    matcher: Matcher,
    template: Option<Arc<Template>>,
    installation: Arc<Installation>,
}

pub fn load(cluster: &Cluster) -> Vec<Box<dyn Policy>> {
    let installation = Arc::new(Installation::new(cluster));
    let templates = template::all(cluster, &installation);
    let mut policies = mutators::load(cluster, &installation);
    for id in cluster.objects.ids().filter(|&id| &*cluster.objects[id].key.group == CONSTRAINTS) {
        let template = templates.get(&*cluster.objects[id].key.kind).cloned();
        policies.push(Box::new(Constraint::new(cluster, id, template, installation.clone())));
    }
    policies
}

/// Whether the constraint denies at the enforcement point.
fn denies_at(spec: &Value, point: &str) -> bool {
    let list = |value: &'_ Value| value.as_array().cloned().unwrap_or_default();
    let is_there =
        |scoped: &Value| list(&scoped["enforcementPoints"]).iter().any(|at| at["name"] == point || at["name"] == "*");
    match spec["enforcementAction"].as_str().unwrap_or_default() {
        "" | "deny" => true,
        "scoped" => {
            list(&spec["scopedEnforcementActions"]).iter().any(|scoped| scoped["action"] == "deny" && is_there(scoped))
        }
        _ => false,
    }
}

impl Constraint {
    fn new(cluster: &Cluster, id: ObjectId, template: Option<Arc<Template>>, installation: Arc<Installation>) -> Self {
        let (key, mut object) = (&cluster.objects[id].key, cluster.objects[id].to_value());
        template.iter().for_each(|template| template.fill_defaults(&mut object));
        let (spec, matcher) = (&object["spec"], Matcher::new(&object["spec"]["match"]));
        let enforced = denies_at(spec, WEBHOOK);
        let excluded = |namespace: &String| installation.excludes(Process::Webhook, namespace);
        let defects = [
            (!enforced && !denies_at(spec, API_SERVER))
                .then(|| (DefectKind::AuditOnly, format!("The constraint {} does not have the action deny", key.name))),
            (!matcher.namespaces.is_empty() && matcher.namespaces.iter().all(excluded)).then(|| {
                (
                    DefectKind::FilteredOut,
                    format!("Gatekeeper's Config excludes every namespace of the constraint {}", key.name),
                )
            }),
            (matcher.fault.as_deref().or(template.as_ref().and_then(|template| template.fault())))
                .map(|cause| (DefectKind::Unreadable, format!("In the constraint {}, {cause}", key.name))),
        ];
        let about = PolicyMeta {
            engine: Engine::Gatekeeper,
            object: id,
            name: key.name.clone(),
            enforced,
            mutates: false,
            logic: format!("{}\n{}", spec["parameters"], template.as_ref().map_or("", |template| &template.logic)),
            defects: defects.into_iter().flatten().map(|(kind, message)| Defect { kind, message }).collect(),
        };
        Self { about, object, matcher, template, installation }
    }
}

impl Policy for Constraint {
    fn about(&self) -> &PolicyMeta {
        &self.about
    }

    fn watches(&self, target: &Target) -> bool {
        self.matcher.takes_kind(&target.submitted)
    }

    fn applies(&self, _rbac: Rbac<'_>, review: &AdmissionRequest) -> Applies {
        let reason = self.installation.exemption(Process::Webhook, review).or_else(|| self.matcher.mismatch(review));
        reason.map_or(Applies::Rules(0), |reason| Applies::No(reason.to_owned()))
    }

    fn reads(&self, part: Part, reads: &mut Reads) {
        if part == Part::Matching {
            self.installation.reads(reads);
            self.matcher.reads(reads);
        } else {
            self.template.iter().for_each(|template| template.reads(reads, &self.object, &self.installation));
        }
    }

    fn caller_class(&self, _rbac: Rbac<'_>, caller: &UserInfo, _: Option<&str>) -> u64 {
        self.installation.is_own(caller).into()
    }

    fn validate(&self, rbac: Rbac<'_>, review: &AdmissionRequest) -> Vec<RuleResult> {
        let (ruling, message) = match (self.applies(rbac, review), &self.matcher.fault, &self.template) {
            (Applies::No(_), _, _) => return Vec::new(),
            (_, Some(cause), _) => (RuleStatus::Unknown, cause.clone()),
            (_, _, None) => (RuleStatus::Unknown, "its ConstraintTemplate is not in the snapshot".to_owned()),
            (_, _, Some(template)) => template.judge(rbac, review, &self.object),
        };
        vec![RuleResult { rule: None, enforced: self.about.enforced, ruling, message }]
    }

    fn admits_if(&self, rbac: Rbac<'_>, request: &PartialRequest<'_>) -> Formula {
        let is_skipped = self.installation.exempts_if(Process::Webhook, request).or(!self.matcher.matches_if(request));
        if !self.about.enforced || is_skipped == Formula::TRUE {
            return Formula::TRUE;
        }
        is_skipped.or(match (&self.matcher.fault, &self.template) {
            (Some(_), _) => Formula::unknown("a `match` that cannot be read"),
            (None, None) => Formula::unknown("a ConstraintTemplate that is not in the snapshot"),
            (None, Some(template)) => template.admits_if(rbac, request, &self.object),
        })
    }

    fn removals(&self, rbac: Rbac<'_>) -> Vec<Removal> {
        removals::of(self, rbac.cluster)
    }

    fn exemptions(&self, _rbac: Rbac<'_>, _review: &AdmissionRequest) -> Vec<Exemption> {
        [self.matcher.exemptions(), exemption_hints::exemptions(&self.about.logic)].concat()
    }
}
