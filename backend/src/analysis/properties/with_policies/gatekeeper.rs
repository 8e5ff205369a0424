//! Writes a rule as a Gatekeeper constraint, in Rego.

use serde_json::{Value, json};

use super::names::{NameTest, TIER};
use super::rules::{Denies, Exemption, Rule};
use super::scopes::{Field, Scope, Target};
use super::webhooks::webhook_configuration;
use crate::admission::request::admission_request::NODE_CLAIM;
use crate::analysis::properties::manifests::object;

pub fn installation() -> Value {
    let name = "gatekeeper-validating-webhook-configuration";
    webhook_configuration("Validating", name, "validation.gatekeeper.sh", "gatekeeper-system", "/v1/admit")
}

/// The ConstraintTemplate and its constraint. The rule's scope must have no subresource but a node's status.
pub fn objects(name: &str, rule: &Rule) -> Vec<Value> {
    let kind = name.to_uppercase();
    let target = json!({"target": "admission.k8s.gatekeeper.sh", "rego": module(name, rule)});
    let template = json!({"crd": {"spec": {"names": {"kind": kind}}}, "targets": [target]});
    let constraint = json!({"match": {"kinds": [{"apiGroups": ["*"], "kinds": rule.scope.kinds}]}});
    vec![
        object("templates.gatekeeper.sh/v1", "ConstraintTemplate", "", name, json!({"spec": template})),
        object("constraints.gatekeeper.sh/v1beta1", &kind, "", name, json!({"spec": constraint})),
    ]
}

fn module(package: &str, rule: &Rule) -> String {
    let Rule { scope, denies, exemptions } = rule;
    let mut lines = vec![format!("package {package}")];
    let mut violation = vec![format!("input.review.operation == {}[_]", json!(scope.operations))];
    if *denies != Denies::Everything {
        violation.push("has_host_access".to_owned());
        for access in [
            "hostPID",
            "hostNetwork",
            "volumes[_].hostPath",
            "containers[_].securityContext.privileged",
            "containers[_].securityContext.capabilities.add",
            "initContainers[_].securityContext.privileged",
            "initContainers[_].securityContext.capabilities.add",
        ] {
            lines.push(format!("has_host_access {{ input.review.{}.spec.{access} }}", scope.pod()));
        }
    }
    for (index, exemption) in exemptions.iter().enumerate() {
        lines.push(format!("condition{index} {{ {} }}", condition(scope, exemption)));
        let negation = if matches!(exemption, Exemption::Unless(..)) { "" } else { "not " };
        violation.push(format!("{negation}condition{index}"));
    }
    lines.push(format!("violation[{{\"msg\": \"denied\"}}] {{ {} }}", violation.join("; ")));
    lines.join("\n")
}

fn condition(scope: &Scope, exemption: &Exemption) -> String {
    match exemption {
        Exemption::If(field, test) | Exemption::Unless(field, test) => field_passes(scope, *field, test),
        Exemption::OwnNode => {
            let node = if scope.target == Target::Node { "name" } else { "oldObject.spec.nodeName" };
            format!("input.review.userInfo.extra[\"{NODE_CLAIM}\"][_] == input.review.{node}")
        }
        Exemption::Unsolved => format!("count(input.review.{}.metadata.labels) * 3 == 51", scope.pod()),
    }
}

fn field_passes(scope: &Scope, field: Field, test: &NameTest) -> String {
    let spec = format!("input.review.{}.spec", scope.pod());
    let labels = format!("input.review.{}.metadata.labels", scope.labelled_object());
    let passes = |value: &str| match test {
        NameTest::Equals(name) => format!("{value} == \"{name}\""),
        NameTest::Prefix(prefix) => format!("startswith({value}, \"{prefix}\")"),
        NameTest::Suffix(suffix) => format!("endswith({value}, \"{suffix}\")"),
        NameTest::Regex(regex) => format!("regex.match(\"{regex}\", {value})"),
    };
    match field {
        Field::Name => passes("input.review.object.metadata.name"),
        Field::Namespace => passes("input.review.namespace"),
        Field::Tier => passes(&format!("{labels}.{TIER}")),
        Field::AnyLabel => passes(&format!("{labels}[_]")),
        Field::NodeName => passes(&format!("{spec}.nodeName")),
        Field::ServiceAccount => passes(&format!("{spec}.serviceAccountName")),
        Field::Secret => passes(&format!("{spec}.volumes[_].secret.secretName")),
        Field::Image => {
            format!("count([c | c := {spec}.containers[_]; not {}]) == 0", passes("c.image"))
        }
        Field::AnyString => format!("walk(input.review.object, [_, value]); is_string(value); {}", passes("value")),
        Field::UserName => passes("input.review.userInfo.username"),
        Field::Group => passes("input.review.userInfo.groups[_]"),
    }
}
