//! Each engine as a guard on a path: what removes it, what gets past it, and what keeps it from working.

use serde_json::{Value, json};

use super::gatekeeper::config;
use super::opa::{MAIN, server};
use super::{constrained, custom, module, policy, policy_binding, webhook};
use crate::fixture::ClusterFixture;
use crate::objects::{merged, object};

const INTRUDER: &str = "sa:shop/intruder";
const REGISTRATION: &str = "admissionregistration.k8s.io";

/// The status of the way from a pod of the intruder's to a node. `grant` is a namespace, or none, and a rule.
fn status(guard: &[Value], grant: Option<(&str, &str)>) -> String {
    let fixture = guard
        .iter()
        .cloned()
        .fold(ClusterFixture::new().grant(INTRUDER, "shop", &["create pods"]), ClusterFixture::with);
    let fixture =
        grant.into_iter().fold(fixture, |fixture, (namespace, rule)| fixture.grant(INTRUDER, namespace, &[rule]));
    fixture.paths(INTRUDER, "node:home")["status"].as_str().unwrap().to_owned()
}

fn cel(exemption: &str) -> String {
    let confined = [
        "!['hostPID', 'hostIPC', 'hostNetwork'].exists(field, object.spec[?field].orValue(false))",
        "object.spec.?volumes.orValue([]).all(v, !has(v.hostPath))",
        "(object.spec.containers + object.spec.?initContainers.orValue([])).all(c, !c.?securityContext.privileged.orValue(false) && !c.?securityContext.capabilities.add.hasValue())",
    ];
    format!("{exemption} || {}", confined.join(" && "))
}

/// The rule `reaches_host`, of the pod at that path.
fn rego(pod: &str) -> String {
    let fields = [
        ".hostPID",
        ".hostIPC",
        ".hostNetwork",
        ".volumes[_].hostPath",
        "[_][_].securityContext.privileged",
        "[_][_].securityContext.capabilities.add",
    ];
    fields.map(|field| format!("reaches_host {{ {pod}.spec{field} }}\n")).concat()
}

fn validating(exemption: &str) -> Vec<Value> {
    vec![policy("host", &cel(exemption), json!({})), policy_binding("host", json!({}))]
}

fn gatekeeper(unless: &str, change: Value) -> Vec<Value> {
    let rules = rego("input.review.object");
    let text = format!(
        "package host\n{rules}spared {{ {unless} }}\nviolation[{{\"msg\": \"no\"}}] {{ reaches_host; not spared }}"
    );
    let hook = webhook("Validating", "validation.gatekeeper.sh", "gatekeeper-system", "/v1/admit");
    [&constrained("host", json!({"rego": text}), change)[..], &[hook, config(json!({}))]].concat()
}

fn opa(phase: &str) -> Vec<Value> {
    let text = format!("package system\n{}deny[\"no\"] {{ reaches_host }}", rego("input.request.object"));
    let others =
        vec![module("opa/main", MAIN), module("rules/host", &text), webhook(phase, "opa.example.com", "opa", "/")];
    [server(&[], &["--namespaces=opa,rules"]), others].concat()
}

