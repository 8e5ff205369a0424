use serde_json::{Value, json};

use crate::admission::lang::cel::fixtures::{creation, partial, privileged_skeleton};
use crate::admission::lang::rego::fixtures::ask_each;
use crate::admission::partial::PartialRequest;
use crate::admission::request::admission_request::{AdmissionRequest, Operation, Target};
use crate::model::Kind;

const REGO: &str = r#"package privileged
violation[{"msg": sprintf("%v is privileged in %v", [c.name, input.review.name])}] {
  c := input.review.object.spec.containers[_]
  c.securityContext.privileged
  not c.image in object.get(input.parameters, "images", [])
}"#;

fn constraint(target: &Value, spec: &Value) -> Vec<Value> {
    let template = json!({"crd": {"spec": {"names": {"kind": "Privileged"}}}, "targets": [target]});
    vec![
        json!({"apiVersion": "templates.gatekeeper.sh/v1", "kind": "ConstraintTemplate", "metadata": {"name": "privileged"}, "spec": template}),
        json!({"apiVersion": "constraints.gatekeeper.sh/v1beta1", "kind": "Privileged", "metadata": {"name": "all"}, "spec": spec}),
    ]
}

fn denies(objects: &[Value], request: &PartialRequest<'_>) -> bool {
    ask_each(objects, super::load, |policy, rbac| policy.admits_if(rbac, request).is_satisfiable()).contains(&false)
}

fn denies_privileged_pods(objects: &[Value]) -> bool {
    denies(objects, &partial(&creation(json!({})), &privileged_skeleton()))
}

#[test]
fn a_constraint_proves_a_denial_only_if_the_attacker_cannot_leave_its_match() {
    for (spec, is_denied) in [
        (json!({}), true),
        (json!({"enforcementAction": "dryrun"}), false),
        (json!({"parameters": {"images": ["ops/shell"]}}), false),
        (
            json!({"match": {"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}], "namespaces": ["sh*"], "name": "*"}}),
            true,
        ),
        (json!({"match": {"kinds": [{"apiGroups": [""], "kinds": ["Service"]}]}}), false),
        (json!({"match": {"excludedNamespaces": ["shop"]}}), false),
        (json!({"match": {"name": "web-*"}}), false),
        (json!({"match": {"labelSelector": {"matchLabels": {"checked": "yes"}}}}), false),
        (json!({"match": {"namespaceSelector": {"matchLabels": {"tier": "prod"}}}}), true),
        (json!({"match": {"namespaceSelector": {"matchLabels": {"tier": "dev"}}}}), false),
        (json!({"match": {"namespaces": 1}}), false),
    ] {
        assert_eq!(denies_privileged_pods(&constraint(&json!({"rego": REGO}), &spec)), is_denied, "{spec}");
    }
}

#[test]
fn an_update_cannot_escape_a_selector_that_the_old_object_matches() {
    let objects =
        constraint(&json!({"rego": REGO}), &json!({"match": {"labelSelector": {"matchLabels": {"checked": "yes"}}}}));
    let update = AdmissionRequest {
        target: Target::of(Operation::Update, Kind::Pod),
        old_object: json!({"metadata": {"labels": {"checked": "yes"}}}).into(),
        ..creation(json!({}))
    };
    assert!(denies(&objects, &partial(&update, &privileged_skeleton())));
}

#[test]
fn a_namespace_that_the_config_excludes_is_not_denied() {
    let mut objects = constraint(&json!({"rego": REGO}), &json!({}));
    objects.push(json!({
        "apiVersion": "config.gatekeeper.sh/v1alpha1",
        "kind": "Config",
        "metadata": {"name": "config", "namespace": "gatekeeper-system"},
        "spec": {"match": [{"excludedNamespaces": ["shop"], "processes": ["webhook"]}]},
    }));
    assert!(!denies_privileged_pods(&objects));
}

#[test]
fn a_template_in_cel_proves_a_denial() {
    let expression = "variables.anyObject.spec.containers.all(c, !c.?securityContext.?privileged.orValue(false))";
    let code = json!({"engine": "K8sNativeValidation", "source": {"validations": [{"expression": expression}]}});
    assert!(denies_privileged_pods(&constraint(&json!({"code": [code]}), &json!({}))));
}
