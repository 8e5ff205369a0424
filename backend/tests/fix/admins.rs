//! A plan never chooses among administrators.

use serde_json::json;

use super::cases::{base, shared_binding};
use super::planned::Planned;
use crate::objects::binding;
use crate::program::output;

const PIN_ADMIN: &str = "--pin=sa:vault/prize";

#[test]
fn undeclared_admins_all_stay_and_the_plan_asks() {
    // Neither a pin nor a declaration of someone who is no human admin answers the question.
    for answer in ["--possible", "--pin=user:bob", "--admin=sa:vault/prize", "--admin=user:absent"] {
        let planned = Planned::of(&shared_binding(), &[answer]);
        let mut asked = planned.plan["undeclaredAdmins"].as_array().unwrap().clone();
        asked.sort_by_key(ToString::to_string);
        assert_eq!(asked, ["group:admins", "user:bob"], "{answer}");
        assert_eq!([planned.status("group:admins"), planned.status("user:bob")], ["open", "open"], "{answer}");
    }
    let text = output(&mut shared_binding().command("fix", &[]));
    for part in ["WHO IS MEANT TO BE CLUSTER ADMIN?", "--admin group:admins\n", "--admin user:bob\n"] {
        assert!(text.contains(part), "{text}");
    }
}

#[test]
fn once_an_admin_is_declared_the_others_go() {
    let planned = Planned::of(&shared_binding(), &["--admin=user:bob"]);
    assert_eq!(planned.plan["undeclaredAdmins"], json!([]));
    assert_eq!([planned.status("group:admins"), planned.status("user:bob")], ["none", "open"]);
}

#[test]
fn whoever_may_impersonate_an_admin_by_name_is_one_too() {
    let fixture = base()
        .with(binding("root", "cluster-admin", "user:root"))
        .grant("group:sre", "", &["impersonate users root"])
        .grant("user:ann", "", &["impersonate users"]);
    let planned = Planned::of(&fixture, &[PIN_ADMIN]);
    assert_eq!([planned.status("group:sre"), planned.status("user:ann")], ["open", "none"]);
}

#[test]
fn a_group_that_everyone_is_in_is_no_administrator() {
    let planned = Planned::of(&base().with(binding("all", "cluster-admin", "user:system:anonymous")), &[PIN_ADMIN]);
    assert_eq!(planned.titles(), ["Remove user:system:anonymous from ClusterRoleBinding all"]);
}
