//! Requests for the tests of partial evaluation, and a generator of expressions and of pods.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::admission::partial::{Field, OldObject, Partial, PartialRequest};
use crate::admission::request::admission_request::{AdmissionRequest, Operation, Target, UserInfo};
use crate::authz::{Index, NodePolicy, Rbac};
use crate::model::{Cluster, Kind};

pub fn with_rbac<T>(test: impl FnOnce(Rbac<'_>) -> T) -> T {
    let cluster = Cluster::default();
    let nodes = NodePolicy { authorizer: true, restriction: true, restricts_certificates: true };
    test(Index::new(&cluster, nodes).on(&cluster))
}

pub fn creation(pod: Value) -> AdmissionRequest {
    AdmissionRequest {
        target: Target::of(Operation::Create, Kind::Pod),
        uid: String::new(),
        namespace: "shop".to_owned(),
        name: pod["metadata"]["name"].as_str().unwrap_or_default().to_owned(),
        object: pod.into(),
        old_object: Value::Null.into(),
        caller: Some(UserInfo::stranger()),
        namespace_object: json!({"metadata": {"name": "shop", "labels": {"tier": "prod"}}}).into(),
    }
}

pub fn partial<'a>(example: &'a AdmissionRequest, skeleton: &Value) -> PartialRequest<'a> {
    let object = Partial::from_skeleton(skeleton, &Field::default());
    PartialRequest { example, name: object.at(&["metadata", "name"]), object, old: OldObject::Fixed }
}

/// A pod on the node `w-1`. `spec` is merged into its spec.
pub fn pod_skeleton(spec: &Value) -> Value {
    let mut pod = json!({
        "metadata": {"name": {"$matches": "^[a-z0-9-]+$"}, "namespace": "shop", "labels": {}, "annotations": {}},
        "spec": {"nodeName": "w-1", "containers": [container_skeleton(&json!({}))]},
    });
    json_patch::merge(&mut pod["spec"], spec);
    pod
}

pub fn container_skeleton(security_context: &Value) -> Value {
    json!({"name": {"$matches": "^[a-z0-9-]+$"}, "image": {"$matches": "^[^ ]+$"}, "securityContext": security_context})
}

pub fn privileged_skeleton() -> Value {
    pod_skeleton(&json!({"containers": [container_skeleton(&json!({"privileged": true}))]}))
}

const WORDS: [&str; 5] = ["a", "b", "ab", "debug-1", "w-1"];

fn word(rng: &mut Rng) -> &'static str {
    WORDS[rng.usize(..WORDS.len())]
}

fn random_map(rng: &mut Rng) -> Value {
    (0..rng.usize(..3)).map(|_| (word(rng), word(rng))).collect()
}

fn random_container(rng: &mut Rng) -> Value {
    let mut container = json!({"name": word(rng), "image": word(rng)});
    if rng.bool() {
        container["securityContext"]["privileged"] = rng.bool().into();
    }
    if rng.bool() {
        container["securityContext"]["capabilities"]["add"] = (0..rng.usize(..3)).map(|_| word(rng)).collect();
    }
    container
}

/// One of the pods that [`privileged_skeleton`] stands for, and the index of the container that the attack needs.
pub fn random_privileged_pod(rng: &mut Rng) -> (Value, usize) {
    let mut containers: Vec<Value> = (0..rng.usize(1..4)).map(|_| random_container(rng)).collect();
    let required = rng.usize(..containers.len());
    containers[required]["securityContext"]["privileged"] = true.into();
    let mut pod = json!({
        "metadata": {"name": word(rng), "namespace": "shop", "labels": random_map(rng), "annotations": {}},
        "spec": {"nodeName": "w-1", "containers": containers},
    });
    let optional_fields = [
        ("initContainers", (0..rng.usize(..3)).map(|_| random_container(rng)).collect()),
        ("hostPID", rng.bool().into()),
        ("priority", rng.i64(0..3).into()),
        ("hostname", word(rng).into()),
        ("nodeSelector", random_map(rng)),
    ];
    for (field, value) in optional_fields {
        if rng.bool() {
            pod["spec"][field] = value;
        }
    }
    (pod, required)
}

