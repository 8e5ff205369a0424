//! Policies and pods for the tests of partial evaluation and of read sets.

use std::io::{Seek, Write};

use serde_json::{Value, json};

use super::module::Module;
use super::program::Program;
use crate::admission::policy::Policy;
use crate::authz::{Index, NodePolicy, Rbac};
use crate::import::{self, Input, Progress};
use crate::model::Cluster;

const LIBRARY: &str = r#"package lib.pods
containers[c] { c := input.object.spec[{"containers", "initContainers"}[_]][_] }
is_trusted(c) { some image in object.get(input.parameters, "trusted", []); covers(image, c.image) }
covers(pattern, image) { pattern == image }
covers(pattern, image) { endswith(pattern, "*"); startswith(image, trim_suffix(pattern, "*")) }
segments("/") = []
segments(path) = split(trim(path, "/"), "/") { path != "/" }
is_under(prefix, path) { count(prefix) <= count(path); not differs(prefix, path) }
differs(prefix, path) { prefix[i] != path[i] }
"#;

pub fn program(rules: &str, entry: &str) -> Program {
    let main = format!("package test\nimport data.lib.pods\n{rules}");
    let modules = [&main, LIBRARY].map(|text| Module::parse(text).unwrap_or_else(|cause| panic!("{cause} in {text}")));
    let data = json!({"teams": {"shop": {"tier": "low"}}}).into();
    Program::new(&modules, &data, &["test".to_owned(), entry.to_owned()])
        .unwrap_or_else(|cause| panic!("{cause} in {rules}"))
}

/// A privileged pod that mounts `/etc` and adds `SYS_ADMIN`.
pub fn skeleton() -> Value {
    let word = json!({"$matches": "^[a-z0-9-]+$"});
    let context = json!({"privileged": true, "capabilities": {"add": [{"$matches": "(?i)^sys_admin$"}]}});
    json!({
        "metadata": {"name": word, "namespace": "shop", "labels": {}},
        "spec": {
            "hostIPC": null,
            "containers": [{"name": word, "image": {"$matches": "^[!-~]+$"}, "securityContext": context}],
            "volumes": [{"name": word, "hostPath": {"path": {"$matches": "^/+etc/*$"}}}],
        },
    })
}

pub fn violation(body: &str) -> String {
    format!("violation[{{\"msg\": sprintf(\"%v is refused\", [input.object.metadata.name])}}] {{ {body} }}")
}

fn pick<'a>(random: &mut fastrand::Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

const TEXTS: [&str; 10] = ["a", "ops", "ops/a", "Ops/a/b", "/etc", "/ops//a/", "etc", "sys_admin", "SYS_ADMIN", ""];

/// A statement that may use a container, for which it has `@`.
fn random_statement(random: &mut fastrand::Rng, depth: usize) -> String {
    let text = pick(
        random,
        &[
            "@.name",
            "@.image",
            "input.object.metadata.name",
            "input.object.metadata.labels.team",
            "input.object.spec.serviceAccountName",
            "object.get(input.object.metadata.labels, \"team\", \"ops\")",
            "lower(@.image)",
            "upper(@.image)",
            "trim(@.image, \"/\")",
            "split(@.image, \"/\")[1]",
            "split(trim(lower(@.image), \"/\"), \"/\")[0]",
            "split(trim(@.image, \"/\"), \"/\")[2]",
            "team",
            "concat(\"\", {v | v := input.object.metadata.labels[_]})",
        ],
    );
    let list = pick(
        random,
        &[
            "input.object.spec.containers",
            "input.object.spec.initContainers",
            "input.object.metadata.labels",
            "@.securityContext.capabilities.add",
            "pods.containers",
            "pods.segments(@.image)",
            "by_name",
            "[1 | pods.containers[_].securityContext.privileged]",
            "({lower(v) | v := @.securityContext.capabilities.add[_]} - {\"sys_admin\"})",
            "({k | input.object.metadata.labels[k]} & {\"team\", \"a\"})",
        ],
    );
    let literal = pick(random, &TEXTS);
    let not = pick(random, &["", "not "]);
    let order = pick(random, &["==", "!=", "<", ">", "<=", ">="]);
    match random.usize(..if depth == 0 { 10 } else { 13 }) {
        0 => format!("{not}{text} == \"{literal}\""),
        1 => format!("{not}{text} != \"{literal}\""),
        2 => format!("{not}{}({text}, \"{literal}\")", pick(random, &["startswith", "endswith", "contains"])),
        3 => format!("{not}count({list}) {order} {}", random.usize(..3)),
        4 => format!("{not}\"{literal}\" in {list}"),
        5 => format!(
            "{not}{}",
            pick(random, &["@.securityContext.privileged", "input.object.spec.hostPID", "pods.is_trusted(@)"])
        ),
        6 => format!("{not}glob.match(\"{}\", [\"/\"], {text})", pick(random, &["*", "ops/*", "**a", "{a,etc}"])),
        7 => format!("{not}strings.any_prefix_match({text}, [\"{literal}\", \"/\"])"),
        8 => format!(
            "{not}{list} == {}",
            pick(random, &["[]", "set()", "{}", "[1]", "{\"team\"}", "{\"team\": \"ops\"}"])
        ),
        9 => format!("{not}pods.is_under(pods.segments(\"{literal}\"), pods.segments(@.image))"),
        10 => format!(
            "every d in input.object.spec.containers {{ {} }}",
            random_statement(random, depth - 1).replace('@', "d")
        ),
        11 => format!(
            "count({{d | some d in pods.containers; {}}}) {order} 1",
            random_statement(random, depth - 1).replace('@', "d")
        ),
        _ => format!("{not}any([true | {}])", random_statement(random, depth - 1)),
    }
}

