//! One document of one OPA server, which a webhook asks for its decision.

use std::sync::Arc;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::server::Server;
use super::{patch_override, removals};
use crate::admission::cache::reads::{Flow, Keys, Reads};
use crate::admission::exemption_hints;
use crate::admission::lang::rego;
use crate::admission::lang::rego::{OnConflict, Program, Property, Question};
use crate::admission::partial::{Formula, Partial, PartialRequest};
use crate::admission::policy::{
    Applies, Defect, DefectKind, Engine, Exemption, Mutation, Part, Policy, PolicyMeta, Removal, RuleResult, RuleStatus,
};
use crate::admission::request::admission_request::{AdmissionRequest, Target};
use crate::admission::webhook::{Hook, Phase};
use crate::authz::Rbac;
use crate::model::Cluster;

/// Each `copy` operation of a patch can double the object.
const MAX_COPIES: usize = 8;

pub struct Entrypoint {
    meta: PolicyMeta,
    server: Arc<Server>,
    /// Its path under `data`.
    entry: Vec<String>,
    hooks: Vec<Arc<Hook>>,
    program: Result<Program, String>,
    /// Whether any `patch` rule that fires makes it allow the request.
    patch_overrides: bool,
    /// Whether its response to any request may have a patch.
    may_patch: bool,
}

impl Entrypoint {
    pub fn new(cluster: &Cluster, server: &Arc<Server>, entry: Vec<String>, hooks: Vec<Arc<Hook>>) -> Option<Self> {
        let object = server.defining(&entry).next().or(server.files.first())?.object;
        let program = server.compile(&entry, None);
        let patch_overrides = program.is_ok() && patch_override::is_possible(server, &entry);
        let may_patch = server.logic.contains("patch") && program.as_ref().is_ok_and(may_patch);
        let unreadable =
            program.as_ref().err().map(|cause| Defect { kind: DefectKind::Unreadable, message: cause.clone() });
        let overridden = if patch_overrides { patch_override::defect(cluster, server) } else { None };
        let meta = PolicyMeta {
            engine: Engine::Opa,
            object,
            name: cluster.objects[object].key.name.clone(),
            enforced: true,
            mutates: hooks.is_empty() || hooks.iter().any(|hook| hook.phase == Phase::Mutating),
            logic: server.logic.clone(),
            defects: server.defects.iter().cloned().chain(unreadable).chain(overridden).collect(),
        };
        Some(Self { meta, server: server.clone(), entry, hooks, program, patch_overrides, may_patch })
    }

    pub fn answer(&self, input: Value) -> Result<Value, String> {
        let answer = self.program.as_ref().map_err(String::clone)?.evaluate(input)?;
        answer.ok_or_else(|| format!("`data.{}` is undefined for the request", self.entry.join(".")))
    }

    fn response(&self, review: &AdmissionRequest) -> Result<Value, String> {
        let input =
            json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": rego::request(review)});
        Ok(self.answer(input)?.get_mut("response").map(Value::take).unwrap_or_default())
    }

    /// The condition under which a field of its `response` has the property.
    fn responds_if(
        &self,
        request: &PartialRequest<'_>,
        field: &str,
        property: Property,
        on_conflict: OnConflict,
    ) -> Formula {
        let Ok(program) = &self.program else { return Formula::unknown("Rego that cannot be run") };
        let input = partial_input(Partial::map(rego::partial_request(request)));
        program.evaluate_partial(&input, &Question { keys: &["response", field], property, on_conflict })
    }

    /// The condition under which a webhook asks for this document.
    fn is_asked_if(&self, request: &PartialRequest<'_>) -> Formula {
        if self.hooks.is_empty() {
            return Formula::TRUE;
        }
        let hooks = self.hooks.iter().filter(|hook| hook.covers(&request.example.target));
        Formula::any(hooks.map(|hook| hook.matching.matches_if(request)))
    }
}

fn partial_input(request: Partial) -> Partial {
    Partial::map([
        ("apiVersion".to_owned(), json!("admission.k8s.io/v1").into()),
        ("kind".to_owned(), json!("AdmissionReview").into()),
        ("request".to_owned(), request),
    ])
}

/// A `main` that can patch is often loaded without any rule that makes a patch.
fn may_patch(program: &Program) -> bool {
    let question =
        Question { keys: &["response", "patch"], property: Property::IsString, on_conflict: OnConflict::EitherAnswer };
    program.evaluate_partial(&partial_input(Partial::unknown("any request")), &question) != Formula::FALSE
}

impl Policy for Entrypoint {
    fn meta(&self) -> &PolicyMeta {
        &self.meta
    }

    fn watches(&self, _target: &Target) -> bool {
        true
    }

