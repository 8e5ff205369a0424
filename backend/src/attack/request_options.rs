//! The choices that a technique leaves to the attacker, by which a request may get past a policy.

use serde_json::{Value, json};

use super::node_claims::OtherToken;
use super::pod_creation::NAME;
use crate::admission::policy::{Exemption, Removal};
use crate::admission::request::api_request::IMAGE;
use crate::admission::request::builder;
use crate::admission::request::builder::merge_by_name;
use crate::admission::request::matching::Edits;
use crate::admission::{Guard, PatchType, Request};
use crate::authz::Verb;
use crate::authz::resource::PODS;
use crate::model::pod_spec::TOKEN_VOLUME;
use crate::model::scheduling::HOSTNAME;
use crate::model::{Cluster, WorkloadId};
use crate::redact;

pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

/// How a pod is sent to its node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum NodeTargeting {
    #[default]
    NodeName,
    Selector,
    Affinity,
}

impl NodeTargeting {
    /// The fields of a pod's spec that send it to the node.
    pub fn at(self, cluster: &Cluster, node: &str) -> Value {
        let hostname = cluster.node(node).and_then(|node| cluster.nodes[node].labels.get(HOSTNAME));
        match self {
            Self::NodeName => json!({"nodeName": node}),
            Self::Selector => json!({"nodeSelector": {HOSTNAME: hostname.map_or(node, String::as_str)}}),
            Self::Affinity => json!({"affinity": {"nodeAffinity": on_node(node)}}),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct RequestOptions {
    /// Which of its variant's forms the request takes.
    pub form: usize,
    /// The workload whose pod is copied. Without one, the pod is the least that `restricted` admits.
    pub model: Option<WorkloadId>,
    /// The pod has limits, probes and a read-only root.
    pub with_limits_and_probes: bool,
    /// The pod does without tolerating every taint.
    pub no_tolerations: bool,
    pub aim: NodeTargeting,
    /// The attack is in an init container, which policies often forget.
    pub in_init: bool,
    /// A path of the node that a policy spells out, to mount in place of the form's own.
    pub host_path: Option<String>,
    pub exemptions: Vec<Exemption>,
    /// Absent for the token that lies on the held node.
    pub token: Option<OtherToken>,
    /// The attack itself is left out, to learn whether that is what a policy refuses.
    pub harmless: bool,
    /// The rules that refuse the best harmless pod that was found, and so may only want something more supplied.
    pub excused: Vec<(Guard, Option<String>)>,
}

/// What a step does to get round a guard.
#[derive(Debug, PartialEq, Eq, Hash)]
pub enum GuardRemoval {
    Removal(Removal),
    /// Labels of the namespace.
    Relabel(Edits),
}

pub fn harmless_container() -> Value {
    json!({
        "name": NAME,
        "image": IMAGE,
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
    })
}

pub fn on_node(node: &str) -> Value {
    json!({REQUIRED: {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]}})
}

impl RequestOptions {
    /// A pod's template. `attack` is merged into its spec, and the attack's `container` into one container.
    pub fn template(&self, cluster: &Cluster, mut attack: Value) -> Value {
        let context = json!({"runAsNonRoot": true, "runAsUser": 65534, "seccompProfile": {"type": "RuntimeDefault"}});
        let least =
            || json!({"metadata": {}, "spec": {"containers": [harmless_container()], "securityContext": context}});
        let mut template = self.model.and_then(|model| copy_of(cluster, model)).unwrap_or_else(least);
        let mut take = |field: &str| attack.as_object_mut().and_then(|fields| fields.remove(field));
        let (node, own) = (take("nodeName"), take("container"));
        let spec = &mut template["spec"];
        for exemption in &self.exemptions {
            if let Exemption::Account(account) = exemption {
                spec["serviceAccountName"] = account.as_str().into();
            }
        }
        if !self.no_tolerations {
            spec["tolerations"] = json!([{"operator": "Exists"}]);
        }
        node.as_ref()
            .and_then(Value::as_str)
            .into_iter()
            .for_each(|node| merge_by_name(spec, &self.aim.at(cluster, node)));
        let mut container = spec["containers"][0].take();
        if self.with_limits_and_probes {
            merge_by_name(&mut container, &fittings());
        }
        spec["containers"][0] = container.clone();
        let own = own.filter(|_| !self.harmless).unwrap_or_else(|| json!({}));
        merge_by_name(&mut container, &own);
        if self.in_init {
            let unprobed = json!({"name": "init", "livenessProbe": null, "readinessProbe": null, "startupProbe": null, "lifecycle": null});
            merge_by_name(&mut container, &unprobed);
            spec["initContainers"] = json!([container]);
        } else {
            spec["containers"][0] = container;
        }
        if !self.harmless {
            merge_by_name(spec, &attack);
        }
        self.exemption(&mut template);
        template
    }

    /// Disguises an object, a pod's template, or a patch of one of those.
    fn exemption(&self, object: &mut Value) {
        for exemption in &self.exemptions {
            let lists = object.get_mut("spec").and_then(Value::as_object_mut).into_iter().flatten();
            let lists = lists.filter(|(field, _)| field.to_lowercase().ends_with("containers"));
            // The last list has the attack, if there are two.
            let container = lists.last().and_then(|(_, list)| list.get_mut(0)).filter(|own| own.is_object());
            match (exemption, container) {
                (Exemption::Image(image), Some(container)) => container["image"] = image.as_str().into(),
                (Exemption::ContainerName(name), Some(container)) if container["name"] == NAME => {
                    container["name"] = name.as_str().into();
                }
                (Exemption::Labels(labels), _) => json_patch::merge(object, &json!({"metadata": {"labels": labels}})),
                (Exemption::Annotations(notes), _) => {
                    json_patch::merge(object, &json!({"metadata": {"annotations": notes}}))
                }
                _ => {}
            }
        }
    }

    /// Disguises the object that the request sends. Only a name that the server would choose can be another.
    pub fn put_on(&self, request: &mut Request) {
        let writes = request.resource.subresource.is_empty() || request.is_change();
        let Some(body) = request.body.as_mut().filter(|_| writes && request.patch_type != PatchType::Json) else {
            return;
        };
        self.exemption(body);
        for exemption in self.exemptions.iter().filter(|_| request.resource == PODS && request.verb == Verb::Create) {
            if let Exemption::Owner(kind) = exemption {
                // The garbage collector leaves a pod alone whose owner is of a group that it does not know.
                body["metadata"]["ownerReferences"] =
                    json!([{"apiVersion": "kubereach/v1", "kind": kind, "name": NAME, "uid": NAME}]);
            }
        }
        if let Some(name) =
            self.name().filter(|_| request.verb == Verb::Create && body["metadata"]["generateName"].is_string())
        {
            json_patch::merge(body, &json!({"metadata": {"name": name, "generateName": null}}));
        }
    }

    pub fn name(&self) -> Option<&str> {
        self.exemptions
            .iter()
            .find_map(|exemption| if let Exemption::Name(name) = exemption { Some(&**name) } else { None })
    }

    pub fn with(&self, exemptions: impl IntoIterator<Item = Exemption>) -> Self {
        Self { exemptions: self.exemptions.iter().cloned().chain(exemptions).collect(), ..self.clone() }
    }

    /// What was chosen, to follow a step's summary.
    pub fn phrase(&self, cluster: &Cluster) -> String {
        let spell = |pairs: &crate::model::Labels| {
            pairs.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(", ")
        };
        let exemptions = self.exemptions.iter().filter_map(|exemption| match exemption {
            Exemption::Name(name) => Some(format!("named {name}")),
            Exemption::Labels(labels) => Some(format!("labelled {}", spell(labels))),
            Exemption::Annotations(annotations) => Some(format!("annotated {}", spell(annotations))),
            Exemption::Image(image) => Some(format!("with the image {image}")),
            Exemption::ContainerName(name) => Some(format!("in a container named {name}")),
            Exemption::Account(account) => Some(format!("under the account {account}")),
            Exemption::Owner(kind) => Some(format!("as if a {kind} owned it")),
            Exemption::NamespaceLabels(_) => None,
        });
        let model = self.model.map(|model| format!("modelled on {}", cluster.workload_title(model)));
        let init = self.in_init.then(|| "in an init container".to_owned());
        let token = self.token.map(|token| match token {
            OtherToken::ForTargetNode(_) => "each time with a token that names the node concerned".to_owned(),
            OtherToken::Unbound(_) => "with a token that names no node".to_owned(),
        });
        let parts: Vec<String> = model.into_iter().chain(init).chain(exemptions).chain(token).collect();
        if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) }
    }
}

