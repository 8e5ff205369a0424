//! The text of all that a policy evaluates. See `PolicyMeta::logic`.

use serde_json::Value;

use crate::admission::engines::kyverno::exception::Exception;
use crate::admission::engines::kyverno::pod_security;
use crate::admission::engines::kyverno::rule::Rule;

/// Words of a rule, each with the fields of the request that Kyverno reads because of it.
const IMPLIED_FIELDS: [(&str, &str); 8] = [
    ("podSecurity", pod_security::FIELDS),
    ("images", "image name"),
    ("verifyImages", "image"),
    ("serviceAccountName", "request.userInfo.username"),
    ("serviceAccountNamespace", "request.userInfo.username"),
    ("request.roles", "request.userInfo.username request.userInfo.groups"),
    ("request.clusterRoles", "request.userInfo.username request.userInfo.groups request.namespace"),
    ("apiCall", "namespaceObject"),
];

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
    let text = parts.join("\n");
    let implied = IMPLIED_FIELDS.into_iter().filter(|(word, _)| uses(&text, word)).map(|(_, fields)| fields);
    implied.chain([text.as_str()]).collect::<Vec<_>>().join("\n")
}

/// A pod has a field `serviceAccountName` too, which is written after a dot, or as a key.
fn uses(text: &str, word: &str) -> bool {
    let is_field = |start: usize| word.starts_with("service") && text[..start].ends_with(['.', '?', '"', '(']);
    text.match_indices(word).any(|(start, _)| !is_field(start))
}
