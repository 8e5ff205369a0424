//! MutatingAdmissionPolicy. Its mutations are not evaluated.

use serde_json::Value;

use super::scope;
use super::scope::Scope;
use crate::admission::cache::reads::Reads;
use crate::admission::exemption_hints;
use crate::admission::lang::cel::Conditions;
use crate::admission::partial::{Formula, Partial, PartialRequest};
use crate::admission::policy::{Applies, Engine, Exemption, Mutation, Part, Policy, PolicyMeta, Removal, RuleResult};
use crate::admission::request::admission_request::{AdmissionRequest, Operation, Target};
use crate::authz::Rbac;
use crate::model::Cluster;

struct MutatingPolicy {
    meta: PolicyMeta,
    scope: Scope,
    conditions: Conditions,
    fields: Vec<String>,
}

pub fn load(cluster: &Cluster) -> Vec<Box<dyn Policy>> {
    let mut policies: Vec<Box<dyn Policy>> = Vec::new();
    for definition in scope::policies_with_bindings(cluster, "MutatingAdmissionPolicy") {
        let mutations = definition.spec["mutations"].as_array().into_iter().flatten();
        let expressions = mutations.flat_map(|each| ["applyConfiguration", "jsonPatch"].map(|form| &each[form]));
        let expressions: Vec<&str> = expressions.filter_map(|form| form["expression"].as_str()).collect();
        let mut fields = exemption_hints::written_fields(&expressions.join("\n"), false);
        fields.retain(|field| !["op", "path", "value", "from"].contains(&field.as_str()));
        for (binding, spec) in &definition.bindings {
            let meta = PolicyMeta {
                engine: Engine::ValidatingAdmissionPolicy,
                object: *binding,
                name: cluster.objects[definition.policy].key.name.clone(),
                enforced: false,
                mutates: true,
                logic: definition.spec["matchConditions"].to_string(),
                defects: Vec::new(),
            };
            let scope = Scope::new(&definition.spec, spec);
            let conditions = conditions_without_params(&definition.spec);
            policies.push(Box::new(MutatingPolicy { meta, scope, conditions, fields: fields.clone() }));
        }
    }
    policies
}

/// Its parameters are not loaded, so a match condition that reads them is taken to be met.
fn conditions_without_params(spec: &Value) -> Conditions {
    let reads_params = |condition: &Value| condition["expression"].as_str().is_some_and(|text| text.contains("params"));
    let conditions = spec["matchConditions"].as_array().into_iter().flatten();
    Conditions::new(&conditions.filter(|condition| !reads_params(condition)).cloned().collect())
}

impl Policy for MutatingPolicy {
    fn meta(&self) -> &PolicyMeta {
        &self.meta
    }

    fn watches(&self, target: &Target) -> bool {
        target.operation != Operation::Delete && self.scope.watches(target)
    }

    fn applies(&self, _rbac: Rbac<'_>, request: &AdmissionRequest) -> Applies {
        self.scope.applies(request)
    }

    fn reads(&self, part: Part, reads: &mut Reads) {
        match part {
            Part::Matching => self.scope.reads(reads),
            Part::Validation => {}
            Part::Mutation => self.conditions.reads(reads),
        }
    }

    fn validate(&self, _rbac: Rbac<'_>, _review: &AdmissionRequest) -> Vec<RuleResult> {
        Vec::new()
    }

    fn mutate(&self, rbac: Rbac<'_>, request: &AdmissionRequest) -> Vec<Mutation> {
        let matches = self.watches(&request.target)
            && self.scope.applies(request) == Applies::Rules(0)
            && !matches!(self.conditions.unmet(rbac, request), Ok(Some(_)));
        if !matches {
            return Vec::new();
        }
        vec![Mutation::Unknown { rule: self.meta.name.clone(), fields: self.fields.clone() }]
    }

    fn admits_if(&self, _rbac: Rbac<'_>, _request: &PartialRequest<'_>) -> Formula {
        Formula::TRUE
    }

    fn mutate_partial(&self, rbac: Rbac<'_>, request: &PartialRequest<'_>) -> Partial {
        if !self.watches(&request.example.target) {
            return request.object.clone();
        }
        let may_apply = self.scope.applies_if(request).and(!self.conditions.evaluate_partial(rbac, request).is_false);
        let mutated = Partial::unknown("a MutatingAdmissionPolicy, whose mutations are not evaluated");
        Partial::either(may_apply, mutated, request.object.clone())
    }

    fn removals(&self, _rbac: Rbac<'_>) -> Vec<Removal> {
        Vec::new()
    }

    fn exemptions(&self, _rbac: Rbac<'_>, _review: &AdmissionRequest) -> Vec<Exemption> {
        self.scope.exemptions()
    }
}
