//! Finds a `main` that allows every request that it patches, whatever `deny` says. The OPA library's does.

use serde_json::json;

use super::server::Server;
use crate::admission::lang::rego::Module;
use crate::admission::policy::{Defect, DefectKind};
use crate::model::Cluster;

/// A patch that changes nothing.
pub const PATCH_RULE: &str =
    r#"patch[{"op": "test", "path": "/kind", "value": object.get(input.request.object, "kind", "")}] { true }"#;

/// Evaluates the modules with one more denial, and then with one more patch too.
pub fn is_possible(server: &Server, entry: &[String]) -> bool {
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
        && respond(&format!("{denial}\n{PATCH_RULE}")).is_some_and(|response| response["allowed"] == true)
}

/// A `main` often comes with a `deny` and a `patch` that never fire, so that those names exist. The OPA library's does.
pub fn may_fire(rule: &&str) -> bool {
    let text: String = rule.split_whitespace().collect();
    !["{false}", "iffalse", "NotBeARealKind", "KubernetesAdmissionRequest"].iter().any(|mark| text.contains(mark))
}

/// The defect, if there is a denial to override and a patch that does not wait for there to be none.
pub fn defect(cluster: &Cluster, server: &Server) -> Option<Defect> {
    let is_unguarded = |rule: &str| !rule.contains("isValidRequest") && !rule.contains("deny");
    server.modules().find_map(|module| module.rules("deny").find(may_fire))?;
    let patches = |module: &Module| module.rules("patch").filter(may_fire).any(is_unguarded);
    let file = server.files.iter().find(|file| file.module.as_ref().is_ok_and(patches))?;
    let message = format!(
        "A request that a `patch` rule of the {} changes is allowed, whatever `deny` says of it",
        cluster.objects[file.object].key
    );
    Some(Defect { kind: DefectKind::PatchOverridesDenial, message })
}
