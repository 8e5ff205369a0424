//! Each form of `kubectl` line, run by a shell.

use super::prelude::*;

pub fn cases() -> Vec<Case> {
    let signing = "certificatesigningrequests.certificates.k8s.io";
    let cases = [
        // A loop, a patch, a creation, and placeholders as variables.
        displacement("evict/eviction", "Deployment").may(&["get,list nodes", "create pods/eviction"]),
        // Without `get`, a patch names its object in a file.
        displacement("scale/one-more", "Deployment").may(&["list nodes", "patch deployments.apps/scale"]),
        theft("cordon/uncordon-own-node", "Deployment", json!({}))
            .later(short_of_disk("held"))
            .may(&["delete pods", "patch nodes home spare"]),
        // An update is a pipeline.
        theft("cordon/no-room scale/one-more", "Deployment", tolerant()).may(&[
            "get,list nodes",
            "update nodes/status",
            "get,update deployments.apps/scale",
            "get deployments.apps",
        ]),
        theft("cordon/no-room evict/delete", "Deployment", tolerant()).may(&[
            "list nodes",
            "patch nodes/status",
            "delete pods",
        ]),
        Case::via("swap-image/image").with(victim("Deployment", json!({}))).may_in("vault", &["get,update pods"]),
        Case::via("ephemeral-container/mount-token")
            .with(enforcing("vault", "baseline"))
            .with(victim("Deployment", json!({})))
            .may_in("vault", &["patch pods/ephemeralcontainers"]),
        Case::via("run-pod/account")
            .with(workload("Deployment", "vault/plain", json!({})))
            .may_in("vault", &["get,patch deployments.apps"]),
        Case::via("run-pod/account").may_in("vault", &["create,patch pods vacant"]),
        Case::via("read-secret/read").with(key()).may_in("vault", &["list secrets"]),
        Case::via("read-secret/empty-patch").with(key()).may_in("vault", &["patch secrets"]),
        Case::via("read-secret/dry-run-delete").with(key()).may_in("vault", &["deletecollection secrets"]),
        Case::via("impersonate/group").may(&["impersonate groups", "impersonate users nobody"]).to(ADMIN),
        Case::via("certificate/approve-client").may(&[
            &format!("create {signing}"),
            &format!("patch {signing}/approval"),
            "approve signers.certificates.k8s.io",
        ]),
        Case::via("exec/exec").with(victim("Deployment", json!({}))).may_in("vault", &["get pods", "create pods/exec"]),
    ];
    cases.map(Case::pasted).into()
}
