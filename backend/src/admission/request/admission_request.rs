//! What the API server sends to admission: an `AdmissionRequest`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::name::SERVICE_ACCOUNTS;
use crate::model::{Labels, Principal};

const STRANGER: &str = "kubereach";

/// The key in a caller's `extra` that names the node which its token was issued for.
pub const NODE_CLAIM: &str = "authentication.kubernetes.io/node-name";

/// What policies are shown in place of the node that a token was taken on.
pub const SOME_NODE: &str = "held-node";

pub const METADATA_MAPS: [&str; 2] = ["labels", "annotations"];

/// The API server always sets this label to the namespace's name.
pub const NAME_LABEL: &str = "kubernetes.io/metadata.name";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display, strum::IntoStaticStr)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
    Delete,
    Connect,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct GroupVersionKind {
    pub group: String,
    pub version: String,
    pub kind: String,
}

/// The part of a request that a webhook's rules look at.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub operation: Operation,
    /// The resource's own kind, such as `Pod` for `pods/exec`.
    pub parent: GroupVersionKind,
    /// The kind of the submitted object, such as `PodExecOptions` for `pods/exec`.
    pub submitted: GroupVersionKind,
    /// The plural, such as `pods`.
    pub resource: String,
    /// Empty for the resource itself.
    pub subresource: String,
    /// False for a Namespace, as for every other cluster-scoped kind.
    pub namespaced: bool,
}

impl Target {
    /// Whether it is an update that can set labels and annotations. Most subresources drop such changes.
    pub fn updates_metadata(&self) -> bool {
        self.operation == Operation::Update && matches!(self.subresource.as_str(), "" | "status" | "finalize")
    }

    pub fn is_namespace(&self) -> bool {
        self.parent.group.is_empty() && self.resource == "namespaces"
    }
}

/// A user and its groups.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct UserInfo {
    pub username: String,
    pub groups: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub extra: BTreeMap<String, Vec<String>>,
}

impl UserInfo {
    /// A group stands for a member whose own name no policy knows.
    pub fn of(principal: &Principal) -> Self {
        let mut groups = principal.implicit_groups();
        if let Principal::Group(group) = principal {
            groups.insert(0, group.clone());
        }
        let accounts = principal.short_name().strip_prefix(SERVICE_ACCOUNTS).map(|rest| rest.trim_start_matches(':'));
        let member = accounts.map_or(Principal::User(STRANGER.to_owned()), |home| Principal::account(home, STRANGER));
        Self { username: principal.user_name().or(member.user_name()).unwrap_or_default(), groups, ..Self::default() }
    }

    /// An authenticated user that no policy knows.
    pub fn stranger() -> Self {
        Self::of(&Principal::User(STRANGER.to_owned()))
    }

    /// The principals whose bindings apply to the caller.
    pub fn principals(&self) -> impl Iterator<Item = Principal> {
        let groups = self.groups.iter().map(|group| Principal::group(group));
        std::iter::once(Principal::from_user_name(&self.username)).chain(groups)
    }
}

#[derive(Clone, Debug)]
pub struct AdmissionRequest {
    pub target: Target,
    pub uid: String,
    /// Empty for a cluster-scoped object. A request for a Namespace has that Namespace's name here.
    pub namespace: String,
    /// Empty for a new object with a `generateName`.
    pub name: String,
    /// Null for a `DELETE`.
    pub object: Arc<Value>,
    /// Null unless the operation is `UPDATE` or `DELETE`.
    pub old_object: Arc<Value>,
    /// Absent when `admit` is not told who sends the request.
    pub caller: Option<UserInfo>,
    /// The Namespace that the object is in, or null. An earlier step may have relabelled it, so this is read in place
    /// of the snapshot's.
    pub namespace_object: Arc<Value>,
}

impl AdmissionRequest {
    /// The submitted object, or the one that is being deleted.
    pub fn subject(&self) -> &Value {
        if self.object.is_null() { &self.old_object } else { &self.object }
    }

    /// The API server makes a name from a `generateName` after mutation, and before validation.
    pub fn generated_name(&self) -> Option<String> {
        let prefix = self.object["metadata"]["generateName"].as_str().filter(|_| self.name.is_empty())?;
        Some(format!("{prefix}bcdfg"))
    }

    /// Those of a client that sets none. A `CONNECT` has its options as its object.
    pub fn options(&self) -> Value {
        let kind = match self.target.operation {
            Operation::Create => "CreateOptions",
            Operation::Update => "UpdateOptions",
            Operation::Delete => "DeleteOptions",
            Operation::Connect => return Value::Null,
        };
        json!({"apiVersion": "meta.k8s.io/v1", "kind": kind})
    }

    /// The `request` of an AdmissionReview.
    pub fn to_json(&self) -> Value {
        let Target { operation, parent, submitted, resource, subresource, .. } = &self.target;
        let resource = json!({"group": parent.group, "version": parent.version, "resource": resource});
        let mut request = json!({
            "uid": self.uid,
            "kind": submitted,
            "requestKind": submitted,
            "resource": resource,
            "requestResource": resource,
            "operation": operation,
            "userInfo": self.caller.as_ref().map_or_else(|| json!({}), |caller| json!(caller)),
            "object": *self.object,
            "oldObject": *self.old_object,
            "dryRun": false,
            "options": self.options(),
        });
        let optional = [
            ("subResource", subresource),
            ("requestSubResource", subresource),
            ("namespace", &self.namespace),
            ("name", &self.name),
        ];
        for (field, text) in optional.into_iter().filter(|(_, text)| !text.is_empty()) {
            request[field] = text.as_str().into();
        }
        request
    }
}

/// An object's `labels` or `annotations`.
pub fn metadata_map(object: &Value, field: &str) -> Labels {
    let entries = object["metadata"][field].as_object().into_iter().flatten();
    entries.map(|(key, value)| (key.clone(), value.as_str().unwrap_or_default().to_owned())).collect()
}
