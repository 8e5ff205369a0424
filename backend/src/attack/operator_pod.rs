//! The pod that an operator makes for the attacker: what the operator sets, and as much of an attack as it lets through.

use std::rc::Rc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::fact::Fact;
use super::offers::Offers;
use super::pod_template;
use super::request_options::{NAME, RequestOptions};
use crate::admission::Outcome;
use crate::admission::builtin::pod_security;
use crate::admission::policy::Exemption;
use crate::admission::request::api_request::IMAGE;
use crate::admission::request::node_targeting::NodeTargeting;
use crate::model::pod_spec::PodSpec;
use crate::model::{Cluster, Kind, Node};
use crate::operators::OperatorPod;
use crate::operators::rule::Choice;

const SCHEDULING: &str = "the pod must be scheduled to this node";

/// The pod's `metadata` and `spec`, and the skeleton of its spec. Absent if the operator cannot make a pod with these
/// options. `pod_template` describes the form of `attack`.
pub fn design(cluster: &Cluster, pod: &OperatorPod, options: &RequestOptions, attack: Value) -> Option<(Value, Value)> {
    let options = effective_options(pod, options)?;
    let mut needed = set_by_operator(pod);
    overlay(&mut needed, chosen_part(pod, attack));
    let is_restricted = if pod.lets_choose(Choice::SecurityContext) {
        needed["container"]["securityContext"]["privileged"] != true
    } else {
        is_assumed_restricted(cluster, pod)
    };
    let mut sent = if is_restricted { json!({}) } else { without_restrictions() };
    overlay(&mut sent, needed.clone());
    let mut template = pod_template::template(cluster, &options, &sent);
    if pod.template["metadata"].is_object() {
        json_patch::merge(&mut template["metadata"], &pod.template["metadata"]);
    }
    Some((template, pod_template::spec_skeleton(&options, needed)))
}

/// The spec of the pod as far as the rule gives it, with nothing of an attack.
pub fn plain_spec(cluster: &Cluster, pod: &OperatorPod) -> PodSpec {
    spec_over(cluster, pod, without_restrictions())
}

/// The same, made once for each template.
pub fn shared_plain_spec(offers: &mut Offers<'_>, pod: &OperatorPod) -> Rc<PodSpec> {
    if let Some(known) = offers.operator_specs.get(&pod.template) {
        return known.clone();
    }
    let spec = Rc::new(plain_spec(offers.cluster, pod));
    offers.operator_specs.insert(pod.template.clone(), spec.clone());
    spec
}

fn spec_over(cluster: &Cluster, pod: &OperatorPod, mut base: Value) -> PodSpec {
    overlay(&mut base, set_by_operator(pod));
    let options = RequestOptions { no_tolerations: true, ..RequestOptions::default() };
    PodSpec::deserialize(&pod_template::template(cluster, &options, &base)["spec"]).unwrap_or_default()
}

/// What the snapshot cannot settle of any step with the pod.
pub fn precondition(cluster: &Cluster, pod: &OperatorPod) -> Option<&'static str> {
    is_assumed_restricted(cluster, pod)
        .then_some("the security context that the operator gives its pod must meet the namespace's Pod Security level")
}

/// Whether Pod Security's verdict turns on a security context that neither the attacker nor the rule gives.
pub fn is_assumed_restricted(cluster: &Cluster, pod: &OperatorPod) -> bool {
    if pod.lets_choose(Choice::SecurityContext) || pod_security::standard(cluster, pod.namespace).is_none() {
        return false;
    }
    let is_denied = |spec: PodSpec| {
        pod_security::evaluate_pod(cluster, pod.namespace, &spec).is_some_and(|own| own.outcome == Outcome::Denied)
    };
    is_denied(plain_spec(cluster, pod)) && !is_denied(spec_over(cluster, pod, json!({})))
}

/// The options that reach the pod. The others, such as labels, reach only the custom resource.
fn effective_options(pod: &OperatorPod, options: &RequestOptions) -> Option<RequestOptions> {
    if pod.lets_choose(Choice::Everything) {
        return Some(options.clone());
    }
    let reshapes_the_pod = options.template_from.is_some()
        || options.in_init_container
        || options.with_limits_and_probes
        || options.node_targeting != NodeTargeting::NodeName;
    if reshapes_the_pod {
        return None;
    }
    let mut options = RequestOptions { no_tolerations: true, ..options.clone() };
    options.exemptions.retain(|exemption| match exemption {
        Exemption::Image(_) => true,
        Exemption::Account(_) | Exemption::NewAccount(_) => pod.lets_choose(Choice::ServiceAccount),
        _ => false,
    });
    Some(options)
}

