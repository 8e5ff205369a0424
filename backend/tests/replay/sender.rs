//! Sends a step's request, from its data or from its `kubectl` line.

use std::collections::BTreeMap;
use std::fs;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::api::{Answer, Api, JSON, MERGE, each, string};
use super::cluster::Cluster;

/// The value of each placeholder, by its name without `${}`.
pub type Placeholders = BTreeMap<&'static str, String>;

/// The request with its placeholders filled in, once for each object that it repeats over.
pub fn expand(cluster: &Cluster, request: &Value, placeholders: &Placeholders) -> Vec<Value> {
    let fill = |text: String, (name, value): (&&str, &String)| text.replace(&format!("${{{name}}}"), value);
    let text = placeholders.iter().fold(request.to_string(), fill);
    let texts = match request.get("forEach") {
        None => vec![text],
        Some(over) => {
            let path =
                format!("/api/v1/{}?fieldSelector={}", string(&over["resource"]), string(&over["fieldSelector"]));
            let named =
                |object: &Value| text.replace(string(&over["placeholder"]), string(&object["metadata"]["name"]));
            cluster.admin().list(&path).iter().map(named).collect()
        }
    };
    let parse = |text: &String| {
        assert!(!text.contains("${"), "a placeholder has no value: {text}");
        serde_json::from_str(text).unwrap()
    };
    texts.iter().map(parse).collect()
}

pub fn send(cluster: &Cluster, caller: &Api, request: &Value) -> Answer {
    let caller = request.get("impersonate").map_or_else(|| caller.clone(), |persona| caller.impersonating(persona));
    let (method, path, body) = (string(&request["method"]), string(&request["path"]), &request["body"]);
    let content_type = match (method, request["patchType"].as_str()) {
        ("PUT", _) => return caller.send(method, path, JSON, &updated(cluster, request)),
        (_, None) => JSON,
        (_, Some("merge")) => MERGE,
        (_, Some("strategic")) => "application/strategic-merge-patch+json",
        (_, Some("json")) => "application/json-patch+json",
        (_, Some("apply")) => "application/apply-patch+yaml",
        (_, Some(other)) => panic!("unknown patch type {other}"),
    };
    caller.send(method, path, content_type, body)
}

/// The body of an update. The attacker is taken to know the object, as the snapshot does.
fn updated(cluster: &Cluster, request: &Value) -> Value {
    let path = string(&request["path"]);
    let mut object = cluster.admin().get(path.trim_end_matches("/finalize")).result().unwrap();
    let change = &request["body"];
    match string(&request["patchType"]) {
        "merge" => json_patch::merge(&mut object, change),
        "strategic" => merge_by_name(&mut object, change),
        "json" => {
            let operations: json_patch::Patch = serde_json::from_value(change.clone()).unwrap();
            json_patch::patch(&mut object, &operations).unwrap();
        }
        other => panic!("an update cannot be of the type {other}"),
    }
    object
}

/// A strategic merge, for the lists whose key is `name`.
fn merge_by_name(target: &mut Value, change: &Value) {
    match (target, change) {
        (target @ Value::Object(_), Value::Object(fields)) => {
            fields.iter().for_each(|(key, value)| merge_by_name(&mut target[key], value));
        }
        (Value::Array(list), Value::Array(_)) => {
            for item in each(change) {
                match list.iter_mut().find(|old| old["name"] == item["name"]) {
                    Some(old) => merge_by_name(old, item),
                    None => list.push(item.clone()),
                }
            }
        }
        (target, _) => *target = change.clone(),
    }
}

/// Runs the line in a shell whose `kubectl` has the caller's credential and no other.
pub fn paste(caller: &Api, request: &Value, placeholders: &Placeholders) -> Answer {
    let home = TempDir::new().unwrap();
    let config = home.path().join("kubeconfig");
    fs::write(&config, caller.kubeconfig()).unwrap();
    let done = Command::new("sh")
        .args(["-euc", string(&request["kubectl"])])
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .envs([("HOME", home.path()), ("KUBECONFIG", &config)])
        .envs(placeholders)
        .stdin(Stdio::null())
        .output()
        .unwrap();
    let errors = String::from_utf8_lossy(&done.stderr);
    // A loop over nodes that could not be listed ends well, but complains.
    match done.status.success() && !errors.contains("Error") {
        true => Answer::new(200, &String::from_utf8_lossy(&done.stdout)),
        false => Answer::new(400, &errors),
    }
}
