//! OPA, with the modules and data that kube-mgmt loads into it.

mod removals;
mod server;

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::admission::cache::reads::{Flow, Keys, Reads};
use crate::admission::chain::webhook;
use crate::admission::chain::webhook::{Hook, Phase};
use crate::admission::exemption_hints;
use crate::admission::lang::rego;
use crate::admission::lang::rego::{Module, OnConflict, Program, Property, Question};
use crate::admission::partial::{Formula, Partial, PartialRequest};
use crate::admission::policy::{
    Applies, Defect, DefectKind, Engine, Exemption, Mutation, Part, Policy, PolicyMeta, Removal, RuleResult, RuleStatus,
};
use crate::admission::request::admission_request::{AdmissionRequest, Target};
use crate::authz::Rbac;
use crate::model::{Cluster, Kind, Labels, Selector};
use crate::redact;
use crate::redact::{Lookup, Selection};
use server::Server;

/// One document of one server, which webhooks ask for.
struct Decision {
    about: PolicyMeta,
    server: Arc<Server>,
    /// Its path under `data`.
    entry: Vec<String>,
    hooks: Vec<Arc<Hook>>,
    program: Result<Program, String>,
    /// Whether any `patch` rule that fires makes it allow the request.
    patch_overrides: bool,
}

pub fn load(cluster: &Cluster) -> Vec<Box<dyn Policy>> {
    decisions(cluster).into_iter().map(|decision| Box::new(decision) as Box<dyn Policy>).collect()
}

/// The ConfigMaps that each kube-mgmt loads, whose labels its flags may change.
pub fn config_maps(cluster: &Cluster) -> Vec<Lookup> {
    let lookup = |label| {
        let config_maps = Selection::new(|key| key.typed_kind() == Some(Kind::ConfigMap));
        let objects = config_maps.labelled(Selector::of(Labels::from([label])));
        Lookup { objects, fields: Arc::new(redact::opa_fields()) }
    };
    server::all(cluster, false).iter().flat_map(Server::labels).map(lookup).collect()
}

/// What the snapshot's OPA answers to a whole AdmissionReview, if it has just one answer. The error is why that is
/// unknown.
pub fn respond(cluster: &Cluster, review: &Value) -> Option<Result<Value, String>> {
    let [decision] = decisions(cluster).try_into().ok()?;
    Some(Decision::answer(&decision, review.clone()))
}

fn decisions(cluster: &Cluster) -> Vec<Decision> {
    let hooks = webhook::all(cluster).into_iter().filter(|hook| hook.engine == Engine::Opa);
    let hooks: Vec<Arc<Hook>> = hooks.map(Arc::new).collect();
    let is_running = hooks.iter().any(|hook| !hook.servers.is_empty());
    let mut decisions = Vec::new();
    for server in server::all(cluster, is_running).into_iter().map(Arc::new) {
        let mut entries: BTreeMap<Vec<String>, Vec<Arc<Hook>>> = BTreeMap::new();
        for hook in hooks.iter().filter(|hook| server.answers(hook)) {
            entries.entry(server.entry(&hook.path)).or_default().push(hook.clone());
        }
        // Where other servers have hooks and this one has none, it serves something other than admission.
        if hooks.is_empty() {
            entries.insert(server.entry("/"), Vec::new());
        }
        decisions
            .extend(entries.into_iter().filter_map(|(entry, hooks)| Decision::new(cluster, &server, entry, hooks)));
    }
    decisions
}

impl Decision {
    fn new(cluster: &Cluster, server: &Arc<Server>, entry: Vec<String>, hooks: Vec<Arc<Hook>>) -> Option<Self> {
        let object = server.defining(&entry).next().or(server.files.first())?.object;
        let program = server.compile(&entry, None);
        let patch_overrides = program.is_ok() && patch_overrides(server, &entry);
        let unreadable =
            program.as_ref().err().map(|cause| Defect { kind: DefectKind::Unreadable, message: cause.clone() });
        let overridden = patch_overrides.then(|| overriding_patch(cluster, server)).flatten();
        let about = PolicyMeta {
            engine: Engine::Opa,
            object,
            name: cluster.objects[object].key.name.clone(),
            enforced: true,
            mutates: hooks.is_empty() || hooks.iter().any(|hook| hook.phase == Phase::Mutating),
            logic: server.logic.clone(),
            defects: server.defects.iter().cloned().chain(unreadable).chain(overridden).collect(),
        };
        Some(Self { about, server: server.clone(), entry, hooks, program, patch_overrides })
    }

    fn patches(&self) -> bool {
        self.about.logic.contains("patch")
    }

