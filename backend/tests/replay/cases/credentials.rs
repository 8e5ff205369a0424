//! Tokens, Secrets, certificates and impersonation.

use super::prelude::*;

const ASK: &str = "create certificatesigningrequests.certificates.k8s.io";

pub fn cases() -> Vec<Case> {
    [tokens(), secrets(), certificates(), impersonation(), pairs()].into_iter().flatten().collect()
}

fn tokens() -> Vec<Case> {
    let finished = object("Pod", "vault/victim", json!({"status": {"phase": "Succeeded"}}));
    let on_held = || victim("Pod", json!({"nodeName": "held"}));
    let joiners = |via: &str| Case::via(via).grant(BOOTSTRAPPERS, None, &["get nodes"]).to(BOOTSTRAPPERS).possible();
    vec![
        Case::via("node-token/bound-pod").with(on_held()).holding(&[KUBELET]),
        Case::via("node-token/bound-pod").with(on_held()).later(finished).holding(&["node:held"]),
        Case::via("token-request/request").may_in("vault", &["create serviceaccounts/token prize"]),
        Case::via("create-account/create token-request/request")
            .with(binding("awaiting", ADMIN, "sa:vault/absent"))
            .may_in("vault", &["create serviceaccounts", "create serviceaccounts/token"])
            .to(ADMIN),
        Case::via("create-account/create run-pod/account")
            .with(binding("awaiting", ADMIN, "sa:vault/absent"))
            .may_in("vault", &["create serviceaccounts", "create pods"])
            .with(enforcing("vault", "baseline"))
            .to(ADMIN),
        joiners("bootstrap-token/written").may_in("kube-system", &["create secrets"]),
        joiners("bootstrap-token/existing").with(bootstrap_token()).may_in("kube-system", &["get secrets"]),
    ]
}

fn secrets() -> Vec<Case> {
    let read = |variant: &str, rule: &str| {
        Case::via(&format!("read-secret/{variant} secret-token/legacy-token")).with(key()).may_in("vault", &[rule])
    };
    let mint = |rules: &[&str]| {
        // A snapshot with no Secret at all would not show that a name is free.
        Case::via("mint-token/new-secret").with(token_secret("team/other", "default")).may_in("vault", rules)
    };
    let repoint = |rules: &[&str]| {
        Case::via("mint-token/repoint-secret").with(token_secret("vault/weak", "default")).may_in("vault", rules)
    };
    let user = || victim("Pod", merged(mounting_the_key(), json!({"nodeName": "held"})));
    vec![
        read("read", "get secrets key"),
        read("read", "list secrets key"),
        read("read", "watch secrets"),
        read("empty-patch", "patch secrets key"),
        read("dry-run-delete", "deletecollection secrets"),
        Case::via("mounted-secret/on-node").with(key()).with(user()).holding(&[KUBELET]),
        Case::via("mounted-secret/in-pod").with(key()).with(user()).holding(&["pod:vault/victim"]),
        mint(&["create,list secrets"]),
        mint(&["create,deletecollection secrets"]),
        mint(&["create secrets", "get secrets vacant"]),
        mint(&["create,patch secrets vacant"]),
        repoint(&["patch secrets weak"]),
        repoint(&["update,get secrets"]),
    ]
}

fn certificates() -> Vec<Case> {
    let approve = |via: &str, approval: &str, signer: &str| {
        let approval = approval.replace("approval", "certificatesigningrequests.certificates.k8s.io/approval");
        Case::via(via).may(&[ASK, &approval, &format!("approve signers.certificates.k8s.io kubernetes.io/{signer}")])
    };
    vec![
        approve("certificate/approve-client", "patch approval", "kube-apiserver-client"),
        approve("certificate/approve-client", "update approval only", "*")
            .with(binding("ops", ADMIN, "group:ops"))
            .to(ADMIN),
        approve("certificate/approve-kubelet node-token/bound-pod", "update approval", "kube-apiserver-client-kubelet")
            .with(victim("Deployment", json!({}))),
        Case::via("certificate/automatic-kubelet")
            .may(&[ASK, &format!("{ASK}/nodeclient"), &ASK.replace("create", "list")])
            .to(KUBELET),
    ]
}

fn impersonation() -> Vec<Case> {
    vec![
        Case::via("impersonate/account").may_in("vault", &["impersonate serviceaccounts prize"]),
        Case::via("impersonate/account").with(binding("vault/editor", "edit", INTRUDER)),
        Case::via("impersonate/user")
            .with(binding("boss", ADMIN, "user:boss"))
            .may(&["impersonate users boss"])
            .to(ADMIN),
        Case::via("impersonate/group").may(&["impersonate groups", "impersonate users nobody"]).to(ADMIN),
        Case::via("impersonate/group")
            .may(&["impersonate groups system:masters"])
            .may_in("team", &["impersonate serviceaccounts"])
            .to(ADMIN),
        Case::via("impersonate/kubelet node-token/bound-pod")
            .with(victim("Deployment", json!({})))
            .may(&["impersonate groups system:nodes", "impersonate users system:node:home"]),
    ]
}

/// One technique, used twice in a path: its second object must not clash with its first.
fn pairs() -> Vec<Case> {
    let twice = |via: &str, [first, second]: [&str; 2]| {
        theft(via, "Deployment", json!({"tolerations": [{"operator": "Exists", "effect": "NoExecute"}]}))
            .with(account("team/one"))
            .with(account("team/other"))
            .grant(first, None, &["delete pods"])
            .grant(second, None, &["patch nodes home spare"])
    };
    let accounts = ["sa:team/one", "sa:team/other"];
    vec![
        twice("mint-token/new-secret", accounts).may_in("team", &["create,get secrets"]),
        twice("bootstrap-token/written", ["group:system:bootstrappers:one", "group:system:bootstrappers:other"])
            .may_in("kube-system", &["create secrets"])
            .possible(),
        Case::via("certificate/automatic-kubelet")
            .with(account("team/one"))
            .with(account("team/other"))
            .with(workload("Pod", "team/one", json!({"nodeName": "home", "serviceAccountName": "one"})))
            .with(workload("Pod", "team/other", json!({"nodeName": "spare", "serviceAccountName": "other"})))
            .grant(accounts[0], Some("vault"), &["create secrets"])
            .grant(accounts[1], Some("vault"), &["get secrets"])
            .may(&[ASK, &format!("{ASK}/nodeclient"), &ASK.replace("create", "get")]),
    ]
}
