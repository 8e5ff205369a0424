//! Ways to a stronger role.

use super::prelude::*;

const PARTNER: &str = "sa:team/partner";

pub fn cases() -> Vec<Case> {
    let to_admin = |via: &str, rules: &[&str]| Case::via(&format!("{via} cluster-admin/granted")).may(rules).to(ADMIN);
    let in_vault = |via: &str, rules: &[&str]| Case::via(via).may_in("vault", rules);
    let own = || binding("own", "own", INTRUDER);
    let selectors = json!({"clusterRoleSelectors": [{"matchLabels": {"feeds": "own"}}]});
    let aggregated = || object("ClusterRole", "own", json!({"aggregationRule": selectors}));
    let minter = || role("vault/minter", &["create serviceaccounts/token"]);
    let mapped = json!({"data": {"mapUsers": "- {userarn: 'arn:aws:iam::000000000000:user/ops', username: ops}"}});
    let aws_auth =
        |rule: &str| Case::via("aws-auth/add-mapping").may_in("kube-system", &[rule]).to("group:system:masters");
    vec![
        to_admin("bind/new-binding", &["create clusterrolebindings.rbac", "bind clusterroles.rbac"]),
        to_admin(
            "bind/existing-binding",
            &["update clusterrolebindings.rbac ops", "bind clusterroles.rbac cluster-admin"],
        )
        .with(binding("ops", ADMIN, "group:ops")),
        in_vault("bind/new-binding", &["create rolebindings.rbac", "bind clusterroles.rbac edit"]),
        in_vault("bind/new-binding", &["create rolebindings.rbac", "bind roles.rbac minter"]).with(minter()),
        in_vault("bind/existing-binding", &["patch rolebindings.rbac", "bind roles.rbac"])
            .with(minter())
            .with(binding("vault/minters", "vault/minter", "group:ops")),
        to_admin("hand-over/own-role bind/new-binding", &["bind clusterroles.rbac"])
            .with(account("team/partner"))
            .grant(PARTNER, None, &["create clusterrolebindings.rbac"])
            .holding(&[INTRUDER, PARTNER]),
        to_admin("escalate/held-role", &["patch,escalate clusterroles.rbac"]),
        to_admin("escalate/held-role", &["update,escalate clusterroles.rbac own"]).with(role("own", &[])).with(own()),
        to_admin("escalate/held-role", &["update,escalate clusterroles.rbac own"]).with(aggregated()).with(own()),
        in_vault("escalate/held-role", &["patch,escalate roles.rbac"]),
        in_vault("escalate/write-and-bind", &["create,escalate,bind roles.rbac", "create rolebindings.rbac"]),
        to_admin(
            "escalate/write-and-bind",
            &["create,escalate clusterroles.rbac", "bind clusterroles.rbac new", "create clusterrolebindings.rbac"],
        ),
        to_admin(
            "escalate/emptied-role",
            &["patch,escalate clusterroles.rbac other", "create clusterrolebindings.rbac"],
        )
        .with(role("other", &["get secrets"])),
        to_admin("hand-over/own-binding escalate/held-role", &["escalate clusterroles.rbac"])
            .with(account("team/partner"))
            .grant(PARTNER, None, &["patch clusterroles.rbac", "patch clusterrolebindings.rbac"])
            .holding(&[INTRUDER, PARTNER]),
        to_admin("impersonate/user", &["impersonate users system:node:home"]).with(binding(
            "home",
            ADMIN,
            "user:system:node:home",
        )),
        to_admin("impersonate/absent-account", &["impersonate serviceaccounts nobody"]).with(binding(
            "team",
            ADMIN,
            "group:system:serviceaccounts:vault",
        )),
        Case::via("impersonate/group token-request/request")
            .may(&["impersonate users bob", "impersonate groups system:nodes"])
            .grant("group:system:nodes", None, &["create serviceaccounts/token"]),
        Case::via("escalate/new-role").may(&["create,patch,escalate roles.rbac", "create rolebindings.rbac"]),
        to_admin("aggregate/labelled-role", &["create,escalate clusterroles.rbac"]).with(aggregated()).with(own()),
        to_admin("aggregate/labelled-role", &["patch,escalate clusterroles.rbac feeder"])
            .with(aggregated())
            .with(own())
            .with(role("feeder", &[])),
        to_admin("absent-role/create", &["create,escalate clusterroles.rbac"]).with(own()),
        to_admin("absent-role/delete-and-create", &["create,delete,escalate clusterroles.rbac"])
            .with(role("own", &[]))
            .with(own()),
        in_vault("absent-role/create", &["create,escalate roles.rbac"]).with(binding(
            "vault/own",
            "vault/own",
            INTRUDER,
        )),
        aws_auth("update configmaps aws-auth").with(object("ConfigMap", "kube-system/aws-auth", mapped)),
        aws_auth("create configmaps")
            .with(labelled("Node", "home", json!({"eks.amazonaws.com/nodegroup": "a"})))
            .possible(),
        Case::via("bind/new-binding")
            .grant("group:ops", Some("vault"), &["create rolebindings.rbac", "bind clusterroles.rbac admin"])
            .holding(&["group:ops"]),
        to_admin("impersonate/user bind/new-binding", &["impersonate users ops"]).grant(
            "user:ops",
            None,
            &["create clusterrolebindings.rbac", "bind clusterroles.rbac"],
        ),
        in_vault("hand-over/own-role escalate/held-role", &["patch roles.rbac", "create rolebindings.rbac"])
            .with(account("team/partner"))
            .grant(PARTNER, Some("vault"), &["escalate roles.rbac"])
            .holding(&[INTRUDER, PARTNER]),
    ]
}
