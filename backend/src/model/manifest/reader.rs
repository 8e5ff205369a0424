//! Reads the typed part of a redacted object.

use std::sync::Arc;

use serde_json::Value;

use super::{AwsMapping, Controller, Manifest, Owner, Pod, PodText};
use crate::model::collection::Gap;
use crate::model::draft::{DigestError, plain_cause, read, value};
use crate::model::kind::Kind;
use crate::model::object::{Key, Object};
use crate::model::outline::{JsonIndex, Part};
use crate::model::pod_spec::PodSpec;
use crate::model::selector::Labels;
use crate::model::shared::{ByText, Pool};

/// The API group and kind of Capsule's Tenants.
const TENANT: (&str, &str) = ("capsule.clastix.io", "Tenant");

/// Holds what objects can share.
#[derive(Default)]
pub struct Reader {
    specs: ByText<Arc<PodSpec>>,
    labels: Pool<Labels>,
    owners: Pool<Owner>,
    nodes: Pool<str>,
}

impl Reader {
    pub fn read(&self, object: &Object) -> Result<Manifest, DigestError> {
        let (key, outline) = (&object.key, || JsonIndex::of(&*object.json));
        let kind = match key.typed_kind() {
            None if (&*key.group, &*key.kind) == TENANT => {
                return read(outline().root(), key, "").map(Manifest::Tenant);
            }
            None => return Ok(Manifest::Untyped),
            Some(Kind::ConfigMap) if (&*key.namespace, &*key.name) != ("kube-system", "aws-auth") => {
                return Ok(Manifest::Untyped);
            }
            Some(kind) => kind,
        };
        let outline = outline();
        let root = outline.root();
        Ok(match kind {
            Kind::Pod => {
                let spec = self.pod_spec(object.shared_spec.as_deref().unwrap_or("{}"), key, "spec")?;
                self.pod(PodText::read(root)?, root.pointer("/spec/nodeName").and_then(Part::as_str).as_deref(), spec)
            }
            Kind::Namespace => Manifest::Namespace(read(root, key, "")?),
            Kind::Node => Manifest::Node(read(root, key, "")?),
            Kind::ServiceAccount => Manifest::Account(read(root, key, "")?),
            Kind::Secret => Manifest::Secret(read(root, key, "")?),
            Kind::Role | Kind::ClusterRole => Manifest::Role(read(root, key, "")?),
            Kind::RoleBinding | Kind::ClusterRoleBinding => Manifest::Binding(read(root, key, "")?),
            Kind::Deployment
            | Kind::ReplicaSet
            | Kind::ReplicationController
            | Kind::StatefulSet
            | Kind::DaemonSet
            | Kind::Job
            | Kind::CronJob => Manifest::Controller(self.controller(root, key)?.into()),
            Kind::PodDisruptionBudget => Manifest::Budget(read(root, key, "")?),
            Kind::Service => Manifest::Service(read(root, key, "")?),
            Kind::Ingress => Manifest::Ingress(backends(&value(root, key, "")?)),
            Kind::PersistentVolume => Manifest::Volume(read(root, key, "")?),
            Kind::PersistentVolumeClaim => {
                Manifest::Claim(root.pointer("/spec/volumeName").and_then(Part::as_str).unwrap_or_default().into())
            }
            Kind::ConfigMap => aws_auth(root),
        })
    }

    /// Reads the redacted text of the spec at `path` in the object.
    pub fn pod_spec(&self, text: &str, object: &Key, path: &str) -> Result<Arc<PodSpec>, DigestError> {
        self.specs.get_or_make(text, || read(JsonIndex::of(text).root(), object, path))
    }

    pub fn pod(&self, pod: PodText, node: Option<&str>, spec: Arc<PodSpec>) -> Manifest {
        let (meta, status) = (pod.metadata, pod.status.unwrap_or_default());
        let owner = meta.owner_references.into_iter().find(Owner::is_controller);
        Manifest::Pod(Pod {
            owner: owner.map(|owner| self.owners.share(owner)),
            spec,
            node: node.filter(|node| !node.is_empty()).map(|node| self.nodes.share(node)),
            phase: status.phase.unwrap_or_default(),
            ready: status.conditions.iter().any(|condition| condition.holds("Ready")),
            mirror: meta.annotations.contains_key("kubernetes.io/config.mirror"),
            terminating: meta.deletion_timestamp.is_some(),
            admitted: meta.uid.is_some() && meta.creation_timestamp.is_some(),
            labels: self.labels.share(meta.labels),
        })
    }

    fn controller(&self, object: Part<'_>, key: &Key) -> Result<Controller, DigestError> {
        let mut controller: Controller = read(object, key, "")?;
        controller.metadata.labels = self.labels.share(controller.metadata.labels);
        let (template, [pointer, path]) = controller.template_mut();
        template.metadata.labels = self.labels.share(template.metadata.labels.clone());
        if let Some(spec) = object.pointer(pointer) {
            template.spec = self.specs.get_or_make(spec.text(), || read(spec, key, path))?;
        }
        Ok(controller)
    }
}

fn backends(ingress: &Value) -> Arc<[String]> {
    fn list(value: &Value) -> impl Iterator<Item = &Value> {
        value.as_array().into_iter().flatten()
    }
    let paths = list(&ingress["spec"]["rules"]).flat_map(|rule| list(&rule["http"]["paths"]));
    let backends = paths.map(|path| &path["backend"]).chain([&ingress["spec"]["defaultBackend"]]);
    backends.filter_map(|backend| backend["service"]["name"].as_str().map(str::to_owned)).collect()
}

/// The API server accepts any text here, so a real cluster can have mappings that do not parse.
fn aws_auth(config_map: Part<'_>) -> Manifest {
    let (mut mappings, mut gaps) = (Vec::new(), Vec::new());
    for field in ["mapRoles", "mapUsers"] {
        let Some(yaml) = config_map.get("data").and_then(|data| data.get(field)?.as_str()) else { continue };
        match serde_saphyr::from_str::<Option<Vec<AwsMapping>>>(&yaml) {
            Ok(entries) => mappings.extend(entries.into_iter().flatten()),
            Err(cause) => gaps.push(Gap {
                group: String::new(),
                kind: Gap::AWS_AUTH.to_owned(),
                reason: format!("`{field}` is not a list of mappings: {}", plain_cause(cause.without_snippet())),
            }),
        }
    }
    Manifest::AwsAuth(mappings.into(), gaps.into())
}
