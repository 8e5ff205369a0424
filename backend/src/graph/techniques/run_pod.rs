use super::prelude::*;
use crate::graph::launch::harmless_pod;

pub static TECHNIQUE: Technique = Technique {
    id: "run-pod",
    title: "Run a pod under another account",
    explanation: "A pod may name any service account and mount any Secret of its namespace, even under the \
        `restricted` level of Pod Security. So whoever may create a pod, or create or change a controller, \
        has all of them.",
    remedy: "Give each strong account a namespace of its own in which no weaker identity may create or change \
        workloads.",
    disruption: Disruption::Adds,
    proof: Proof::Replayed,
    steps,
};

static RUN: Variant = Variant::new(&TECHNIQUE, "account", |scene| {
    let account = &scene.identity()?.principal;
    let mut pod = harmless_pod();
    pod["serviceAccountName"] = account.short_name().into();
    pod["automountServiceAccountToken"] = true.into();
    let (launch, request) = scene.launch(pod)?;
    Some(Script::new(format!("{launch} that runs as {account}"), [request]))
});

static MOUNT: Variant = Variant::new(&TECHNIQUE, "secret", |scene| {
    let secret = scene.cast.secret?;
    let mut pod = harmless_pod();
    pod["volumes"] = json!([{"name": NAME, "secret": {"secretName": scene.cluster.secrets[secret].name}}]);
    pod["containers"][0]["volumeMounts"] = json!([{"name": NAME, "mountPath": "/secret"}]);
    let (launch, request) = scene.launch(pod)?;
    Some(Script::new(format!("{launch} that mounts {}", scene.cluster.secret_title(secret)), [request]))
});

fn steps(graph: &mut Builder<'_>) {
    for (launches, namespace, _) in graph.launchers() {
        graph.offer(&RUN, &[launches]).gives(Fact::AnyAccount(Some(namespace)));
        if !graph.cluster.namespaces[namespace].secrets.is_empty() {
            graph.offer(&MOUNT, &[launches]).gives(Fact::AnySecret(Some(namespace)));
        }
    }
}