/// A grammar. Each capital between angle brackets stands for a rule, whose first two choices do not recurse.
/// `c` is bound to a container, and `s` to a string.
fn choices(rule: char) -> &'static [&'static str] {
    match rule {
        'B' => &[
            "c.?securityContext.?privileged.orValue(false)",
            "has(object.spec.hostname)",
            "true",
            "false",
            "object.spec.hostPID",
            "c.securityContext.privileged",
            "has(c.securityContext.capabilities)",
            "c.?securityContext.?privileged == optional.of(true)",
            "variables.privileged",
            "object.spec.?priority.orValue(0) <C> 1",
            "!(<B>)",
            "(<B> && <B>)",
            "(<B> || <B>)",
            "(<B> ? <B> : <B>)",
            "((<B>) == (<B>))",
            "<S> == <S>",
            "<S> != <W>",
            "<S> in <L>",
            "<S> in <M>",
            "<S>.startsWith(<W>)",
            "<S>.endsWith(<S>)",
            "<S>.contains(<W>)",
            "<S>.matches('^\\\\w+-\\\\d$')",
            "<K>.all(c, <B>)",
            "<K>.exists(c, <B>)",
            "<K>.exists_one(c, <B>)",
            "<K>.exists(i, c, i == 0 && <B>)",
            "<L>.all(s, <B>)",
            "<M>.exists(s, <B>)",
            "<M>.all(k, s, k == <W> || <B>)",
            "size(<K>) <C> 1",
            "size(<L>) <C> 0",
            "size(<M>) <C> 2",
            "size(<S>) <C> 1",
            "<L> == <L>",
            "<M> == <M>",
            "sets.contains(<L>, <L>)",
            "sets.intersects(<L>, <L>)",
            "sets.equivalent(<L>, <L>)",
            "<O>.hasValue()",
            "<O> == <O>",
        ],
        'S' => &[
            "s",
            "c.name",
            "<W>",
            "request.name",
            "object.metadata.name",
            "object.spec.nodeName",
            "object.spec.hostname",
            "<M>[<S>]",
            "<L>[0]",
            "<O>.orValue(<S>)",
            "<O>.value()",
            "(<B> ? <S> : <S>)",
            "(<S> + <W>)",
            "<S>.lowerAscii()",
        ],
        'O' => &[
            "object.spec.?hostname",
            "object.metadata.?labels['a']",
            "<M>[?<S>]",
            "<O>.or(<O>)",
            "<O>.optMap(s, <S>)",
            "<O>.optFlatMap(s, <O>)",
            "optional.of(<S>)",
            "optional.none()",
        ],
        'L' => &[
            "c.?securityContext.?capabilities.?add.orValue([])",
            "params.words",
            "[]",
            "c.securityContext.capabilities.add",
            "[<S>, <S>]",
            "[?<O>]",
            "(<L> + <L>)",
            "[<L>, <L>].flatten()",
            "<K>.map(c, <S>)",
            "<K>.map(c, <B>, <S>)",
            "<K>.map(c, <L>).flatten()",
            "<L>.filter(s, <B>)",
            "<M>.filter(s, <B>)",
            "<M>.transformList(k, s, <S>)",
        ],
        'M' => &[
            "object.metadata.labels",
            "params.table",
            "object.spec.nodeSelector",
            "object.spec.?nodeSelector.orValue({})",
            "{'a': <S>}",
            "(<B> ? <M> : <M>)",
        ],
        'K' => &[
            "object.spec.containers",
            "variables.containers",
            "object.spec.initContainers",
            "(has(object.spec.initContainers) ? object.spec.initContainers : [])",
            "<K>.filter(c, <B>)",
            "(dyn(<K>) + <K>)",
        ],
        'W' => &["'a'", "'b'", "'ab'", "'w-1'", "''"],
        _ => &["==", "!=", "<", "<=", ">", ">="],
    }
}

fn expand(template: &str, depth: usize, rng: &mut Rng) -> String {
    let mut text = String::new();
    let mut rest = template;
    while let Some((before, after)) = rest.split_once('<').filter(|(_, after)| after.get(1..2) == Some(">")) {
        let all = choices(after.chars().next().unwrap());
        let recurses = all.iter().any(|choice| choice.contains("<S>") || choice.contains("<B>"));
        let allowed = if depth == 0 && recurses { &all[..2] } else { all };
        text += before;
        text += &expand(allowed[rng.usize(..allowed.len())], depth.saturating_sub(1), rng);
        rest = &after[2..];
    }
    text + rest
}

pub fn random_expression(rng: &mut Rng) -> String {
    let quantifier = if rng.bool() { "all" } else { "exists" };
    expand(&format!("object.spec.containers.{quantifier}(c, [c.image].all(s, <B>))"), rng.usize(1..4), rng)
}

pub fn variables() -> Value {
    json!([
        {"name": "containers", "expression": "object.spec.containers + object.spec.?initContainers.orValue([])"},
        {"name": "privileged", "expression": "variables.containers.exists(c, c.securityContext.privileged)"},
    ])
}

pub fn params() -> Value {
    json!({"words": ["a", "w-1"], "table": {"a": "b", "debug-1": "a"}})
}
