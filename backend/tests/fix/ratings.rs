//! A change is rated `low` only where the snapshot shows that nothing relies on what it takes away.

use serde_json::json;

use super::cases::base;
use super::planned::{Planned, texts};
use crate::fixture::ClusterFixture;
use crate::objects::{merged, object, token_secret, workload};

fn ratings(fixture: &ClusterFixture) -> String {
    let changes = &Planned::of(fixture, &["--pin=sa:vault/prize", "--pin=workload:*"]).plan["changes"];
    format!("{} {}", texts(changes, "kind").join(","), texts(changes, "risk").join(","))
}

#[test]
fn a_token_may_be_in_use_unless_the_api_server_refuses_it() {
    let reader = base().completed().grant("user:ann", "vault", &["list secrets"]);
    let token = token_secret("vault/token", "prize");
    assert_eq!(ratings(&reader.clone().with(token.clone())), "delete-credential medium");

    let unused = json!({"metadata": {"labels": {"kubernetes.io/legacy-token-invalid-since": "2025-01-01"}}});
    assert_eq!(ratings(&reader.clone().with(merged(token.clone(), unused.clone()))), "delete-credential low");
    let partial = base().grant("user:ann", "vault", &["list secrets"]).with(merged(token.clone(), unused));
    assert_eq!(ratings(&partial), "delete-credential medium");

    let mounts = json!({"volumes": [{"name": "token", "secret": {"secretName": "token"}}]});
    let mounted = reader.with(token).running(workload("Deployment", "vault/job", mounts), "other");
    assert_eq!(ratings(&mounted), "delete-credential high");
}

#[test]
fn an_empty_namespace_shows_nothing_of_the_pods_that_are_run_there() {
    let team =
        base().completed().with(object("Namespace", "team", json!({}))).grant("user:ann", "team", &["create pods"]);
    assert_eq!(ratings(&team), "enforce-pod-security medium");
    let in_use = team.running(workload("Deployment", "team/app", json!({})), "other");
    assert_eq!(ratings(&in_use), "enforce-pod-security low");
    let runner = in_use.grant("sa:team/default", "team", &["create pods"]);
    assert_eq!(ratings(&runner), "remove-permission,enforce-pod-security medium,medium");
}