pub fn random_policy(random: &mut fastrand::Rng) -> String {
    let mut rules = vec![
        r#"default team = "a""#.to_owned(),
        r#"team = "ops" { input.object.spec.hostPID } else = input.object.metadata.labels.team { true }"#.to_owned(),
        "by_name[name] = true { name := pods.containers[_].name }".to_owned(),
    ];
    for _ in 0..random.usize(1..3) {
        let mut statements: Vec<String> = (0..random.usize(1..3)).map(|_| random_statement(random, 1)).collect();
        statements.insert(0, "c = pods.containers[_]".to_owned());
        rules.push(violation(&statements.join("; ").replace('@', "c")));
    }
    rules.join("\n")
}

/// A pod that the skeleton stands for. Each list has its required item first, and so the item after it is the added one.
pub fn random_pod(random: &mut fastrand::Rng) -> Value {
    let container = |random: &mut fastrand::Rng| json!({"name": pick(random, &["a", "ops", "etc"]), "image": pick(random, &TEXTS[..9])});
    let mut required = container(random);
    let mut capabilities = vec![pick(random, &["sys_admin", "SYS_ADMIN"])];
    capabilities.extend((0..random.usize(..3)).map(|_| pick(random, &TEXTS)));
    required["securityContext"] = json!({"privileged": true, "capabilities": {"add": capabilities}});
    let mut containers = vec![required];
    for _ in 0..random.usize(..3) {
        let mut added = container(random);
        if random.bool() {
            added["securityContext"] = json!({"privileged": random.bool()});
        }
        containers.push(added);
    }
    let mut pod = json!({
        "metadata": {"name": pick(random, &["a", "ops"]), "namespace": "shop", "labels": {}},
        "spec": {"containers": containers, "volumes": [{"name": "a", "hostPath": {"path": "/etc"}}]},
    });
    for _ in 0..random.usize(..5) {
        match random.usize(..5) {
            0 => pod["spec"]["hostPID"] = random.bool().into(),
            1 => pod["spec"]["serviceAccountName"] = pick(random, &TEXTS).into(),
            2 => pod["spec"]["initContainers"] = json!([container(random)]),
            _ => pod["metadata"]["labels"][pick(random, &["team", "a"])] = pick(random, &TEXTS).into(),
        }
    }
    pod
}

pub fn parameters() -> Value {
    json!({"trusted": ["ops/*", "etc"]})
}

pub fn change_one_text(pod: &Value, random: &mut fastrand::Rng) -> Value {
    let pointer = pick(
        random,
        &[
            "/metadata/name",
            "/metadata/labels/team",
            "/metadata/labels/a",
            "/spec/serviceAccountName",
            "/spec/containers/0/name",
            "/spec/containers/0/image",
            "/spec/containers/1/name",
            "/spec/containers/1/image",
            "/spec/containers/0/securityContext/capabilities/add/0",
        ],
    );
    let mut changed = pod.clone();
    if let Some(text) = changed.pointer_mut(pointer) {
        *text = pick(random, &TEXTS).into();
    }
    changed
}

/// Asks each policy that an engine loads from the objects.
pub fn ask_each<T>(
    objects: &[Value],
    load: fn(&Cluster) -> Vec<Box<dyn Policy>>,
    ask: impl Fn(&dyn Policy, Rbac<'_>) -> T,
) -> Vec<T> {
    let mut file = tempfile::tempfile().unwrap();
    write!(file, "{}", json!({"apiVersion": "v1", "kind": "List", "items": objects})).unwrap();
    file.rewind().unwrap();
    let cluster = import::read(vec![Input::File("objects.json".to_owned(), file)], &Progress::default()).unwrap();
    let index = Index::new(&cluster, NodePolicy { authorizer: true, restriction: true, restricts_certificates: true });
    load(&cluster).iter().map(|policy| ask(&**policy, index.on(&cluster))).collect()
}
