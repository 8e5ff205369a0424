//! Writes a rule or a mutation as a Kyverno ClusterPolicy.

use serde_json::{Value, json};

use super::names::{NameTest, TIER};
use super::rules::{Denies, Exemption, Rule};
use super::scopes::{self, Field, Scope, Target};
use super::webhooks::webhook_configuration;
use crate::admission::request::admission_request::NODE_CLAIM;
use crate::analysis::properties::manifests::object;

/// Each further namespace would make the analysis slower.
const NAMESPACE: &str = "kube-system";

/// A change to each new pod that is not exempt.
pub enum Mutation {
    /// Undoes an attack on the node.
    DropPrivileged,
    /// Undoes an attack on a ServiceAccount.
    UseDefaultAccount,
    /// Writes a label that a validating policy reads. The value may be a variable.
    SetTier(String),
}

/// The webhook configurations, and a ConfigMap without the default filters, which would exempt nodes and bindings.
pub fn installation() -> Vec<Value> {
    let validating = "kyverno-resource-validating-webhook-cfg";
    let mutating = "kyverno-resource-mutating-webhook-cfg";
    vec![
        webhook_configuration("Validating", validating, "validate.kyverno.svc-fail", NAMESPACE, "/validate/fail"),
        webhook_configuration("Mutating", mutating, "mutate.kyverno.svc-fail", NAMESPACE, "/mutate/fail"),
        object("v1", "ConfigMap", NAMESPACE, "kyverno", json!({"data": {"resourceFilters": "[Event,*,*]"}})),
    ]
}

pub fn validating_policy(name: &str, rule: &Rule) -> Value {
    let validate = match rule.denies {
        Denies::Everything => json!({"deny": {}}),
        _ if rule.scope.target == Target::Pod => json!({"podSecurity": {"level": "baseline", "version": "latest"}}),
        _ => {
            let container = json!({"=(securityContext)": {"=(privileged)": false, "X(capabilities)": "null"}});
            let spec = json!({
                "=(hostPID)": false,
                "=(hostNetwork)": false,
                "=(volumes)": [{"X(hostPath)": "null"}],
                "=(initContainers)": [container],
                "containers": [container],
            });
            json!({"pattern": {"spec": {"template": {"spec": spec}}}})
        }
    };
    policy(name, rule.scope, &rule.exemptions, json!({"validate": validate}))
}

pub fn mutating_policy(name: &str, mutation: &Mutation, exemptions: &[Exemption]) -> Value {
    let patch = match mutation {
        Mutation::DropPrivileged => {
            json!({"spec": {"containers": [{"(name)": "*", "securityContext": {"privileged": false}}]}})
        }
        Mutation::UseDefaultAccount => json!({"spec": {"serviceAccountName": "default"}}),
        Mutation::SetTier(value) => json!({"metadata": {"labels": {TIER: value}}}),
    };
    policy(name, &scopes::PODS, exemptions, json!({"mutate": {"patchStrategicMerge": patch}}))
}

/// An exemption is an `exclude` entry where it can be one, and otherwise a precondition.
fn policy(name: &str, scope: &Scope, exemptions: &[Exemption], mut rule: Value) -> Value {
    rule["name"] = json!(name);
    rule["match"] = json!({"any": [{"resources": {"kinds": scope.kinds, "operations": scope.operations}}]});
    let mut excluded = Vec::new();
    let mut preconditions = Vec::new();
    for exemption in exemptions {
        match exclude_entry(exemption) {
            Some(entry) => excluded.push(entry),
            None => {
                let key = format!("{{{{ {} }}}}", is_exempt(scope, exemption));
                preconditions.push(json!({"key": key, "operator": "Equals", "value": false}));
            }
        }
    }
    if !excluded.is_empty() {
        rule["exclude"] = json!({"any": excluded});
    }
    if !preconditions.is_empty() {
        rule["preconditions"] = json!({"all": preconditions});
    }
    let spec = json!({"validationFailureAction": "Enforce", "background": false, "rules": [rule]});
    object("kyverno.io/v1", "ClusterPolicy", "", name, json!({"spec": spec}))
}

fn exclude_entry(exemption: &Exemption) -> Option<Value> {
    let Exemption::If(field, test) = exemption else { return None };
    let wildcard = test.wildcard()?;
    match field {
        Field::Name => Some(json!({"resources": {"names": [wildcard]}})),
        Field::Namespace => Some(json!({"resources": {"namespaces": [wildcard]}})),
        Field::Tier => Some(json!({"resources": {"selector": {"matchLabels": {TIER: wildcard}}}})),
        Field::UserName => Some(json!({"subjects": [{"kind": "User", "name": wildcard}]})),
        Field::Group => Some(json!({"subjects": [{"kind": "Group", "name": wildcard}]})),
        _ => None,
    }
}

/// In JMESPath.
fn is_exempt(scope: &Scope, exemption: &Exemption) -> String {
    match exemption {
        Exemption::If(field, test) => field_passes(scope, *field, test),
        Exemption::Unless(field, test) => format!("!({})", field_passes(scope, *field, test)),
        Exemption::OwnNode => {
            let node = if scope.target == Target::Node { "request.name" } else { "request.oldObject.spec.nodeName" };
            format!("contains(request.userInfo.extra.\"{NODE_CLAIM}\" || `[]`, {node})")
        }
        Exemption::Unsolved => {
            format!("length(keys(request.{}.metadata.labels || request.userInfo)) == `17`", scope.pod())
        }
    }
}

fn field_passes(scope: &Scope, field: Field, test: &NameTest) -> String {
    let spec = format!("request.{}.spec", scope.pod());
    let labels = format!("request.{}.metadata.labels", scope.labelled_object());
    let passes = |value: &str| match test {
        NameTest::Equals(name) => format!("({value} || '') == '{name}'"),
        NameTest::Prefix(prefix) => format!("starts_with({value} || '', '{prefix}')"),
        NameTest::Suffix(suffix) => format!("ends_with({value} || '', '{suffix}')"),
        NameTest::Regex(regex) => format!("regex_match('{regex}', {value} || '')"),
    };
    let any_passes = |list: &str, value: &str| format!("length(({list} || `[]`)[?{}]) > `0`", passes(value));
    match field {
        Field::Name if scope.submits_a_pod() => passes("request.object.metadata.name"),
        Field::Name => passes("request.name"),
        Field::Namespace => passes("request.namespace"),
        Field::Tier => passes(&format!("{labels}.{TIER}")),
        Field::AnyLabel => any_passes(&format!("{labels}.*"), "@"),
        Field::NodeName => passes(&format!("{spec}.nodeName")),
        Field::ServiceAccount => passes(&format!("{spec}.serviceAccountName")),
        Field::Secret => any_passes(&format!("{spec}.volumes"), "secret.secretName"),
        Field::Image => format!("length({spec}.containers[?!({})]) == `0`", passes("image")),
        Field::AnyString => any_passes("split(to_string(request.object), '\"')", "@"),
        Field::UserName => passes("request.userInfo.username"),
        Field::Group => any_passes("request.userInfo.groups", "@"),
    }
}
