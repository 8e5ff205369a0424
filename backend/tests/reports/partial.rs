//! `diff` against a partial snapshot: what it cannot show is no change, and what it can show still is.

use serde_json::{Value, json};

use super::diff::{assert_change, changes_in};
use super::states::{Folder, State};
use crate::fixture::ClusterFixture;
use crate::objects::{RBAC, binding, budget, enforcing, token_secret, victim, workload};
use crate::program::{self, items, kubereach, output, shared};

/// As the tool's dump has it: only the objects of these kinds, and the record that an import makes of the tool.
fn dumped(fixture: &ClusterFixture, tool: &str, kinds: &str) -> State {
    let mut list: Value = serde_json::from_str(&fixture.text()).unwrap();
    list["items"].as_array_mut().unwrap().retain(|object| kinds.split(' ').any(|kind| object["kind"] == kind));
    let record = json!({"apiVersion": "kubereach/v1", "kind": "Collection", "metadata": {"name": tool}});
    State(format!("# A dump\n---\n{list}")).with(record)
}

fn kubehound(fixture: &ClusterFixture) -> State {
    dumped(fixture, "KubeHound", "Node Pod Role ClusterRole RoleBinding ClusterRoleBinding")
}

/// Its paths turn on a namespace's label, a disruption budget, a Secret, and a controller without pods.
fn guarded() -> ClusterFixture {
    let fixture = ClusterFixture::new().running(victim("Deployment", json!({})), "home").with(budget("vault/keep"));
    let fixture = fixture.agent("thief", "", &["create pods/eviction"]);
    let fixture = fixture.with(enforcing("shop", "baseline")).grant("user:ann", "shop", &["create pods"]);
    let fixture = fixture.with(token_secret("vault/legacy", "prize")).grant("user:bob", "vault", &["get secrets"]);
    fixture.with(workload("CronJob", "vault/nightly", json!({"serviceAccountName": "prize", "nodeName": "home"})))
}

#[track_caller]
fn assert_only_unseen(diff: &Value) {
    assert_eq!(["opened", "closed", "changed"].map(|list| changes_in(diff, list)).concat(), [""; 0]);
    assert!(!items(&diff["unseen"]).is_empty());
}

#[test]
fn what_a_gap_hides_does_not_pass_for_closed() {
    let partial = State::demo().without(&["\nkind: RoleBinding"]).with_gap(RBAC, "RoleBinding");
    let diff = State::demo().diff(&partial);
    assert_change(&diff, "unseen", "rce_weak_ns/sa:platform/backup: RoleBinding backup unseen");
    assert_only_unseen(&diff);
    assert!(diff["warnings"].to_string().contains("The new snapshot is partial"), "{}", diff["warnings"]);
}

#[test]
fn what_a_dump_never_holds_neither_opens_nor_closes_anything() {
    let (whole, basic) = (State::of(&guarded()), "Node Pod ServiceAccount ClusterRole RoleBinding ClusterRoleBinding");
    let diff = whole.diff(&kubehound(&guarded()));
    assert_change(&diff, "unseen", "exposure/user:bob open>none: Secret legacy unseen");
    assert!(
        changes_in(&diff, "unseen")
            .iter()
            .any(|line| line.contains("ann blocked>open") && line.contains("shop unseen"))
    );
    for dump in [
        kubehound(&guarded()),
        dumped(&guarded(), "RbacPoliceFolder", basic),
        dumped(&guarded(), "Kubesplaining", &format!("{basic} Namespace Secret Deployment CronJob")),
    ] {
        assert_only_unseen(&whole.diff(&dump));
        assert_only_unseen(&dump.diff(&whole));
    }
    let folder = Folder::with(&[("old.yaml", &whole.0), ("new.yaml", &kubehound(&guarded()).0)]);
    let text = output(&mut folder.run("diff old.yaml new.yaml --fail-on low --allow-partial"));
    assert!(text.contains("NOT COMPARABLE") && !text.contains("was removed"), "{text}");
    assert_eq!(folder.verdict("diff old.yaml new.yaml --fail-on low").0, 2);
}

#[test]
fn what_a_dump_does_hold_still_opens_a_path() {
    let bound = guarded().with(binding("oops", "cluster-admin", "user:eve"));
    let running =
        guarded().running(workload("Deployment", "vault/new", json!({"serviceAccountName": "prize"})), "other");
    for (old, new) in [
        (State::of as fn(&ClusterFixture) -> State, kubehound as fn(&ClusterFixture) -> State),
        (kubehound, State::of),
        (kubehound, kubehound),
    ] {
        let diff = old(&guarded()).diff(&new(&bound));
        assert_change(&diff, "opened", "exposure/user:eve none>open: ClusterRoleBinding oops added");
        let opened = changes_in(&old(&guarded()).diff(&new(&running)), "opened");
        let is_reported = |line: &String| line.starts_with("exposure/node:other none>open") && line.contains(" added");
        assert!(opened.iter().any(is_reported), "{opened:#?}");
    }
}

#[test]
#[ignore = "needs the reference corpus"]
fn a_real_cluster_does_not_differ_from_other_tools_dumps_of_it() {
    let whole = shared("corpus/addons/snapshot");
    for dump in ["forms/kubehound_addons_01jd5w8x3k7q2m9r4t6v0yzabc.tar.gz", "rbac-police-collect.json"] {
        let dump = shared(&format!("corpus/addons/{dump}"));
        assert_only_unseen(&program::json(&mut kubereach(&["diff", &whole, &dump])));
        assert_only_unseen(&program::json(&mut kubereach(&["diff", &dump, &whole])));
    }
}
