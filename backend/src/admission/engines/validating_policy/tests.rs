use std::io::{Seek, Write};

use serde_json::{Value, json};

use crate::admission::lang::cel::fixtures::{creation, partial, privileged_skeleton};
use crate::admission::partial::PartialRequest;
use crate::admission::request::admission_request::{AdmissionRequest, Operation, Target, UserInfo};
use crate::authz::{Index, NodePolicy};
use crate::import::{self, Input, Progress};
use crate::model::Kind;

const UNPRIVILEGED: &str = "object.spec.containers.all(c, !c.?securityContext.?privileged.orValue(false))";

/// `policy` and `binding` are merged into the specs of a policy that denies privileged pods, and of its binding.
fn objects(policy: &Value, binding: &Value) -> Vec<Value> {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["pods", "nodes"]});
    let object = |kind: &str, mut spec: Value, changes: &Value| {
        json_patch::merge(&mut spec, changes);
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "p"}, "spec": spec})
    };
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": UNPRIVILEGED}]});
    vec![
        object("ValidatingAdmissionPolicy", spec, policy),
        object("ValidatingAdmissionPolicyBinding", json!({"policyName": "p", "validationActions": ["Deny"]}), binding),
    ]
}

fn denies(objects: &[Value], request: &PartialRequest<'_>) -> bool {
    let mut file = tempfile::tempfile().unwrap();
    write!(file, "{}", json!({"apiVersion": "v1", "kind": "List", "items": objects})).unwrap();
    file.rewind().unwrap();
    let cluster = import::read(vec![Input::File("objects.json".to_owned(), file)], &Progress::default()).unwrap();
    let index = Index::new(&cluster, NodePolicy { authorizer: true, restriction: true, restricts_certificates: true });
    super::load(&cluster).iter().any(|policy| !policy.admits_if(index.on(&cluster), request).is_satisfiable())
}

fn denies_privileged_pods(objects: &[Value]) -> bool {
    denies(objects, &partial(&creation(json!({})), &privileged_skeleton()))
}

#[test]
fn a_binding_proves_a_denial_only_if_the_attacker_cannot_leave_its_scope() {
    let excluded = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["pods"], "resourceNames": ["debug"]});
    for (binding, is_denied) in [
        (json!({}), true),
        (json!({"validationActions": ["Audit"]}), false),
        (json!({"matchResources": {"namespaceSelector": {"matchLabels": {"tier": "prod"}}}}), true),
        (json!({"matchResources": {"namespaceSelector": {"matchLabels": {"tier": "dev"}}}}), false),
        (json!({"matchResources": {"objectSelector": {"matchLabels": {"checked": "yes"}}}}), false),
        (json!({"matchResources": {"excludeResourceRules": [excluded]}}), false),
    ] {
        assert_eq!(denies_privileged_pods(&objects(&json!({}), &binding)), is_denied, "{binding}");
    }
}

#[test]
fn missing_parameters_deny_only_if_they_are_required_and_the_policy_fails_closed() {
    for (failure_policy, action, is_denied) in
        [("Fail", "Deny", true), ("Fail", "Allow", false), ("Ignore", "Deny", false)]
    {
        let policy = json!({"failurePolicy": failure_policy, "paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}});
        let binding = json!({"paramRef": {"name": "limits", "namespace": "ops", "parameterNotFoundAction": action}});
        let mut objects = objects(&policy, &binding);
        objects
            .push(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "other", "namespace": "ops"}}));
        assert_eq!(denies_privileged_pods(&objects), is_denied, "{failure_policy} {action}");
    }
}

#[test]
fn an_agent_is_proved_to_be_held_to_its_own_node_and_its_labels() {
    let labels = |object: &str| format!("(has({object}.metadata.labels) ? {object}.metadata.labels : {{}})");
    let policy = json!({"validations": [
        {"expression": "oldObject.metadata.name in request.userInfo.extra['node-name']"},
        {"expression": format!("{} == {}", labels("object"), labels("oldObject"))},
    ]});
    let extra = [("node-name".to_owned(), vec!["w-1".to_owned()])].into();
    let caller = Some(UserInfo { extra, ..UserInfo::stranger() });
    for (node, labels, is_denied) in
        [("w-1", json!({}), false), ("w-2", json!({}), true), ("w-1", json!({"pool": "b"}), true)]
    {
        let old = json!({"metadata": {"name": node, "labels": {"pool": "a"}}});
        let example = AdmissionRequest {
            target: Target::of(Operation::Update, Kind::Node),
            old_object: old.clone().into(),
            caller: caller.clone(),
            ..creation(old)
        };
        let request = partial(&example, &json!({"metadata": {"name": node, "labels": labels}}));
        assert_eq!(denies(&objects(&policy, &json!({})), &request), is_denied, "{node} {labels}");
    }
}
