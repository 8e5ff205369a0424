//! What the API server fills into a new object before any policy sees it.

use serde_json::{Value, json};

use crate::model::pod_spec::TOKEN_VOLUME;
use crate::model::{Cluster, Kind, Principal, drop_nulls};

pub const TOKEN_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// The object must already have its namespace.
pub fn fill(cluster: &Cluster, object: &mut Value) {
    if object["kind"] == "TokenRequest" {
        set_missing_in_spec(object, json!({"expirationSeconds": 3600}));
    }
    let Some(kind) = object["kind"].as_str().and_then(|kind| Kind::of(object["apiVersion"].as_str(), kind)) else {
        return;
    };
    drop_nulls(object);
    normalize(object);
    match kind {
        Kind::Pod => {
            let namespace = object["metadata"]["namespace"].as_str().unwrap_or_default().to_owned();
            if let Some(spec) = object.get_mut("spec").filter(|spec| spec.is_object()) {
                fill_template(spec);
                fill_pod(cluster, &namespace, spec);
            }
        }
        Kind::Namespace => {
            let label = json!({"kubernetes.io/metadata.name": object["metadata"]["name"]});
            json_patch::merge(object, &json!({"metadata": {"labels": label}}));
        }
        Kind::Secret => set_missing(object, json!({"type": "Opaque"})),
        Kind::Service => set_missing_in_spec(object, json!({"type": "ClusterIP", "sessionAffinity": "None"})),
        Kind::Deployment | Kind::ReplicaSet | Kind::StatefulSet | Kind::ReplicationController => {
            set_missing_in_spec(object, json!({"replicas": 1}));
        }
        _ => {}
    }
    if let Some(pointer) = kind.template_pointer()
        && let Some(spec) = object.pointer_mut(pointer).and_then(|template| template.get_mut("spec"))
    {
        fill_template(spec);
    }
}

/// The object as it is after a round trip through Go's types: without empty lists and maps, and with quantities as
/// text.
fn normalize(value: &mut Value) {
    const MAPS: [&str; 6] = ["annotations", "labels", "limits", "matchLabels", "nodeSelector", "requests"];
    match value {
        Value::Array(items) => items.iter_mut().for_each(normalize),
        Value::Object(fields) => fields.retain(|key, field| {
            normalize(field);
            if key == "limits" || key == "requests" {
                quantities_to_text(field);
            }
            let is_empty = *field == json!([]) || (*field == json!({}) && MAPS.contains(&key.as_str()));
            !is_empty
        }),
        _ => {}
    }
}

fn quantities_to_text(quantities: &mut Value) {
    let Some(quantities) = quantities.as_object_mut() else { return };
    for amount in quantities.values_mut().filter(|amount| amount.is_number()) {
        *amount = amount.to_string().into();
    }
}

/// Sets the fields that the object lacks.
fn set_missing(object: &mut Value, defaults: Value) {
    if let (Value::Object(fields), Value::Object(defaults)) = (object, defaults) {
        for (key, default) in defaults {
            fields.entry(key).or_insert(default);
        }
    }
}

fn set_missing_in_spec(object: &mut Value, defaults: Value) {
    if let Some(spec) = object.get_mut("spec") {
        set_missing(spec, defaults);
    }
}

fn containers(spec: &mut Value) -> impl Iterator<Item = &mut Value> {
    let lists =
        spec.as_object_mut().into_iter().flatten().filter(|(key, _)| key.to_lowercase().ends_with("containers"));
    lists.filter_map(|(_, list)| list.as_array_mut()).flatten().filter(|container| container.is_object())
}

fn push(object: &mut Value, list: &str, item: Value) {
    set_missing(object, json!({list: []}));
    if let Some(items) = object.get_mut(list).and_then(Value::as_array_mut) {
        items.push(item);
    }
}

/// What a pod's spec gets, in a pod and in a controller's template alike.
fn fill_template(spec: &mut Value) {
    let defaults = json!({
        "dnsPolicy": "ClusterFirst",
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "securityContext": {},
        "terminationGracePeriodSeconds": 30,
    });
    set_missing(spec, defaults);
    // These are not pointers in Go, so `false` is never written out.
    if let Some(fields) = spec.as_object_mut() {
        fields.retain(|key, field| *field != false || !["hostNetwork", "hostPID", "hostIPC"].contains(&key.as_str()));
    }
    for container in containers(spec) {
        let image = container["image"].as_str().unwrap_or_default().rsplit('/').next().unwrap_or_default();
        let is_latest = !image.contains(':') || image.ends_with(":latest");
        let defaults = json!({
            "imagePullPolicy": if is_latest { "Always" } else { "IfNotPresent" },
            "resources": {},
            "terminationMessagePath": "/dev/termination-log",
            "terminationMessagePolicy": "File",
        });
        set_missing(container, defaults);
        for port in container.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten() {
            set_missing(port, json!({"protocol": "TCP"}));
        }
    }
}

/// What only a pod gets, mostly from the built-in admission plugins.
fn fill_pod(cluster: &Cluster, namespace: &str, spec: &mut Value) {
    let named = ["serviceAccountName", "serviceAccount"].into_iter().find_map(|field| spec[field].as_str());
    let account = named.filter(|name| !name.is_empty()).unwrap_or("default").to_owned();
    json_patch::merge(spec, &json!({"serviceAccountName": account, "serviceAccount": account}));
    set_missing(spec, json!({"enableServiceLinks": true, "preemptionPolicy": "PreemptLowerPriority", "priority": 0}));
    for container in containers(spec) {
        if let Some(limits) = container["resources"].get("limits").cloned() {
            set_missing(&mut container["resources"], json!({"requests": {}}));
            set_missing(&mut container["resources"]["requests"], limits);
        }
    }
    for key in ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"] {
        let mut tolerations = spec["tolerations"].as_array().into_iter().flatten();
        if !tolerations.any(|own| own["key"].as_str().is_none_or(|own| own == key)) {
            let toleration = json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
            push(spec, "tolerations", toleration);
        }
    }
    let by_account =
        cluster.identity(&Principal::account(namespace, &account)).and_then(|id| cluster.identities[id].automount);
    if spec["automountServiceAccountToken"].as_bool().or(by_account) != Some(false) {
        mount_token(spec);
    }
}

fn mount_token(spec: &mut Value) {
    let name = format!("{TOKEN_VOLUME}-bcdfg");
    let mut mounted = false;
    for container in containers(spec) {
        if !container["volumeMounts"].as_array().into_iter().flatten().any(|mount| mount["mountPath"] == TOKEN_PATH) {
            push(container, "volumeMounts", json!({"name": name, "mountPath": TOKEN_PATH, "readOnly": true}));
            mounted = true;
        }
    }
    let sources = json!([
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
    ]);
    if mounted {
        push(spec, "volumes", json!({"name": name, "projected": {"defaultMode": 420, "sources": sources}}));
    }
}
