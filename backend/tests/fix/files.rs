//! A plan's file: where it is written, and what it does as an input.

use std::fs;

use serde_json::{Value, json};

use super::cases::{base, shared_binding};
use super::planned::Planned;
use crate::fixture::{ClusterFixture, route};
use crate::objects::{account, binding, merged, token_secret};
use crate::program::{BINARY, kubereach, output, project, refusal};

fn document(kind: &str, target: Value, patch: Value) -> Value {
    json!({"apiVersion": "kubereach/v1", "kind": kind, "metadata": {"name": "one"}, "target": target, "patch": patch})
}

fn admin_binding() -> Value {
    json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "name": "prize"})
}

/// The status of `vault/prize`, and the warnings about what was skipped.
fn read(fixture: &ClusterFixture) -> (String, String) {
    let done = fixture.command("paths", &["--from=sa:vault/prize", "--format=json"]).assert().success();
    let output = done.get_output();
    let warnings = String::from_utf8_lossy(&output.stderr);
    let skipped = warnings.lines().filter(|warning| warning.contains("skipped")).collect();
    (route(&serde_json::from_slice(&output.stdout).unwrap()), skipped)
}

#[test]
fn a_patch_that_does_not_fit_is_skipped_as_a_whole() {
    let patch = |name: &str| json!([{"op": "remove", "path": "/subjects/0"}, {"op": "test", "path": "/metadata/name", "value": name}]);
    assert_eq!(read(&base().with(document("Patch", admin_binding(), patch("prize")))), ("none".into(), String::new()));
    let (status, warning) = read(&base().with(document("Patch", admin_binding(), patch("other"))));
    assert_eq!(status, "open");
    assert!(
        warning.contains("skipped, as the patch does not fit ClusterRoleBinding prize at `/metadata/name`"),
        "{warning}"
    );
}

#[test]
fn a_deletion_needs_its_object_in_an_earlier_input() {
    let deletion = document("Deletion", admin_binding(), Value::Null);
    assert_eq!(read(&base().with(deletion.clone())), ("none".into(), String::new()));
    assert!(
        read(&base().with(deletion.clone()).with(deletion)).1.contains("no earlier input has ClusterRoleBinding prize")
    );
}

#[test]
fn a_malformed_document_is_refused() {
    for (document, cause) in [
        (document("Patch", admin_binding(), Value::Null), "`patch`: a Patch needs one"),
        (document("Patch", admin_binding(), json!([{"op": "shred", "path": "/a"}])), "unknown variant `shred`"),
        (document("Deletion", json!({"kind": "Secret", "name": "a"}), Value::Null), "missing field `apiVersion`"),
        (document("Patch", admin_binding(), json!([{"op": "add", "path": "/subjects", "value": 1}])), "`subjects`"),
    ] {
        let message = refusal(&mut base().with(document).command("scan", &[]));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_deleted_token_is_not_inferred_from_its_accounts_list() {
    let listing = merged(account("vault/prize"), json!({"secrets": [{"name": "prize-token"}]}));
    let fixture = base().with(listing).with(token_secret("vault/prize-token", "prize"));
    let planned = Planned::of(&fixture.grant("user:ann", "vault", &["get secrets"]), &["--pin=sa:vault/prize"]);
    assert_eq!((planned.titles().len(), planned.status("user:ann")), (1, json!("none")));
}

#[test]
fn an_empty_plan_is_an_input_too() {
    let planned = Planned::of(&base(), &["--pin=sa:vault/prize"]);
    assert_eq!(planned.titles(), [""; 0]);
    assert_eq!(planned.assert_proven().status("node:home"), "open");
}

#[test]
fn a_hostile_name_stays_text() {
    let name = "x\n---\nkind: Namespace # '$(id)' \u{1b}[2J";
    let fixture = shared_binding().with(binding(name, "cluster-admin", &format!("user:{name}")));
    let planned = Planned::of(&fixture, &["--admin=group:admins"]);
    assert_eq!(planned.assert_proven().status(&format!("user:{name}")), "none");
    for flags in [&[][..], &["--admin=group:admins"], &["--admin=group:admins", "--format=sh"]] {
        let text = output(&mut fixture.command("fix", flags));
        assert!(!text.contains("\n---") && !text.contains('\u{1b}'), "{text}");
    }
}

#[test]
fn a_plan_that_version_0_1_0_wrote_still_applies() {
    let files = ["fixtures/demo.yaml", "fixtures/plans/0.1.0.yaml"].map(project);
    for (foothold, status) in [("node:batch-1", "blocked"), ("node:web-1", "possible"), ("node:platform-1", "open")] {
        let mut paths = kubereach(&["paths", "--from", foothold, "--format=json"]);
        let done = paths.args(&files).assert().success().stderr("");
        let found: Value = serde_json::from_slice(&done.get_output().stdout).unwrap();
        assert_eq!(found["status"], status, "{foothold}");
    }
}

#[test]
fn the_script_stops_when_it_cannot_ask_the_cluster() {
    let script = output(&mut shared_binding().command("fix", &["--admin=group:admins", "--format=sh"]));
    let run = |get: &str| {
        let kubectl = format!("kubectl() {{ if [ \"$1\" = get ]; then {get}; else echo \"$1\"; fi; }}");
        assert_cmd::Command::new("sh").args(["-c", &format!("{kubectl}\n{script}\necho end")]).assert()
    };
    run("echo found").success().stdout("patch\npatch\nend\n");
    run("true").success().stdout("end\n");
    run("return 1").failure().stdout("");
}

#[test]
#[cfg(unix)]
fn a_plan_is_not_written_over_an_input_under_any_name() {
    let folder = tempfile::tempdir().unwrap();
    let (path, cluster) = (|name| folder.path().join(name), shared_binding().text());
    let run = |line: &str| {
        let mut command = kubereach(&line.split(' ').collect::<Vec<_>>());
        command.current_dir(&folder);
        command
    };
    fs::create_dir(path("in")).unwrap();
    fs::write(path("in/a.json"), &cluster).unwrap();
    fs::hard_link(path("in/a.json"), path("hard.json")).unwrap();
    std::os::unix::fs::symlink(path("in/a.json"), path("soft.json")).unwrap();
    output(&mut run("import in --name stored"));
    for line in [
        "fix in/a.json --out in/../in/a.json",
        "fix in --out in/a.json",
        "fix in --out hard.json",
        "fix --demo hard.json --out soft.json",
        "fix --snapshot stored --out kubereach.db",
    ] {
        assert!(refusal(&mut run(line)).contains("would overwrite the input"), "{line}");
    }
    let mut redirected = std::process::Command::new(BINARY);
    redirected.args(["fix", "-", "--out"]).arg(path("hard.json")).stdin(fs::File::open(path("in/a.json")).unwrap());
    assert_eq!(redirected.output().unwrap().status.code(), Some(2));
    refusal(&mut run("import in --db hard.json"));
    assert_eq!(fs::read_to_string(path("in/a.json")).unwrap(), cluster);

    // An earlier plan is no input.
    fs::write(path("plan.yaml"), "earlier").unwrap();
    output(&mut run("fix --snapshot stored --out plan.yaml"));
    assert!(fs::read_to_string(path("plan.yaml")).unwrap().starts_with("# A kubereach fix plan"));
}
