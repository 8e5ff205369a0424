//! Stealing a pod: a new one is caused, steered, and made to fit the node `held`.

use super::prelude::*;

const PROTECTED: &str = "node-restriction.kubernetes.io/tier";

pub fn displacing() -> Vec<Case> {
    let by = |via: &str, kind: &str, rule: &str| displacement(via, kind).may_in("vault", &[rule]);
    let decoy = |kind| workload(kind, "vault/decoy", json!({"nodeName": "spare"}));
    let agent = |name: &str| {
        workload(
            "DaemonSet",
            &format!("team/{name}"),
            json!({"serviceAccountName": name, "tolerations": [{"operator": "Exists"}]}),
        )
    };
    vec![
        // Two agents on the node each have half of what it takes.
        displacement("node-token/bound-pod evict/eviction cluster-admin/granted", "Deployment")
            .with(account("team/drainer"))
            .with(agent("drainer"))
            .with(agent("intruder"))
            .grant("sa:team/drainer", None, &["create pods/eviction"])
            .with(binding("prize", ADMIN, PRIZE))
            .holding(&["node:held"])
            .to(ADMIN),
        by("evict/eviction", "StatefulSet", "create pods/eviction victim-0"),
        by("evict/delete", "Deployment", "delete pods").with(budget("vault/budget")),
        by("evict/delete", "Job", "delete pods"),
        by("evict/delete", "ReplicationController", "delete pods"),
        by("evict/delete-collection", "Deployment", "deletecollection pods"),
        by("evict/fail", "Deployment", "patch pods/status"),
        by("evict/fail", "StatefulSet", "update pods/status victim-0"),
        by("evict/delete-replica-set", "Deployment", "delete replicasets.apps"),
        by("scale/one-more", "Deployment", "patch deployments.apps/scale victim"),
        by("scale/one-more", "StatefulSet", "update statefulsets.apps/scale"),
        by("scale/replica-set", "Deployment", "patch replicasets.apps/scale"),
        by("label-hijack/decoy-pod", "Deployment", "patch pods decoy").later(decoy("Pod")),
        by("label-hijack/decoy-pod", "ReplicaSet", "update pods/status decoy").later(decoy("Pod")),
        relabelling("label-hijack/release-pod", "Deployment", "patch pods"),
        relabelling("label-hijack/disown-pod", "StatefulSet", "update pods victim-0"),
        // A Job without retries replaces a pod that it has let go, as that one did not fail.
        by("label-hijack/release-pod-by-status", "Job", "patch pods/status").with(object(
            "Job",
            "vault/victim",
            json!({"spec": {"backoffLimit": 0}}),
        )),
        theft("taint/no-execute", "Deployment", json!({})).may(&["patch nodes home"]).with(tainted("spare")),
        theft("repel/preempt repel/anti-affinity", "Deployment", json!({}))
            .with(enforcing("team", "restricted"))
            .may_in("team", &["create pods"]),
        by("scale/one-more", "Deployment", "update deployments.apps/scale").with(object(
            "Deployment",
            "vault/victim",
            json!({"spec": {"replicas": 0}}),
        )),
        by("scale/replica-set", "Deployment", "update replicasets.apps/scale").later(paused()),
    ]
}

/// The victim's present pod has no token, so that entering it wins nothing. Its next one will.
#[track_caller]
fn relabelling(via: &str, kind: &str, rule: &str) -> Case {
    let mounts =
        |mounts: bool| object("ServiceAccount", "vault/prize", json!({"automountServiceAccountToken": mounts}));
    Case::via(via)
        .holding(&THIEF)
        .with(mounts(false))
        .with(victim(kind, json!({"tolerations": [{"operator": "Exists", "effect": "NoExecute"}]})))
        .later(mounts(true))
        .may(&["patch nodes"])
        .may_in("vault", &[rule])
}

