//! What could not be read is said, and is not taken to be absent.

use serde_json::{Value, json};

use super::samples::{list, objects};
use super::workspace::{Imported, import};

fn with(more: &[Value]) -> Imported {
    import(list(&[&objects(), more].concat()))
}

fn gap(group: &str, kind: &str) -> Value {
    let gaps = json!([{"group": group, "kind": kind, "reason": "forbidden"}]);
    json!({"apiVersion": "kubereach/v1", "kind": "Collection", "metadata": {"name": "a"}, "gaps": gaps})
}

#[test]
fn a_gap_is_a_warning_and_an_absent_kind_is_only_an_assumption() {
    let (absent, unread) = (with(&[]), with(&[gap("", "Secret")]));
    assert!(absent.warnings().is_empty() && absent.assumes("The snapshot has no Secret"));
    assert_eq!(unread.warnings(), ["the snapshot is partial: the kind Secret could not be read (forbidden)"]);
    assert!(unread.assumes("(forbidden), so token Secrets are unknown") && !unread.assumes("has no Secret"));
}

#[test]
fn a_gap_in_secrets_does_not_hide_the_path_through_a_token() {
    let metadata = json!({"name": "reader", "namespace": "shop"});
    let rules = json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]}]);
    let role = json!({"kind": "Role", "metadata": metadata, "rules": rules});
    let binding = json!({
        "kind": "RoleBinding", "metadata": metadata, "roleRef": {"kind": "Role", "name": "reader"},
        "subjects": [{"kind": "User", "name": "reader"}],
    });
    let objects = [role, binding, gap("", "Secret")];
    assert_eq!([with(&objects[..2]).status("user:reader"), with(&objects).status("user:reader")], ["none", "possible"]);
}

#[test]
fn what_a_gap_hides_is_not_reported_as_absent() {
    let role = json!({"kind": "Role", "metadata": {"name": "other"}});
    let binding = |role: &str, account: &str| {
        json!({
            "kind": "RoleBinding", "metadata": {"name": role}, "roleRef": {"kind": "Role", "name": role},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": "shop"}],
        })
    };
    let dangling = |gap: Value| {
        let findings = with(&[role.clone(), binding("hidden", "deployer"), binding("other", "hidden"), gap]).findings();
        findings.iter().filter_map(|line| line.strip_prefix("dangling_binding ")).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(dangling(gap("", "Node")), "sa:shop/deployer sa:shop/hidden");
    assert_eq!(dangling(gap("rbac.authorization.k8s.io", "*")), "sa:shop/hidden");
    assert_eq!(dangling(gap("", "ServiceAccount")), "sa:shop/deployer");
}

#[test]
fn a_saved_refusal_is_a_gap() {
    let refusal = |code: u16| {
        let details = json!({"group": "rbac.authorization.k8s.io", "kind": "roles"});
        let status = json!({"kind": "Status", "metadata": {}, "reason": "Forbidden", "details": details, "code": code});
        import(format!("{status}\n{}", list(&objects()))).warnings()
    };
    assert_eq!(refusal(403), ["the snapshot is partial: the kind Role could not be read (Forbidden)"]);
    assert_eq!(refusal(404), ["input, line 1: skipped, as it is not a Kubernetes object"]);
}

#[test]
fn one_page_of_a_list_is_reported() {
    let page = json!({"kind": "List", "items": objects(), "metadata": {"continue": "abc"}});
    let warning = "the snapshot is partial: `input` is one page of several, and the next one was not found";
    assert_eq!(import(page.to_string()).warnings(), [warning]);
}

#[test]
fn an_aws_auth_that_does_not_parse_is_a_gap_and_its_other_list_counts() {
    let data = json!({"mapRoles": "- rolearn: [a", "mapUsers": "- {userarn: 'arn:aws:b', groups: ['system:masters']}"});
    let metadata = json!({"name": "aws-auth", "namespace": "kube-system"});
    let imported = with(&[json!({"kind": "ConfigMap", "metadata": metadata, "data": data})]);
    let expected = "the ConfigMap kube-system/aws-auth could not be read (`mapRoles` is not a list of mappings: ";
    assert!(imported.warnings()[0].contains(expected) && imported.assumes(expected), "{:?}", imported.warnings());
    assert_eq!(imported.status("cloud:arn:aws:b"), "open");
}
