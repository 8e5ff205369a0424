//! Running pods of one's own, and getting into those of others.

use super::prelude::*;

#[track_caller]
fn run(rule: &str) -> Case {
    Case::via("run-pod/account").with(enforcing("vault", "restricted")).may_in("vault", &[rule])
}

#[track_caller]
fn rewrite(kind: &str, rule: &str) -> Case {
    run(rule).with(workload(kind, "vault/plain", json!({})))
}

pub fn launching() -> Vec<Case> {
    let host =
        |variant: &str, rule: &str| Case::via(&format!("host-pod/{variant}")).may_in("team", &[rule]).to("node:home");
    let (modes, size) = (json!(["ReadWriteOnce"]), json!({"storage": "1Gi"}));
    let volume = json!({"accessModes": modes, "capacity": size, "hostPath": {"path": "/run"}});
    let claim = json!({"accessModes": modes, "resources": {"requests": size}, "volumeName": "disk"});
    let paused = object("Deployment", "vault/plain", json!({"spec": {"paused": true}}));
    let on_delete = |kind| {
        let strategy = json!({"spec": {"updateStrategy": {"type": "OnDelete"}}});
        merged(workload(kind, "vault/plain", json!({})), strategy)
    };
    vec![
        run("create pods"),
        run("create,patch pods vacant"),
        run("create deployments.apps"),
        run("create replicasets.apps"),
        run("create statefulsets.apps"),
        run("create daemonsets.apps"),
        run("create jobs.batch"),
        run("create replicationcontrollers"),
        rewrite("Deployment", "patch deployments.apps plain").later(paused),
        rewrite("Deployment", "update replicasets.apps"),
        run("update statefulsets.apps").with(on_delete("StatefulSet")),
        run("patch daemonsets.apps").with(on_delete("DaemonSet")),
        rewrite("ReplicationController", "patch replicationcontrollers"),
        host("privileged", "create pods").with(tainted("home")),
        host("privileged", "create daemonsets.apps"),
        host("host-process", "create jobs.batch").with(labelled(
            "Node",
            "home",
            json!({"kubernetes.io/os": "windows"}),
        )),
        host("persistent-volume", "create pods")
            .with(enforcing("team", "restricted"))
            .may(&["create persistentvolumes"]),
        host("free-volume", "create pods").with(enforcing("team", "restricted")).with(object(
            "PersistentVolume",
            "disk",
            json!({"spec": volume}),
        )),
        host("existing-claim", "create pods")
            .with(enforcing("team", "restricted"))
            .with(object("PersistentVolume", "disk", json!({"spec": volume})))
            .with(object("PersistentVolumeClaim", "team/disk", json!({"spec": claim}))),
        run("create pods").with(tainted("held")).with(tainted("home")).with(tainted("spare")),
    ]
}

/// Each waits for the next full minute.
pub fn on_schedule() -> Vec<Case> {
    vec![run("create cronjobs.batch"), rewrite("CronJob", "patch cronjobs.batch")]
}

pub fn entering() -> Vec<Case> {
    let enter = |via: &str, change: Value, rule: &str| Case::via(via).with(victim("StatefulSet", change)).may(&[rule]);
    let reading = container(json!({"envFrom": [{"secretRef": {"name": "key"}}]}));
    let from_environment = json!({"serviceAccountName": "default", "containers": [reading]});
    let listening = json!({"containers": [container(json!({"stdin": true}))]});
    let webhooks = "mutatingwebhookconfigurations.admissionregistration.k8s.io";
    vec![
        enter("exec/exec", json!({}), "create pods/exec victim-0"),
        enter("exec/exec", json!({}), "get pods/exec"),
        enter("exec/attach", listening, "create pods/attach").possible(),
        enter("node-proxy/kubelet-api", json!({}), "get nodes/proxy home"),
        enter("node-proxy/kubelet-api", json!({}), "create nodes/proxy"),
        enter("swap-image/image", json!({}), "patch pods").with(enforcing("vault", "restricted")),
        enter("swap-image/image", json!({}), "update pods victim-0"),
        enter("ephemeral-container/mount-token", json!({}), "patch pods/ephemeralcontainers")
            .with(enforcing("vault", "restricted")),
        enter("ephemeral-container/mount-token", privileged(), "update pods/ephemeralcontainers victim-0"),
        enter(
            "ephemeral-container/mount-token mounted-secret/in-pod",
            mounting_the_key(),
            "patch pods/ephemeralcontainers",
        )
        .with(key())
        .with(enforcing("vault", "restricted")),
        enter("ephemeral-container/privileged", json!({}), "patch pods/ephemeralcontainers").to("node:home"),
        enter("webhook/mutating", json!({}), &format!("create {webhooks}")).possible(),
        enter("webhook/mutating", json!({}), &format!("update {webhooks} injector"))
            .with(object("MutatingWebhookConfiguration", "injector", json!({})))
            .possible(),
        enter(
            "ephemeral-container/mount-token mounted-secret/in-pod",
            from_environment,
            "update pods/ephemeralcontainers",
        )
        .with(key())
        .with(enforcing("vault", "restricted")),
    ]
}