    /// The chain sends it the requests of every hook of OPA's, of which some may ask for another document.
    fn applies(&self, _rbac: Rbac<'_>, review: &AdmissionRequest) -> Applies {
        let sends = |hook: &Arc<Hook>| hook.covers(&review.target) && hook.matching.mismatch(review).is_none();
        if self.hooks.is_empty() || self.hooks.iter().any(sends) {
            Applies::Rules(0)
        } else {
            Applies::No(format!("no webhook asks for `data.{}` about the request", self.entry.join(".")))
        }
    }

    fn reads(&self, part: Part, reads: &mut Reads) {
        match (part, &self.program) {
            (Part::Matching, _) => self.hooks.iter().for_each(|hook| hook.matching.reads(reads)),
            // A mutating webhook can deny too, so the mutation part includes the verdict.
            (_, Ok(program)) => {
                let stored = reads.stored(|| (self.server.sources.clone(), Keys::of(&self.server.logic)));
                let data = stored.unwrap_or_else(Flow::computed);
                let answer = program.reads(reads, Flow::record([("request", Flow::request())]), data);
                let needs_patch = part == Part::Mutation && self.may_patch;
                // The message does not decide the verdict, but redaction must keep the stored values that go into it.
                if needs_patch || reads.tracks_stored() {
                    reads.whole(&answer);
                } else {
                    reads.path(&answer, &["response", "allowed"]);
                }
                if needs_patch {
                    // A patch may write anywhere, and say where by a position in a list.
                    reads.whole_at(&["object"]);
                }
            }
            (_, Err(_)) => {}
        }
    }

    fn validate(&self, _rbac: Rbac<'_>, review: &AdmissionRequest) -> Vec<RuleResult> {
        let (status, message) = match self.response(review) {
            Ok(response) if response["allowed"] == true => (RuleStatus::Pass, String::new()),
            Ok(response) if response["allowed"] == false => {
                let mut texts =
                    ["message", "reason"].into_iter().filter_map(|field| response["status"][field].as_str());
                (RuleStatus::Fail, texts.find(|text| !text.is_empty()).unwrap_or("it gives no reason").to_owned())
            }
            Ok(_) => (RuleStatus::Unknown, "its answer has no `response.allowed`".to_owned()),
            Err(cause) => (RuleStatus::Unknown, cause),
        };
        vec![RuleResult { rule: None, enforced: true, status, message }]
    }

    /// Whatever keeps it from answering is reported by [`Self::validate`].
    fn mutate(&self, _rbac: Rbac<'_>, review: &AdmissionRequest) -> Vec<Mutation> {
        if !self.may_patch {
            return Vec::new();
        }
        let response = self.response(review).unwrap_or_default();
        let (Some(encoded), Some(true)) = (response["patch"].as_str(), response["allowed"].as_bool()) else {
            return Vec::new();
        };
        let patch = BASE64_STANDARD
            .decode(encoded)
            .ok()
            .and_then(|json| serde_json::from_slice::<json_patch::Patch>(&json).ok());
        let copies = |patch: &json_patch::Patch| {
            patch.iter().filter(|step| matches!(step, json_patch::PatchOperation::Copy(_))).count()
        };
        let unreadable = || Mutation::Unknown { rule: "a patch that cannot be used".to_owned(), fields: Vec::new() };
        vec![patch.filter(|patch| copies(patch) <= MAX_COPIES).map_or_else(unreadable, Mutation::Patch)]
    }

    fn admits_if(&self, _rbac: Rbac<'_>, request: &PartialRequest<'_>) -> Formula {
        let is_asked = self.is_asked_if(request);
        if is_asked == Formula::FALSE {
            return Formula::TRUE;
        }
        // OPA answers a conflict with an HTTP error, after which a webhook that fails open admits the request.
        let fails_open = self.hooks.iter().any(|hook| hook.fails_open);
        let on_conflict = if fails_open { OnConflict::LacksProperty } else { OnConflict::EitherAnswer };
        !is_asked.and(self.responds_if(request, "allowed", Property::IsFalse, on_conflict))
    }

    fn mutate_partial(&self, _rbac: Rbac<'_>, request: &PartialRequest<'_>) -> Partial {
        let is_asked = self.is_asked_if(request);
        if !self.may_patch || is_asked == Formula::FALSE {
            return request.object.clone();
        }
        let is_patched = is_asked.and(self.responds_if(request, "patch", Property::IsString, OnConflict::EitherAnswer));
        Partial::either(is_patched, Partial::unknown("a patch from OPA"), request.object.clone())
    }

    fn removals(&self, rbac: Rbac<'_>) -> Vec<Removal> {
        let mut removals = removals::module_edits(rbac.cluster, &self.server, &self.entry);
        if self.patch_overrides {
            removals.extend(removals::added_patches(&self.server, &self.entry, self.meta.mutates));
        }
        removals
    }

    fn exemptions(&self, _rbac: Rbac<'_>, _review: &AdmissionRequest) -> Vec<Exemption> {
        exemption_hints::exemptions(&self.meta.logic)
    }
}
