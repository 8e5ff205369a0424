//! What the deletion of nodes does, and what a kubelet can do without NodeRestriction.

use super::prelude::*;

/// Each waits about a minute for the pods of a deleted node to be collected.
pub fn deleting() -> Vec<Case> {
    let others = |via: &str, rule: &str| theft(via, "Deployment", tolerant()).may(&[rule]);
    // A pod of one's own keeps the victim off the other nodes, but cannot preempt it.
    let critical = || merged(tolerant(), json!({"priorityClassName": "system-node-critical"}));
    let home = |via: &str, rule: &str| {
        theft(via, "StatefulSet", critical())
            .with(enforcing("team", "baseline"))
            .may_in("team", &["create pods"])
            .may(&[rule])
    };
    vec![
        others("delete-node/delete-others", "delete nodes"),
        others("delete-node/delete-collection-others", "deletecollection nodes"),
        others("delete-node/absent-owner-others", "patch nodes"),
        home("delete-node/delete", "delete nodes home"),
        home("delete-node/delete-collection", "deletecollection nodes"),
        home("delete-node/absent-owner", "update nodes/status home"),
    ]
}

pub fn unrestricted() -> Vec<Case> {
    let kubelet = |via: &str| Case::via(via).holding(&[KUBELET]);
    vec![
        kubelet("run-pod/account"),
        kubelet("host-pod/privileged").to("node:home"),
        kubelet("token-request/request").with(binding("nodes", "system:node", "group:system:nodes")),
    ]
}
