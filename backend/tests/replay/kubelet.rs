//! Stands in for the kubelets. No container runs, but the API shows what it would if they did.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::api::{Api, JSON, each, string};
use crate::objects::{collection, path_of};

/// Reports the pods that are bound to a node as running and ready, and finishes their deletion.
pub fn tend(admin: &Api) {
    let nodes = admin.list("/api/v1/nodes");
    let has_kubelet = |pod: &&Value| nodes.iter().any(|node| node["metadata"]["name"] == pod["spec"]["nodeName"]);
    for pod in admin.list("/api/v1/pods").iter().filter(has_kubelet) {
        let (path, metadata) = (path_of("Pod", pod), &pod["metadata"]);
        // The pod may change meanwhile. The request is then refused, and the next round sees to it.
        if metadata.get("deletionTimestamp").is_some() {
            let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}});
            admin.send("DELETE", &path, JSON, &options);
        } else if pod["status"]["phase"] == "Pending" {
            let status = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
            let change = json!({"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": status});
            admin.patch(&format!("{path}/status"), &change);
        }
    }
}

/// The token that the containers would find among their mounts.
pub fn mounted_token(admin: &Api, pod: &Value, containers: &Value) -> Result<String, String> {
    let mut sources = mounted(pod, containers).flat_map(|volume| each(&volume["projected"]["sources"]));
    sources.find(|source| source.get("serviceAccountToken").is_some()).ok_or("no token is mounted")?;
    let (metadata, account) = (&pod["metadata"], string(&pod["spec"]["serviceAccountName"]));
    let path = format!("/api/v1/namespaces/{}/serviceaccounts/{account}/token", string(&metadata["namespace"]));
    let bound = json!({"apiVersion": "v1", "kind": "Pod", "name": metadata["name"], "uid": metadata["uid"]});
    let answer = admin.post(&path, &json!({"spec": {"boundObjectRef": bound}})).result()?;
    Ok(string(&answer["status"]["token"]).to_owned())
}

/// The Secrets that the containers would find among their mounts and in their environment.
pub fn secrets(admin: &Api, pod: &Value, containers: &Value) -> Vec<Value> {
    let namespace = string(&pod["metadata"]["namespace"]);
    let files = mounted(pod, containers).map(|volume| &volume["secret"]["secretName"]);
    let variables = each(containers).flat_map(|container| each(&container["envFrom"]));
    let names = files.chain(variables.map(|source| &source["secretRef"]["name"])).filter_map(Value::as_str);
    let fetch = |name| admin.get(&format!("/api/v1/namespaces/{namespace}/secrets/{name}")).result().unwrap();
    names.collect::<BTreeSet<_>>().into_iter().map(fetch).collect()
}

/// A pod starts only once each of its claims has a volume.
pub fn find_claims(admin: &Api, pod: &Value) -> Result<(), String> {
    let claims = collection("PersistentVolumeClaim", pod["metadata"]["namespace"].as_str());
    let names = each(&pod["spec"]["volumes"]).filter_map(|volume| match volume.get("ephemeral") {
        Some(_) => Some(format!("{}-{}", string(&pod["metadata"]["name"]), string(&volume["name"]))),
        None => volume["persistentVolumeClaim"]["claimName"].as_str().map(str::to_owned),
    });
    let mut unbound = names.filter(|name| admin.get(&format!("{claims}/{name}")).body["status"]["phase"] != "Bound");
    unbound.next().map_or(Ok(()), |name| Err(format!("{name} is not")))
}

fn mounted<'a>(pod: &'a Value, containers: &'a Value) -> impl Iterator<Item = &'a Value> {
    let mounts = || each(containers).flat_map(|container| each(&container["volumeMounts"]));
    each(&pod["spec"]["volumes"]).filter(move |volume| mounts().any(|mount| mount["name"] == volume["name"]))
}
