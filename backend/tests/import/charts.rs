//! Rendered charts and other manifests, which leave much to the cluster that they are applied to.

use serde_json::{Value, json};

use super::samples::list;
use super::workspace::{TempWorkspace, import};

fn chart(name: &str, namespace: &str) -> Vec<Value> {
    let template = json!({"spec": {"serviceAccountName": name, "containers": [{"name": "a"}]}});
    vec![
        json!({
            "kind": "ClusterRoleBinding", "metadata": {"name": name},
            "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
        }),
        json!({"kind": "ServiceAccount", "metadata": {"name": name}}),
        json!({"kind": "Deployment", "metadata": {"name": name}, "spec": {"template": template}}),
    ]
}

fn binding(role: &str, user: &str) -> Value {
    json!({
        "kind": "RoleBinding", "metadata": {"name": role, "namespace": "shop"},
        "roleRef": {"kind": "ClusterRole", "name": role}, "subjects": [{"kind": "User", "name": user}],
    })
}

fn allows(objects: &[Value], user: &str, verb: &str, resource: &str) -> bool {
    let workspace = TempWorkspace::with("input", list(objects));
    let question = json!({"user": user, "groups": [], "verb": verb, "resource": resource, "namespace": "shop"});
    let answer = workspace.run(&["can-i", "input", "--batch", "-"]).write_stdin(question.to_string()).output().unwrap();
    serde_json::from_slice::<Value>(&answer.stdout).unwrap()["allowed"].as_bool().unwrap()
}

#[test]
fn objects_without_a_namespace_are_where_the_bindings_expect_their_accounts() {
    let imported = import(list(&chart("agent", "agents")));
    let warning =
        "input: objects without a namespace are taken to be in `agents`, where the bindings expect their accounts";
    assert_eq!(imported.warnings(), [warning]);
    assert_eq!(imported.status("sa:agents/agent"), "open");
    assert!(imported.objects[1..].iter().all(|object| object["metadata"]["namespace"] == "agents"));

    let usual = import(list(&chart("agent", "default")));
    assert_eq!((usual.status("sa:default/agent"), usual.warnings()), ("open", vec![]));
}

#[test]
fn each_input_has_its_own_namespace_and_ambiguity_within_one_is_reported() {
    let workspace = TempWorkspace::with("a", list(&chart("a", "first"))).and("b", list(&chart("b", "second")));
    let apart = workspace.import(&["a", "b"]);
    assert_eq!([apart.status("sa:first/a"), apart.status("sa:second/b")], ["open"; 2]);
    let together = import(list(&[chart("a", "first"), chart("b", "second")].concat()));
    assert!(
        together.warnings()[0]
            .contains("are in `default`, but the bindings expect their accounts in `first`, `second`")
    );
}

#[test]
fn a_later_object_replaces_one_that_had_no_namespace() {
    let account = |metadata: Value| json!({"kind": "ServiceAccount", "metadata": metadata});
    let later = account(json!({"name": "a", "namespace": "default", "labels": {"later": "yes"}}));
    let imported = import(list(&[account(json!({"name": "a"})), later.clone()]));
    assert_eq!(imported.objects[0]["metadata"], later["metadata"]);
}

#[test]
fn built_in_roles_that_are_only_named_take_in_those_that_aggregate_to_them() {
    let widgets = json!({
        "kind": "ClusterRole", "rules": [{"apiGroups": [""], "resources": ["widgets"], "verbs": ["create"]}],
        "metadata": {"name": "widgets", "labels": {"rbac.authorization.k8s.io/aggregate-to-edit": "true"}},
    });
    let objects = [widgets, binding("admin", "a"), binding("view", "v")];
    let answers = |user| ["widgets", "pods"].map(|resource| allows(&objects, user, "create", resource));
    assert_eq!([answers("a"), answers("v")], [[true, true], [false, false]]);
    assert!(allows(&objects, "v", "list", "pods") && !allows(&objects, "v", "list", "secrets"));
    assert!(import(list(&objects)).assumes("Kubernetes 1.34's own do: ClusterRole admin, ClusterRole view."));
}

#[test]
fn a_charts_own_aggregated_role_takes_in_the_built_in_ones() {
    let selector = json!({"matchLabels": {"rbac.authorization.k8s.io/aggregate-to-edit": "true"}});
    let rule = json!({"clusterRoleSelectors": [selector]});
    let objects =
        [json!({"kind": "ClusterRole", "metadata": {"name": "dev"}, "aggregationRule": rule}), binding("dev", "d")];
    assert!(allows(&objects, "d", "get", "secrets") && allows(&objects, "d", "list", "pods"));
}

#[test]
fn a_role_in_the_input_overrules_the_built_in_one_of_its_name() {
    let objects = [json!({"kind": "ClusterRole", "metadata": {"name": "edit"}}), binding("edit", "e")];
    assert!(!allows(&objects, "e", "get", "secrets") && allows(&objects[1..], "e", "get", "secrets"));
}

#[test]
fn a_tenants_owners_have_their_roles_until_a_binding_says_otherwise() {
    let owners = json!([{"kind": "User", "name": "a"}, {"kind": "User", "name": "v", "clusterRoles": ["view"]}]);
    let metadata = json!({"name": "oil"});
    let tenant = json!({"apiVersion": "capsule.clastix.io/v1beta2", "kind": "Tenant", "metadata": metadata, "spec": {"owners": owners}});
    let namespace =
        json!({"kind": "Namespace", "metadata": {"name": "shop", "labels": {"capsule.clastix.io/tenant": "oil"}}});
    let objects = [tenant, namespace, binding("view", "a")];
    assert!(allows(&objects[..2], "a", "get", "secrets") && !allows(&objects[..2], "v", "get", "secrets"));
    assert!(!allows(&objects[..1], "a", "get", "secrets") && !allows(&objects, "a", "get", "secrets"));
}