#[test]
fn a_policy_is_removed_through_itself_its_binding_or_its_parameters() {
    assert_eq!(status(&validating("false"), None), "blocked");
    for rule in ["patch validatingadmissionpolicies", "delete validatingadmissionpolicybindings"] {
        assert_eq!(status(&validating("false"), Some(("", &format!("{rule}.{REGISTRATION}")))), "open", "{rule}");
    }
    let with = |action: &str| {
        let reference = json!({"paramRef": {"name": "mode", "namespace": "rules", "parameterNotFoundAction": action}});
        let own = json!({"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}});
        let parameters = object("ConfigMap", "rules/mode", json!({"data": {"mode": "closed"}}));
        [policy("host", &cel("params.data.mode == 'open'"), own), policy_binding("host", reference), parameters]
    };
    assert_eq!(status(&with("Allow"), Some(("rules", "delete configmaps"))), "open");
    assert_eq!(status(&with("Deny"), Some(("rules", "delete configmaps"))), "blocked");
    assert_eq!(status(&with("Deny"), Some(("rules", "patch configmaps"))), "possible");
}

#[test]
fn a_constraint_is_removed_through_itself_its_template_or_the_config() {
    let guard = gatekeeper("false", json!({}));
    assert_eq!(status(&guard, None), "blocked");
    for rule in [
        "patch host.constraints.gatekeeper.sh",
        "delete constrainttemplates.templates.gatekeeper.sh",
        "patch configs.config.gatekeeper.sh",
    ] {
        assert_eq!(status(&guard, Some(("", rule))), "open", "{rule}");
    }
}

#[test]
fn opa_is_removed_through_its_config_maps() {
    assert_eq!(status(&opa("Mutating"), None), "blocked");
    assert_eq!(status(&opa("Validating"), Some(("opa", "patch configmaps"))), "open");
    assert_eq!(status(&opa("Validating"), Some(("rules", "patch configmaps"))), "open");
    assert_eq!(status(&opa("Validating"), Some(("opa", "delete configmaps"))), "blocked");
    assert_eq!(status(&opa("Mutating"), Some(("rules", "create configmaps"))), "open");
    assert_eq!(status(&opa("Mutating"), Some(("shop", "create configmaps"))), "blocked");
}

#[test]
fn an_exemption_that_the_attacker_can_claim_is_no_guard() {
    let exempt_images = "startswith(input.review.object.spec.containers[_].image, trim_suffix(input.parameters.exemptImages[_], \"*\"))";
    let unlabelled = json!({"matchExpressions": [{"key": "trusted", "operator": "DoesNotExist"}]});
    for guard in [
        validating("object.metadata.?labels['example.com/trust'].orValue('') == 'full'"),
        validating("has(object.metadata.annotations) && 'debug' in object.metadata.annotations"),
        validating("object.metadata.name.startsWith('agent-')"),
        gatekeeper("input.review.object.metadata.labels.trust == \"full\"", json!({})),
        gatekeeper(exempt_images, json!({"parameters": {"exemptImages": ["tools.invalid/*"]}})),
        gatekeeper("false", json!({"match": {"labelSelector": unlabelled}})),
    ] {
        assert_eq!(status(&guard, None), "open", "{guard:?}");
    }
}

#[test]
fn a_mutator_casts_doubt_only_on_the_fields_that_it_writes() {
    let assigning = |location: &str| {
        let spec = json!({"applyTo": [{"groups": [""], "versions": ["v1"], "kinds": ["Pod"]}], "location": location});
        let spec = merged(spec, json!({"parameters": {"assign": {"value": []}}}));
        let hook = webhook("Mutating", "mutation.gatekeeper.sh", "gatekeeper-system", "/v1/mutate");
        [custom("mutations.gatekeeper.sh/v1", "Assign", "assign", json!({"spec": spec})), hook]
    };
    assert_eq!(status(&assigning("spec.containers[name: *].imagePullPolicy"), None), "open");
    assert_eq!(status(&assigning("spec.containers"), None), "possible");
}

#[test]
fn guards_that_cannot_work_are_findings() {
    let patch = module(
        "rules/label",
        "package system\npatch[{\"op\": \"add\", \"path\": \"/metadata/labels\", \"value\": {}}] { true }",
    );
    let excluding = config(json!({"match": [{"excludedNamespaces": ["shop"], "processes": ["webhook"]}]}));
    for (guard, defect) in [
        (validating("false")[..1].to_vec(), "No binding names the policy host"),
        (validating("false")[1..].to_vec(), "names a policy that does not exist"),
        (gatekeeper("false", json!({"enforcementAction": "warn"})), "does not have the action deny"),
        (
            [gatekeeper("false", json!({"match": {"namespaces": ["shop"]}})), vec![excluding]].concat(),
            "excludes every namespace",
        ),
        ([opa("Mutating"), vec![module("shop/stray", "package system")]].concat(), "does not load modules from"),
        ([opa("Mutating"), vec![patch]].concat(), "`patch` rule of the ConfigMap rules/label"),
    ] {
        let findings =
            guard.into_iter().fold(ClusterFixture::new(), ClusterFixture::with).scan()["findings"].to_string();
        assert!(findings.contains(defect), "{defect} is not in {findings}");
    }
}
