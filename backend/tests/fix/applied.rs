//! The default plan for the reference cluster with add-ons, made on a real control plane.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::control_plane::run_script;
use crate::fixture::route;
use crate::objects::{collection, list, merged, path_of};
use crate::program::{self, items, kubereach, output, shared};
use crate::replay::api::{each, string};
use crate::replay::cluster::Cluster;

/// In the order in which they are loaded. The controllers make the ReplicaSets and the pods anew, and no webhook's
/// server runs.
const LOADED: [&str; 13] = [
    "Namespace",
    "Node",
    "ServiceAccount",
    "Secret",
    "ClusterRole",
    "Role",
    "ClusterRoleBinding",
    "RoleBinding",
    "DaemonSet",
    "Deployment",
    "StatefulSet",
    "CronJob",
    "PodDisruptionBudget",
];

/// Where the corpus has its add-ons.
const ADD_ON_NAMESPACES: [&str; 7] =
    ["kube-system", "argocd", "cert-manager", "ingress-nginx", "kyverno", "monitoring", "windows-ops"];

fn corpus(kind: &str) -> Vec<Value> {
    let file = shared(&format!("corpus/addons/snapshot/{}s.json", kind.to_lowercase()));
    let list: Value = serde_json::from_str(&std::fs::read_to_string(file).unwrap()).unwrap();
    items(&list["items"]).to_vec()
}

/// Without what the corpus's own API server gave it.
fn as_new(object: Value) -> Value {
    let annotations = json!({"kubernetes.io/service-account.uid": null});
    let metadata = json!({"uid": null, "resourceVersion": null, "ownerReferences": null, "annotations": annotations});
    let object = merged(object, json!({"metadata": metadata}));
    match string(&object["kind"]) {
        "Node" => object,
        _ => merged(object, json!({"status": null})),
    }
}

fn load(cluster: &Cluster) {
    for kind in LOADED {
        for object in corpus(kind).into_iter().map(as_new) {
            let namespace = object["metadata"]["namespace"].as_str();
            let answer = cluster.admin().post(&collection(kind, namespace), &object);
            assert!(answer.is_success() || answer.says("already exists"), "{}: {answer}", path_of(kind, &object));
        }
    }
}

/// The nodes on which each DaemonSet has a pod, once the controllers have caught up.
fn daemon_nodes(cluster: &Cluster) -> BTreeMap<String, BTreeSet<String>> {
    cluster.settle();
    cluster.wait("the DaemonSets' pods", || {
        let pods = cluster.all("Pod");
        let mut nodes = BTreeMap::new();
        for set in cluster.all("DaemonSet") {
            let is_own = |pod: &&Value| pod["metadata"]["ownerReferences"][0]["uid"] == set["metadata"]["uid"];
            let own = pods.iter().filter(is_own).filter_map(|pod| pod["spec"]["nodeName"].as_str());
            let own: BTreeSet<String> = own.map(str::to_owned).collect();
            let status = &set["status"];
            if status["observedGeneration"] != set["metadata"]["generation"]
                || status["desiredNumberScheduled"] != own.len()
            {
                return Err(format!("{}: {status}", set["metadata"]["name"]));
            }
            nodes.insert(path_of("DaemonSet", &set), own);
        }
        Ok(nodes)
    })
}

/// What the API server says that each add-on's account may do in each namespace that has roles.
fn permissions(cluster: &Cluster) -> BTreeMap<String, BTreeSet<String>> {
    let namespace_of = |object: &Value| string(&object["metadata"]["namespace"]).to_owned();
    let namespaces: BTreeSet<String> = corpus("RoleBinding").iter().map(namespace_of).collect();
    let mut permissions = BTreeMap::new();
    for account in corpus("ServiceAccount") {
        let home = namespace_of(&account);
        if !ADD_ON_NAMESPACES.contains(&home.as_str()) {
            continue;
        }
        let user = format!("system:serviceaccount:{home}:{}", string(&account["metadata"]["name"]));
        let api = cluster.admin().impersonating(&json!({"user": user, "groups": []}));
        for namespace in &namespaces {
            let question = json!({"spec": {"namespace": namespace}});
            let review = api.post("/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", &question).result().unwrap();
            let rules = each(&review["status"]["resourceRules"]).map(Value::to_string).collect();
            permissions.insert(format!("{user} in {namespace}"), rules);
        }
    }
    permissions
}

fn ingress_route(cluster: &Cluster) -> String {
    let mut paths = kubereach(&["paths", "-", "--from=sa:ingress-nginx/ingress-nginx"]);
    route(&program::json(paths.write_stdin(list(&cluster.objects()).to_string())))
}

#[test]
#[ignore = "needs a control plane and the reference corpus"]
fn the_default_plan_breaks_no_add_on_and_closes_the_ingress_path() {
    let cluster = Cluster::start(true);
    load(&cluster);
    let nodes_before = daemon_nodes(&cluster);
    let permissions_before = permissions(&cluster);
    assert_eq!(nodes_before.len(), 8);
    assert!(nodes_before.values().all(|nodes| !nodes.is_empty()), "{nodes_before:#?}");
    assert!(permissions_before["system:serviceaccount:cert-manager:cert-manager in ci"].len() > 20);
    assert!(ingress_route(&cluster).starts_with("open"));

    let script = output(&mut kubereach(&["fix", &shared("corpus/addons/snapshot"), "--format=sh"]));
    let messages = run_script(&cluster.plane, &script).unwrap();
    assert!(!messages.contains("Skipping"), "{messages}");

    assert_eq!(daemon_nodes(&cluster), nodes_before);
    assert_eq!(permissions(&cluster), permissions_before);
    assert!(!ingress_route(&cluster).starts_with("open"));

    // A node that replaces another has the labels that its pool gives it, and none that a plan has added since.
    for node in corpus("Node").into_iter().map(as_new) {
        let name = format!("{}-new", string(&node["metadata"]["name"]));
        let node = merged(node, json!({"metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}}}));
        cluster.admin().post(&collection("Node", None), &node).result().unwrap();
    }
    let mut with_new_nodes = nodes_before;
    for nodes in with_new_nodes.values_mut() {
        *nodes = nodes.iter().flat_map(|node| [node.clone(), format!("{node}-new")]).collect();
    }
    cluster.wait("the DaemonSets to land on the new nodes", || {
        let nodes = daemon_nodes(&cluster);
        if nodes == with_new_nodes { Ok(()) } else { Err(format!("{nodes:#?}")) }
    });
}
