//! The text of all that a policy evaluates. See `PolicyMeta::logic`.

use serde_json::Value;

use crate::admission::engines::kyverno::exception::Exception;
use crate::admission::engines::kyverno::rule::Rule;

/// `conditions` are the match conditions of the policy's webhook.
pub fn text<'a>(rules: &[Rule], exceptions: impl Iterator<Item = &'a Exception>, conditions: &Value) -> String {
    let mut parts = vec![conditions.to_string()];
    parts.extend(exceptions.map(|exception| format!("{} {:?}", exception.conditions, exception.pod_security)));
    for rule in rules {
        let mut body = rule.body.clone();
        if let Some(fields) = body.as_object_mut() {
            fields.retain(|field, _| !matches!(field.as_str(), "name" | "match" | "exclude"));
        }
        parts.push(body.to_string());
        parts.extend(rule.cel.iter().flat_map(|(rules, parameters)| [rules.logic(), parameters.logic()]));
    }
    parts.join("\n")
}
