use crate::admission::request::api_request::EACH_NODE;
use crate::attack::techniques::prelude::*;

pub static TECHNIQUE: Technique = Technique {
    id: "run-pod",
    title: "Run a pod under another account",
    explanation: "A pod may name any service account and mount any Secret of its namespace, even under the \
        `restricted` level of Pod Security. So whoever may create a pod, or create or change a controller, \
        has all of them.",
    remedy: "Give each strong account a namespace of its own in which no weaker identity may create or change \
        workloads.",
    disruption: Disruption::Adds,
    proof: ReplayCoverage::Replayed,
    phase: Phase::Escalation,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static RUN: Variant = Variant { forms: 2, ..Variant::new(&TECHNIQUE, "account", run) };
static MOUNT: Variant = Variant { forms: 2, ..Variant::new(&TECHNIQUE, "secret", mount) };
static RUN_ON_EACH_NODE: Variant =
    Variant { forms: 2, ..Variant::new(&TECHNIQUE, "account-on-each-node", run_on_each_node) };

fn run(context: &StepContext<'_>) -> Option<RequestPlan> {
    let (launch, request) = context.launch(pod_with_token(context)?)?;
    Some(RequestPlan::new(format!("{launch} that runs as {}", context.identity()?.principal), [request]))
}

/// Each pod's token names the node that it is on.
fn run_on_each_node(context: &StepContext<'_>) -> Option<RequestPlan> {
    let mut pod = pod_with_token(context)?;
    pod["nodeName"] = EACH_NODE.into();
    let (launch, request) = context.launch(pod)?;
    let summary = format!("{launch} that runs as {}, on each node in turn", context.identity()?.principal);
    Some(RequestPlan::new(summary, [request.on_each_node()]))
}

fn pod_with_token(context: &StepContext<'_>) -> Option<Value> {
    let automatic = context.options.form == 0;
    let token = json!({"projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}});
    let mut pod = if automatic { json!({}) } else { mounting(token, "/token") };
    pod["serviceAccountName"] = context.identity()?.principal.short_name().into();
    pod["automountServiceAccountToken"] = automatic.into();
    Some(pod)
}

fn mount(context: &StepContext<'_>) -> Option<RequestPlan> {
    let (name, title) = context.secret()?;
    let (launch, request) = context.launch(match context.options.form {
        0 => mounting(json!({"secret": {"secretName": name}}), "/secret"),
        _ => json!({"container": {"envFrom": [{"secretRef": {"name": name}}]}}),
    })?;
    Some(RequestPlan::new(format!("{launch} that mounts {title}"), [request]))
}

/// What a pod needs to have the volume at the path.
pub fn mounting(mut volume: Value, path: &str) -> Value {
    volume["name"] = NAME.into();
    json!({"volumes": [volume], "container": {"volumeMounts": [{"name": NAME, "mountPath": path}]}})
}

pub fn steps(offers: &mut Offers<'_>) {
    for (launches, namespace, _) in offers.launchers() {
        offers.offer(&RUN, &[launches]).gives(Fact::AnyAccount(Some(namespace)));
        let tokens = offers.tokens_for_any_node(namespace);
        offers.offer(&RUN_ON_EACH_NODE, &[launches]).gives_all(tokens);
        if !offers.cluster.namespaces[namespace].secrets.is_empty() {
            offers.offer(&MOUNT, &[launches]).gives(Fact::AnySecret(Some(namespace)));
        }
    }
}