    fn answer(&self, input: Value) -> Result<Value, String> {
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
        let input = Partial::map([
            ("apiVersion".to_owned(), json!("admission.k8s.io/v1").into()),
            ("kind".to_owned(), json!("AdmissionReview").into()),
            ("request".to_owned(), Partial::map(rego::partial_request(request))),
        ]);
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

/// Asks the modules themselves, with one more denial and one more patch.
fn patch_overrides(server: &Server, entry: &[String]) -> bool {
    let respond = |rules: &str| {
        let module = Module::parse(&format!("package {}\n{rules}", server.defining(entry).next()?.package()?)).ok()?;
        let input = json!({"kind": "AdmissionReview", "request": {"uid": "", "object": {}}});
        server.compile(entry, Some(&module)).ok()?.evaluate(input).ok()??.get("response").cloned()
    };
    let denial = r#"deny["denied"] { true }"#;
    let has = |name| server.modules().any(|module| module.rules(name).next().is_some());
    // A patch of its own may fire for any request, and so override the first denial too.
    has("deny")
        && has("patch")
        && respond(denial).is_some_and(|response| response["allowed"] == false || response["patch"].is_string())
        && respond(&format!("{denial}\n{}", removals::PATCH_RULE)).is_some_and(|response| response["allowed"] == true)
}

/// A `main` often comes with a `deny` and a `patch` that never fire, so that those names exist. The OPA library's does.
fn is_real(rule: &&str) -> bool {
    let text: String = rule.split_whitespace().collect();
    !["{false}", "iffalse", "NotBeARealKind", "KubernetesAdmissionRequest"].iter().any(|mark| text.contains(mark))
}

/// The defect, if there is a denial to override and a patch that does not wait for there to be none.
fn overriding_patch(cluster: &Cluster, server: &Server) -> Option<Defect> {
    let is_unguarded = |rule: &str| !rule.contains("isValidRequest") && !rule.contains("deny");
    server.modules().find_map(|module| module.rules("deny").find(is_real))?;
    let patches = |module: &Module| module.rules("patch").filter(is_real).any(is_unguarded);
    let file = server.files.iter().find(|file| file.module.as_ref().is_ok_and(patches))?;
    let message = format!(
        "A request that a `patch` rule of the {} changes is allowed, whatever `deny` says of it",
        cluster.objects[file.object].key
    );
    Some(Defect { kind: DefectKind::PatchOverridesDenial, message })
}

impl Policy for Decision {
    fn about(&self) -> &PolicyMeta {
        &self.about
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
            // A patch may write anywhere, and say where by a place in a list.
            (Part::Mutation, _) if self.patches() => reads.everything(),
            (_, Ok(program)) => {
                let stored = reads.stored(|| (self.server.sources.clone(), Keys::of(&self.server.logic)));
                let data = stored.unwrap_or_else(Flow::computed);
                let answer = program.reads(reads, Flow::record([("request", Flow::request())]), data);
                reads.whole(&answer);
            }
            (_, Err(_)) => {}
        }
    }

    fn validate(&self, _rbac: Rbac<'_>, review: &AdmissionRequest) -> Vec<RuleResult> {
        let (ruling, message) = match self.response(review) {
            Ok(response) if response["allowed"] == true => (RuleStatus::Pass, String::new()),
            Ok(response) if response["allowed"] == false => {
                let mut texts =
                    ["message", "reason"].into_iter().filter_map(|field| response["status"][field].as_str());
                (RuleStatus::Fail, texts.find(|text| !text.is_empty()).unwrap_or("it gives no reason").to_owned())
            }
            Ok(_) => (RuleStatus::Unknown, "its answer has no `response.allowed`".to_owned()),
            Err(cause) => (RuleStatus::Unknown, cause),
        };
        vec![RuleResult { rule: None, enforced: true, ruling, message }]
    }

    /// Whatever keeps it from answering is reported by [`Self::validate`].
    fn mutate(&self, _rbac: Rbac<'_>, review: &AdmissionRequest) -> Vec<Mutation> {
        let response = self.patches().then(|| self.response(review).ok()).flatten().unwrap_or_default();
        let Some(encoded) = response["patch"].as_str().filter(|_| response["allowed"] == true) else {
            return Vec::new();
        };
        let patch = BASE64_STANDARD
            .decode(encoded)
            .ok()
            .and_then(|json| serde_json::from_slice::<json_patch::Patch>(&json).ok());
        // Each `copy` can double the object.
        let copies = |patch: &json_patch::Patch| {
            patch.iter().filter(|step| matches!(step, json_patch::PatchOperation::Copy(_))).count()
        };
        let unreadable = || Mutation::Unknown { rule: "a patch that cannot be used".to_owned(), fields: Vec::new() };
        vec![patch.filter(|patch| copies(patch) <= 8).map_or_else(unreadable, Mutation::Patch)]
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
        if !self.patches() || is_asked == Formula::FALSE {
            return request.object.clone();
        }
        let is_patched = is_asked.and(self.responds_if(request, "patch", Property::IsString, OnConflict::EitherAnswer));
        Partial::either(is_patched, Partial::unknown("a patch from OPA"), request.object.clone())
    }

    fn removals(&self, rbac: Rbac<'_>) -> Vec<Removal> {
        removals::of(self, rbac.cluster)
    }

    fn exemptions(&self, _rbac: Rbac<'_>, _review: &AdmissionRequest) -> Vec<Exemption> {
        exemption_hints::exemptions(&self.about.logic)
    }
}
