//! One small cluster, in which a pod on `worker` carries an administrator's token, and ways to pack it.

use std::io::{Cursor, Write};

use serde_json::{Value, json};

use crate::objects::{self, merged};

pub const YAML: &str = "\
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: deployers
roleRef: {kind: ClusterRole, name: cluster-admin}
subjects:
- {kind: ServiceAccount, name: deployer, namespace: shop}
- {kind: User, name: zoë}
---
apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: shop
spec:
  containers:
  - image: nginx
    name: web
  nodeName: worker
  serviceAccountName: deployer
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: deployer
  namespace: shop
";

/// The same objects as `YAML`.
pub fn objects() -> [Value; 3] {
    [
        json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding",
            "metadata": {"name": "deployers"},
            "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [
                {"kind": "ServiceAccount", "name": "deployer", "namespace": "shop"},
                {"kind": "User", "name": "zoë"},
            ],
        }),
        json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "namespace": "shop"},
            "spec": {
                "containers": [{"image": "nginx", "name": "web"}],
                "nodeName": "worker", "serviceAccountName": "deployer",
            },
        }),
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "deployer", "namespace": "shop"}}),
    ]
}

/// A List as kubectl prints it, with its kind after its items.
pub fn list(items: &[Value]) -> String {
    format!("{:#}\n", merged(objects::list(items), json!({"metadata": {"resourceVersion": ""}})))
}

/// The same objects, without what only their list says.
pub fn kindless() -> [Value; 3] {
    objects().map(|mut object| {
        object.as_object_mut().unwrap().retain(|key, _| key != "kind" && key != "apiVersion");
        object
    })
}

/// The same cluster as kubesplaining writes it.
pub fn kubesplaining() -> Value {
    let [binding, pod, account] = kindless();
    json!({
        "metadata": {"kubesplaining_version": "dev", "cluster_name": "lab", "cluster_version": "v1.33.1"},
        "resources": {"cluster_role_bindings": [binding], "pods": [pod], "service_accounts": [account], "jobs": null},
    })
}

/// The same cluster as `rbac-police collect` prints it, with a group and a Role besides. Its `metadata` comes first.
pub fn rbac_police() -> String {
    let (admin, reader) =
        (json!({"name": "cluster-admin"}), json!({"name": "reader", "namespace": "ci", "effectiveNamespace": "ci"}));
    let metadata = json!({"cluster": "lab", "platform": "", "version": {"gitVersion": "v1.33.1"}, "features": null});
    let account = json!({
        "name": "deployer", "namespace": "shop", "nodes": [{"name": "worker", "pods": ["web"]}],
        "providerIAM": {"aws": "arn:aws:iam::1:role/deployer"}, "roles": [admin, reader],
    });
    let rules = json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]}]);
    let sections = json!({
        "serviceAccounts": [account],
        "nodes": [{"name": "worker", "roles": null, "serviceAccounts": ["shop:deployer"]}],
        "users": [{"name": "zoë", "roles": [admin]}],
        "groups": [{"name": "system:serviceaccounts", "roles": [reader]}],
        "roles": [{"name": "reader", "namespace": "ci", "rules": rules}],
    });
    format!("{{\"metadata\": {metadata}, {}", &sections.to_string()[1..])
}

/// A custom resource in YAML, whose own fields start on line 4.
pub fn widget(fields: &str) -> String {
    format!("apiVersion: example.com/v1\nkind: Widget\nmetadata: {{name: widget}}\n{fields}\n")
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub fn zstd(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    zstd::encode_all(bytes.as_ref(), 1).unwrap()
}

pub fn tar(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, name, *bytes).unwrap();
    }
    archive.into_inner().unwrap()
}

pub fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}