fn chosen_part(pod: &OperatorPod, mut attack: Value) -> Value {
    if !pod.lets_choose(Choice::Node) {
        remove(&mut attack, "nodeName");
    }
    if !pod.lets_choose(Choice::SecurityContext)
        && let Some(container) = attack.get_mut("container")
    {
        remove(container, "securityContext");
    }
    attack
}

/// The rule's template in the form of an attack. The attacker's code is in its first container.
fn set_by_operator(pod: &OperatorPod) -> Value {
    let mut spec = Some(&pod.template["spec"]).filter(|spec| spec.is_object()).cloned().unwrap_or_else(|| json!({}));
    let listed = remove(&mut spec, "containers");
    let mut containers = listed.as_array().into_iter().flatten().filter(|container| container.is_object()).cloned();
    let mut container = containers.next().unwrap_or_else(|| json!({}));
    remove(&mut container, "name");
    remove(&mut container, "image");
    // A rule need not say where each volume is mounted.
    let volumes = spec["volumes"].as_array().into_iter().flatten().filter_map(|volume| volume["name"].as_str());
    if container.get("volumeMounts").is_none() && volumes.clone().next().is_some() {
        container["volumeMounts"] =
            volumes.map(|name| json!({"name": name, "mountPath": format!("/{name}")})).collect();
    }
    spec["container"] = container;
    let with_defaults = |(index, container): (usize, Value)| {
        let mut named = json!({"name": format!("{NAME}-{index}"), "image": IMAGE});
        overlay(&mut named, container);
        named
    };
    let others: Vec<Value> = containers.enumerate().map(with_defaults).collect();
    if !others.is_empty() {
        spec["containers"] = others.into();
    }
    spec
}

/// Takes from a pod the settings by which it meets the `restricted` level.
fn without_restrictions() -> Value {
    json!({
        "securityContext": {"runAsNonRoot": null, "runAsUser": null, "seccompProfile": null},
        "container": {"securityContext": {"allowPrivilegeEscalation": null, "capabilities": {"drop": null}}},
    })
}

fn remove(object: &mut Value, field: &str) -> Value {
    object.as_object_mut().and_then(|fields| fields.remove(field)).unwrap_or_default()
}

/// Merges two skeletons. Lists are joined, and a choice is one value.
fn overlay(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(fields), Value::Object(more)) if !more.contains_key("$example") => {
            for (key, value) in more {
                overlay(fields.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(items), Value::Array(more)) => items.extend(more),
        (base, over) => *base = over,
    }
}

/// The Linux nodes that the pod can come to, and what that depends on.
pub fn nodes(
    offers: &mut Offers<'_>,
    pod: &OperatorPod,
    only_control_plane: bool,
) -> (Vec<Fact>, Option<&'static str>) {
    let cluster = offers.cluster;
    let spec = shared_plain_spec(offers, pod);
    let is_chosen = pod.lets_choose(Choice::Node);
    let is_wanted = |node: &Node| {
        let can_be_taken = !node.is_windows() && !node.is_fargate() && (node.control_plane || !only_control_plane);
        can_be_taken && (is_chosen || fits(&spec, node))
    };
    let mut nodes = cluster.nodes.iter().filter(|(_, node)| is_wanted(node)).map(|(id, _)| Fact::Node(id));
    let is_certain = is_chosen || pod.created_as == Kind::DaemonSet || !spec.node_name.is_empty();
    let precondition = (!is_certain && cluster.nodes.len() > 1).then_some(SCHEDULING);
    let goes_anywhere = spec.node_name.is_empty()
        && spec.node_selector.is_empty()
        && spec.tolerations.is_empty()
        && spec.affinity.node_affinity.required.is_none();
    if only_control_plane || !(is_chosen || goes_anywhere) {
        return (nodes.collect(), precondition);
    }
    if is_chosen {
        return (Vec::from_iter(nodes.next().map(|_| Fact::AnyNode { windows: false })), None);
    }
    if offers.known(Fact::AnyUntaintedNode).is_none() {
        let nodes: Vec<Fact> = nodes.collect();
        if nodes.is_empty() {
            return (nodes, None);
        }
        let any = offers.fact(Fact::AnyUntaintedNode);
        offers.imply(&[any], nodes);
    }
    (vec![Fact::AnyUntaintedNode], precondition)
}

fn fits(spec: &PodSpec, node: &Node) -> bool {
    if !spec.node_name.is_empty() {
        return spec.node_name == node.name;
    }
    let meets_affinity = spec.affinity.node_affinity.required.as_ref().is_none_or(|required| {
        required.node_selector_terms.iter().any(|term| !term.is_empty() && term.matches(&node.name, &node.labels))
    });
    meets_affinity
        && spec.node_selector.iter().all(|(key, value)| node.labels.get(key) == Some(value))
        && !node.taints.iter().any(|taint| taint.repels(&spec.tolerations))
}
