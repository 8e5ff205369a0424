//! The webhook configuration without which a policy engine's denials would only be `possible`.

use serde_json::{Value, json};

use crate::analysis::properties::manifests::object;

/// Sends every request to the engine in the namespace. `phase` is `Validating` or `Mutating`.
pub fn webhook_configuration(phase: &str, name: &str, webhook_name: &str, namespace: &str, path: &str) -> Value {
    let webhook = json!({
        "name": webhook_name,
        "failurePolicy": "Fail",
        "clientConfig": {"service": {"namespace": namespace, "name": "webhook", "path": path}},
        "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*/*"]}],
    });
    let kind = format!("{phase}WebhookConfiguration");
    object("admissionregistration.k8s.io/v1", &kind, "", name, json!({"webhooks": [webhook]}))
}
