use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::admission::cache::reads::{Digest, Reads};
use crate::admission::engines::descriptor::Snapshot;
use crate::admission::lang::cel::fixtures::{creation, partial, privileged_skeleton};
use crate::admission::lang::rego::fixtures::ask_each;
use crate::admission::policy::Part;
use crate::admission::policy::Policy;
use crate::model::Cluster;

const MAIN: &str = r#"
main = {"response": {"allowed": true, "patch": base64.encode(json.marshal(patch))}} { count(patch) > 0 }
else = {"response": {"allowed": count(deny) == 0, "status": {"message": concat(", ", deny)}}}
patch["never"] { false }"#;
const DENY: &str = r#"
deny[sprintf("%v is privileged", [c.name])] { c := input.request.object.spec.containers[_]; c.securityContext.privileged }"#;
const PATCH: &str = r#"
patch[{"op": "add", "path": "/metadata/labels/sidecar", "value": "on"}] { input.request.object.metadata.annotations.inject }"#;

fn load(cluster: &Cluster) -> Vec<Box<dyn Policy>> {
    super::load(Snapshot { cluster, hooks: &[], kyverno_version: None })
}

fn loaded(module: &str) -> [Value; 1] {
    let metadata = json!({"namespace": "opa", "name": "main", "labels": {"openpolicyagent.org/policy": "rego"}});
    [json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"main.rego": module}})]
}

/// `main` must define `deny` and `patch` as the OPA library's does.
fn assert_that_only_a_patch_avoids_the_denial(main: &str) {
    let example = creation(json!({}));
    let request = partial(&example, &privileged_skeleton());
    for (rules, is_denied) in [(DENY.to_owned(), true), (format!("{DENY}{PATCH}"), false)] {
        let answers = ask_each(&loaded(&format!("{main}{rules}")), load, |policy, rbac| {
            let is_unchanged = policy.mutate_partial(rbac, &request) == request.object;
            (!policy.admits_if(rbac, &request).is_satisfiable(), is_unchanged)
        });
        assert_eq!(answers, [(is_denied, is_denied)], "{rules}");
    }
}

#[test]
fn a_denial_is_proved_unless_the_attacker_can_get_a_patch() {
    assert_that_only_a_patch_avoids_the_denial(&format!("package system{MAIN}"));
}

#[test]
#[ignore = "needs the reference corpus"]
fn the_librarys_main_denies_unless_the_attacker_can_get_a_patch() {
    let beside_project = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared");
    let shared = std::env::var_os("KUBEREACH_SHARED").map_or_else(beside_project, PathBuf::from);
    assert_that_only_a_patch_avoids_the_denial(
        &std::fs::read_to_string(shared.join("reference/sources/opa_main.rego")).unwrap(),
    );
}

#[test]
fn each_part_reads_what_decides_the_verdict_but_not_the_message() {
    for part in [Part::Validation, Part::Mutation] {
        let digests = ask_each(&loaded(&format!("package system{MAIN}{DENY}")), load, |policy, _| {
            let mut reads = Reads::default();
            policy.reads(part, &mut reads);
            [("a", true), ("b", true), ("a", false)].map(|(name, privileged)| {
                let pod =
                    json!({"spec": {"containers": [{"name": name, "securityContext": {"privileged": privileged}}]}});
                let mut digest = Digest::of(());
                reads.digest(&creation(pod), &mut digest);
                digest.wide()
            })
        });
        let [privileged, renamed, unprivileged] = digests[0];
        assert_eq!(privileged, renamed);
        assert_ne!(privileged, unprivileged);
    }
}