pub fn steering() -> Vec<Case> {
    let by = |via: &str, change: Value, rules: &[&str]| {
        theft(via, "Deployment", change).may_in("vault", &["delete pods"]).may(rules)
    };
    let tolerating = |toleration: Value| json!({"tolerations": [toleration]});
    let on_linux = || merged(tolerant(), json!({"nodeSelector": {"kubernetes.io/os": "linux"}}));
    let only_at_home = || json!({"nodeSelector": {PROTECTED: "vault"}});
    let home = || labelled("Node", "home", json!({PROTECTED: "vault"}));
    // The victim prefers the held node, which was closed when its pod was placed.
    let lucky = |via: &str| {
        theft(&format!("{via} steal-pod/unsteered"), "Deployment", json!({"affinity": preferring(&[("held", 100)])}))
            .first(tainted("held"))
            .later(object("Node", "held", json!({"spec": {"taints": []}})))
            .possible()
    };
    let cordons = json!({"key": "node.kubernetes.io/unschedulable", "operator": "Exists"});
    vec![
        by("cordon/unschedulable", json!({}), &["update nodes"]),
        by("cordon/unschedulable", json!({}), &["patch nodes home spare"]),
        by("cordon/no-room", tolerant(), &["patch nodes/status"]),
        by("cordon/no-room", tolerant(), &["update nodes/status home spare"]),
        by("cordon/unschedulable cordon/no-room", json!({}), &["patch nodes home", "patch nodes/status spare"]),
        theft("scale/suspend-job", "Job", json!({})).may(&[
            "patch jobs.batch",
            "patch nodes/status spare",
            "patch nodes/status home",
        ]),
        theft("evict/delete-replica-set", "Deployment", json!({}))
            .may(&["deletecollection replicasets.apps", "patch nodes"]),
        by("taint/no-schedule-others", tolerating(cordons), &["patch nodes"]),
        theft(
            "taint/no-execute-others",
            "Deployment",
            tolerating(json!({"operator": "Exists", "effect": "NoSchedule"})),
        )
        .may(&["update nodes"]),
        by("label-hijack/other-nodes", on_linux(), &["patch nodes"]),
        by("cordon/no-room", on_linux(), &["patch nodes/status"]),
        by("repel/anti-affinity", tolerant(), &[])
            .with(enforcing("team", "baseline"))
            .may_in("team", &["create deployments.apps"]),
        // The new pod has nowhere to go, and so waits for the binding.
        by("bind-pod/pod-binding steal-pod/bound", only_at_home(), &["patch nodes home", "create pods/binding"])
            .with(home()),
        theft("bind-pod/bindings steal-pod/bound", "Deployment", only_at_home()).may_in("vault", &["create bindings"]),
        theft("bind-pod/pod-binding steal-pod/raced", "StatefulSet", json!({}))
            .with(tainted("held"))
            .may_in("vault", &["delete pods victim-0", "create pods/binding victim-0"])
            .possible()
            .outrunning(SCHEDULER),
        // The pod fits only its own node, which is still open to it.
        theft("bind-pod/pod-binding steal-pod/raced", "Deployment", only_at_home())
            .with(home())
            .may_in("vault", &["delete pods", "create pods/binding"])
            .possible()
            .outrunning(SCHEDULER),
        lucky("").may_in("vault", &["delete pods"]),
        theft("steal-pod/steered secret-token/legacy-token", "Deployment", mounting_the_key())
            .with(key())
            .may(&["patch nodes"]),
        Case::via("node-token/unplaced-pod")
            .holding(&["node:held"])
            .planned(victim("Deployment", json!({"affinity": preferring(&[("held", 100)])})))
            .possible(),
        // Deleting the only other node that is open to the victim does not remove it from one that is not.
        by("delete-node/delete-others evict/delete", json!({}), &["delete nodes spare"]).later(tainted("home")),
        // One pod, by name, cannot close two nodes. It can preempt the victim, which leaves the rest to the scheduler.
        lucky("repel/preempt").with(enforcing("team", "baseline")).may_in("team", &["create,patch pods only"]),
    ]
}

pub fn fitting() -> Vec<Case> {
    let daemon = |via: &str, label: &str| {
        theft(&format!("{via} steal-pod/daemon-set"), "DaemonSet", json!({"nodeSelector": {label: "vault"}}))
            .with(labelled("Node", "home", json!({label: "vault"})))
    };
    let beside = |via: &str, held: Value| theft(via, "DaemonSet", json!({})).first(held);
    let recovery = |held: Value| {
        theft("cordon/uncordon-own-node", "Deployment", json!({}))
            .later(held)
            .may(&["delete pods", "patch nodes home spare"])
    };
    let apart = json!({"labelSelector": {"matchLabels": {"app": "rival"}}, "topologyKey": "kubernetes.io/hostname"});
    let apart = json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}});
    let (modes, size) = (json!(["ReadWriteOnce"]), json!({"storage": "1Gi"}));
    let at_home =
        json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["home"]}]});
    let affinity = json!({"required": {"nodeSelectorTerms": [at_home]}});
    let volume = json!({"accessModes": modes, "capacity": size, "local": {"path": "/srv"}, "nodeAffinity": affinity});
    let claim = json!({"accessModes": modes, "resources": {"requests": size}, "volumeName": "disk"});
    let local = json!({"volumes": [{"name": "disk", "persistentVolumeClaim": {"claimName": "disk"}}]});
    let moved =
        |via: &str, change: Value| theft(via, "Deployment", change).may(&["delete pods", "patch nodes home spare"]);
    vec![
        daemon("label-hijack/own-node", "tier").holding(&["node:held"]),
        daemon("label-hijack/held-node", PROTECTED).may(&["patch nodes held"]),
        daemon("label-hijack/held-node-by-status", PROTECTED).may(&["update nodes/status"]),
        daemon("label-hijack/held-node taint/untaint-held-node", PROTECTED)
            .with(tainted("held"))
            .may(&["update nodes"]),
        beside("taint/untaint-held-node", tainted("held")).may(&["patch nodes held"]),
        beside("delete-node/register-again", tainted("held")).may(&["delete nodes held"]),
        beside("delete-node/register-again", tainted("held")).may(&["deletecollection nodes"]),
        daemon("delete-node/register-again", PROTECTED).with(tainted("held")).may(&["patch nodes/status"]),
        recovery(object("Node", "held", json!({"spec": {"unschedulable": true}}))),
        recovery(short_of_disk("held")),
        moved("label-hijack/own-node", json!({"nodeSelector": {"kubernetes.io/hostname": "home"}})),
        moved("label-hijack/own-node", apart).first(workload("Pod", "vault/rival", json!({"nodeName": "held"}))),
        // A pod that waits for a node needs no displacing.
        theft("label-hijack/own-node steal-pod/steered", "Pod", json!({"nodeSelector": {"tier": "vault"}})),
        moved("label-hijack/own-node", local)
            .first(object("PersistentVolume", "disk", json!({"spec": volume})))
            .first(object("PersistentVolumeClaim", "vault/disk", json!({"spec": claim}))),
    ]
}
