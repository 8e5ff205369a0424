//! Writes a rule as a ValidatingAdmissionPolicy, in CEL.

use serde_json::{Value, json};

use super::names::{NameTest, TIER};
use super::rules::{Denies, Exemption, Rule};
use super::scopes::{Field, Scope, Target};
use crate::admission::request::admission_request::NODE_CLAIM;
use crate::analysis::properties::manifests::object;

const API_VERSION: &str = "admissionregistration.k8s.io/v1";

/// The policy and its binding.
pub fn objects(name: &str, rule: &Rule) -> Vec<Value> {
    let Rule { scope, denies, exemptions } = rule;
    let mut ways_to_pass: Vec<String> = exemptions.iter().map(|it| format!("({})", is_exempt(scope, it))).collect();
    ways_to_pass.push(is_harmless(scope, *denies));
    let resource_rule =
        json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": scope.operations, "resources": scope.resources});
    let policy = json!({
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [resource_rule]},
        "validations": [{"expression": ways_to_pass.join(" || ")}],
    });
    let binding = json!({"policyName": name, "validationActions": ["Deny"]});
    vec![
        object(API_VERSION, "ValidatingAdmissionPolicy", "", name, json!({"spec": policy})),
        object(API_VERSION, "ValidatingAdmissionPolicyBinding", "", name, json!({"spec": binding})),
    ]
}

fn is_harmless(scope: &Scope, denies: Denies) -> String {
    if denies == Denies::Everything {
        return "false".to_owned();
    }
    let spec = format!("{}.spec", scope.pod());
    let mut checks = vec![
        format!("!{spec}.?hostPID.orValue(false)"),
        format!("!{spec}.?hostNetwork.orValue(false)"),
        format!("{spec}.?volumes.orValue([]).all(v, !has(v.hostPath))"),
    ];
    for containers in [format!("{spec}.containers"), format!("{spec}.?initContainers.orValue([])")] {
        checks.push(format!("{containers}.all(c, !c.?securityContext.?capabilities.?add.hasValue())"));
        if denies == Denies::HostAccess {
            checks.push(format!("{containers}.all(c, !c.?securityContext.?privileged.orValue(false))"));
        }
    }
    checks.join(" && ")
}

fn is_exempt(scope: &Scope, exemption: &Exemption) -> String {
    match exemption {
        Exemption::If(field, test) => field_passes(scope, *field, test),
        Exemption::Unless(field, test) => format!("!({})", field_passes(scope, *field, test)),
        Exemption::OwnNode => {
            let node =
                if scope.target == Target::Node { "request.name" } else { "oldObject.spec.?nodeName.orValue('')" };
            format!("request.userInfo.?extra[?'{NODE_CLAIM}'].orValue([]).exists(node, node == {node})")
        }
        Exemption::Unsolved => format!("size({}.metadata.?labels.orValue({{}})) * 3 == 51", scope.pod()),
    }
}

fn field_passes(scope: &Scope, field: Field, test: &NameTest) -> String {
    let spec = format!("{}.spec", scope.pod());
    let labels = format!("{}.metadata.?labels.orValue({{}})", scope.labelled_object());
    let passes = |value: &str| match test {
        NameTest::Equals(name) => format!("{value} == '{name}'"),
        NameTest::Prefix(prefix) => format!("{value}.startsWith('{prefix}')"),
        NameTest::Suffix(suffix) => format!("{value}.endsWith('{suffix}')"),
        NameTest::Regex(regex) => format!("{value}.matches('{regex}')"),
    };
    match field {
        Field::Name if scope.submits_a_pod() => passes("object.metadata.name"),
        Field::Name => passes("request.name"),
        Field::Namespace => passes("request.?namespace.orValue('')"),
        Field::Tier => passes(&format!("{labels}[?'{TIER}'].orValue('')")),
        Field::AnyLabel => format!("{labels}.exists(key, {})", passes(&format!("{labels}[key]"))),
        Field::NodeName => format!("has({spec}.nodeName) && {}", passes(&format!("{spec}.nodeName"))),
        Field::ServiceAccount => passes(&format!("{spec}.?serviceAccountName.orValue('default')")),
        Field::Secret => {
            format!("{spec}.?volumes.orValue([]).exists(v, has(v.secret) && {})", passes("v.secret.secretName"))
        }
        Field::Image => format!("{spec}.containers.all(c, {})", passes("c.image")),
        // CEL has no recursion, so this walks over one level.
        Field::AnyString => {
            let map = if scope.submits_a_pod() { &spec } else { "object.target" };
            let value = format!("dyn({map})[key]");
            format!("dyn({map}).exists(key, type({value}) == string && {})", passes(&value))
        }
        Field::UserName => passes("request.userInfo.username"),
        Field::Group => format!("request.userInfo.groups.exists(group, {})", passes("group")),
    }
}
