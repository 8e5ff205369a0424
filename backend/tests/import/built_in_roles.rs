//! The roles that an input only names grant what a real API server's do.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::samples::list;
use super::workspace::TempWorkspace;
use crate::program::output;
use crate::replay::api::{each, string};
use crate::replay::control_plane::ControlPlane;

/// Each request that the rule allows.
fn requests(rule: &Value) -> Vec<Value> {
    let mut targets: Vec<Value> = each(&rule["nonResourceURLs"]).map(|path| json!({"path": path})).collect();
    for (group, resource) in each(&rule["apiGroups"]).flat_map(|g| each(&rule["resources"]).map(move |r| (g, r))) {
        let (resource, part) = string(resource).split_once('/').unwrap_or((string(resource), ""));
        // A rule with names must not allow the request without one.
        let names = each(&rule["resourceNames"]).map(string).chain([""]);
        targets
            .extend(names.map(|name| json!({"group": group, "resource": resource, "subresource": part, "name": name})));
    }
    let with = |verb: &Value, mut target: Value| {
        target["verb"] = verb.clone();
        target
    };
    each(&rule["verbs"]).flat_map(|verb| targets.iter().map(|target| with(verb, target.clone()))).collect()
}

#[test]
#[ignore = "needs a control plane"]
fn each_built_in_role_allows_and_refuses_what_the_real_one_does() {
    let plane = ControlPlane::start(true);
    let (mut roles, mut bindings, mut holders) = (Vec::new(), Vec::new(), Vec::new());
    for (kind, resource) in [("ClusterRole", "clusterroles"), ("Role", "roles")] {
        let path = "/apis/rbac.authorization.k8s.io/v1";
        for mut role in plane.admin.list(&format!("{path}/{resource}?labelSelector=kubernetes.io/bootstrapping")) {
            let (name, namespace) = (role["metadata"]["name"].clone(), role["metadata"]["namespace"].clone());
            let user = format!("holder of {kind} {namespace} {name}");
            bindings.push(json!({
                "kind": format!("{kind}Binding"), "metadata": {"name": name, "namespace": namespace},
                "roleRef": {"kind": kind, "name": name}, "subjects": [{"kind": "User", "name": user}],
            }));
            holders.push(format!(
                r#""user":{},"groups":[],"namespace":{}"#,
                json!(user),
                json!(namespace.as_str().unwrap_or(""))
            ));
            role["kind"] = kind.into();
            roles.push(role);
        }
    }
    drop(plane);

    let rules = roles.iter().flat_map(|role| each(&role["rules"]));
    let requests: BTreeSet<String> = rules.flat_map(requests).map(|request| request.to_string()).collect();
    let ask =
        |holder: &String| requests.iter().map(|request| format!("{{{holder},{}\n", &request[1..])).collect::<Vec<_>>();
    let questions: Vec<String> = holders.iter().flat_map(ask).collect();
    let workspace = TempWorkspace::with("bindings", list(&bindings))
        .and("roles", list(&roles))
        .and("questions", questions.concat());
    let [named, real] = [&["bindings"][..], &["bindings", "roles"]].map(|inputs| {
        let answers = output(workspace.run(&["can-i", "--batch", "questions"]).args(inputs));
        answers.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["allowed"] == true).collect::<Vec<_>>()
    });
    assert!(roles.len() > 70 && real.len() == questions.len() && real.contains(&true) && real.contains(&false));
    let wrong = questions.iter().zip(named.iter().zip(&real)).filter(|(_, (named, real))| named != real);
    assert_eq!(wrong.map(|(question, _)| question.as_str()).collect::<String>(), "");
}