fn fittings() -> Value {
    let room = json!({"cpu": "100m", "memory": "64Mi"});
    json!({
        "imagePullPolicy": "Always",
        "resources": {"limits": room, "requests": room},
        "livenessProbe": {"exec": {"command": ["true"]}, "periodSeconds": 30},
        "readinessProbe": {"exec": {"command": ["true"]}, "periodSeconds": 10},
        "securityContext": {"readOnlyRootFilesystem": true},
    })
}

/// The workload's pod, without what ties it to its controller, its node and its data, and without redacted values.
fn copy_of(cluster: &Cluster, model: WorkloadId) -> Option<Value> {
    let mut template = builder::template(cluster, model)?;
    redact::make_template_valid(&mut template);
    let labels = json!({"pod-template-hash": null, "controller-revision-hash": null, "controller-uid": null});
    let ties = ["nodeName", "nodeSelector", "affinity", "topologySpreadConstraints", "schedulingGates", "hostname"];
    let others = ["initContainers", "ephemeralContainers", "priority", "restartPolicy", "serviceAccount"];
    let dropped: Value = ties.into_iter().chain(others).map(|field| (field, Value::Null)).collect();
    json_patch::merge(&mut template, &json!({"metadata": {"labels": labels}, "spec": dropped}));
    let keep = |list: &mut Value, field: &str, kept: &dyn Fn(&Value) -> bool| {
        list.get_mut(field).and_then(Value::as_array_mut).into_iter().for_each(|items| items.retain(kept));
    };
    let is_token = |volume: &Value| volume["name"].as_str().is_some_and(|name| name.starts_with(TOKEN_VOLUME));
    keep(&mut template["spec"], "volumes", &|volume| {
        volume.get("persistentVolumeClaim").is_none() && !is_token(volume)
    });
    let volumes = template["spec"]["volumes"].as_array().cloned().unwrap_or_default();
    let containers = template["spec"].get_mut("containers")?.as_array_mut()?;
    for container in containers.iter_mut() {
        keep(container, "volumeMounts", &|mount| volumes.iter().any(|volume| volume["name"] == mount["name"]));
    }
    json_patch::merge(containers.first_mut()?, &json!({"command": ["sleep", "86400"], "args": null}));
    Some(template)
}
