//! A constraint: a template's code, with parameters and a `match`.

use std::sync::Arc;

use serde_json::Value;

use super::installation::{Installation, Process};
use super::matcher::Matcher;
use super::removals;
use super::template::Template;
use crate::admission::cache::reads::Reads;
use crate::admission::exemption_hints;
use crate::admission::partial::{Formula, PartialRequest};
use crate::admission::policy::{
    Applies, Defect, DefectKind, Engine, Exemption, Part, Policy, PolicyMeta, Removal, RuleResult, RuleStatus,
};
use crate::admission::request::admission_request::{AdmissionRequest, Target, UserInfo};
use crate::authz::Rbac;
use crate::model::{Cluster, ObjectId};

const WEBHOOK: &str = "validation.gatekeeper.sh";
/// Gatekeeper enforces at this point by writing a ValidatingAdmissionPolicy, which is evaluated by itself.
const API_SERVER: &str = "vap.k8s.io";

pub struct Constraint {
    meta: PolicyMeta,
    /// With the defaults of the template's schema.
    object: Value,
    matcher: Matcher,
    template: Option<Arc<Template>>,
    installation: Arc<Installation>,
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
    pub fn new(
        cluster: &Cluster,
        id: ObjectId,
        template: Option<Arc<Template>>,
        installation: Arc<Installation>,
    ) -> Self {
        let key = &cluster.objects[id].key;
        let mut object = cluster.objects[id].to_value();
        if let Some(template) = &template {
            template.fill_defaults(&mut object);
        }
        let spec = &object["spec"];
        let matcher = Matcher::new(&spec["match"]);
        let enforced = denies_at(spec, WEBHOOK);
        let mut defects = Vec::new();
        if !enforced && !denies_at(spec, API_SERVER) {
            let message = format!("The constraint {} does not have the action deny", key.name);
            defects.push(Defect { kind: DefectKind::AuditOnly, message });
        }
        let is_excluded = |namespace: &String| installation.excludes(Process::Webhook, namespace);
        if !matcher.namespaces.is_empty() && matcher.namespaces.iter().all(is_excluded) {
            let message = format!("Gatekeeper's Config excludes every namespace of the constraint {}", key.name);
            defects.push(Defect { kind: DefectKind::FilteredOut, message });
        }
        if let Some(cause) = matcher.error.as_deref().or(template.as_ref().and_then(|template| template.error())) {
            let message = format!("In the constraint {}, {cause}", key.name);
            defects.push(Defect { kind: DefectKind::Unreadable, message });
        }
        let meta = PolicyMeta {
            engine: Engine::Gatekeeper,
            object: id,
            name: key.name.clone(),
            enforced,
            mutates: false,
            logic: format!("{}\n{}", spec["parameters"], template.as_ref().map_or("", |template| &template.logic)),
            defects,
        };
        Self { meta, object, matcher, template, installation }
    }
}

impl Policy for Constraint {
    fn meta(&self) -> &PolicyMeta {
        &self.meta
    }

    fn watches(&self, target: &Target) -> bool {
        self.matcher.matches_kind(&target.submitted)
    }

    fn applies(&self, _rbac: Rbac<'_>, review: &AdmissionRequest) -> Applies {
        let reason = self.installation.exemption(Process::Webhook, review).or_else(|| self.matcher.mismatch(review));
        reason.map_or(Applies::Rules(0), |reason| Applies::No(reason.to_owned()))
    }

    fn reads(&self, part: Part, reads: &mut Reads) {
        if part == Part::Matching {
            self.installation.reads(reads);
            self.matcher.reads(reads);
        } else if let Some(template) = &self.template {
            template.reads(reads, &self.object, &self.installation);
        }
    }

    fn caller_class(&self, _rbac: Rbac<'_>, caller: &UserInfo, _: Option<&str>) -> u64 {
        self.installation.is_own_service_account(caller).into()
    }

    fn validate(&self, rbac: Rbac<'_>, review: &AdmissionRequest) -> Vec<RuleResult> {
        let (status, message) = match (self.applies(rbac, review), &self.matcher.error, &self.template) {
            (Applies::No(_), _, _) => return Vec::new(),
            (_, Some(cause), _) => (RuleStatus::Unknown, cause.clone()),
            (_, _, None) => (RuleStatus::Unknown, "its ConstraintTemplate is not in the snapshot".to_owned()),
            (_, _, Some(template)) => template.evaluate(rbac, review, &self.object),
        };
        vec![RuleResult { rule: None, enforced: self.meta.enforced, status, message }]
    }

    fn admits_if(&self, rbac: Rbac<'_>, request: &PartialRequest<'_>) -> Formula {
        let is_skipped = self.installation.exempts_if(Process::Webhook, request).or(!self.matcher.matches_if(request));
        if !self.meta.enforced || is_skipped == Formula::TRUE {
            return Formula::TRUE;
        }
        is_skipped.or(match (&self.matcher.error, &self.template) {
            (Some(_), _) => Formula::unknown("a `match` that cannot be read"),
            (None, None) => Formula::unknown("a ConstraintTemplate that is not in the snapshot"),
            (None, Some(template)) => template.admits_if(rbac, request, &self.object),
        })
    }

    fn removals(&self, rbac: Rbac<'_>) -> Vec<Removal> {
        let template = self.template.as_ref().map(|template| template.object);
        let mut removals = removals::deletions_and_edits(rbac.cluster, self.meta.object, template);
        removals.extend(removals::namespace_exclusion(&self.matcher, &self.installation));
        removals
    }

    fn exemptions(&self, _rbac: Rbac<'_>, _review: &AdmissionRequest) -> Vec<Exemption> {
        [self.matcher.exemptions(), exemption_hints::exemptions(&self.meta.logic)].concat()
    }
}
