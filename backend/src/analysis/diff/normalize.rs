//! Compares objects while ignoring the fields that change all the time and have no bearing on access.

use serde_json::{Value, json};

use crate::model::pod_spec::PodSpec;
use crate::model::{Kind, Labels, Object, Pod, Workload};

/// The suffixes of the labels that change with each release or rollout.
const VOLATILE_LABEL_SUFFIXES: [&str; 8] =
    ["helm.sh/chart", "version", "-hash", "-generation", "controller-uid", "job-name", "pod-name", "-index"];

fn is_volatile(label: &str) -> bool {
    // The version of a Pod Security level decides what it admits.
    VOLATILE_LABEL_SUFFIXES.iter().any(|suffix| label.ends_with(suffix)) && !label.starts_with("pod-security.")
}

pub fn is_copy(one: &Object, other: &Object) -> bool {
    one.json == other.json && one.shared_spec == other.shared_spec
}

pub fn objects_agree(one: &Object, other: &Object) -> bool {
    is_copy(one, other) || normalized_object(one) == normalized_object(other)
}

fn normalized_object(object: &Object) -> Value {
    let mut value = object.to_value();
    let Some(fields) = value.as_object_mut() else { return value };
    let [metadata, status] = ["metadata", "status"].map(|field| fields.remove(field).unwrap_or_default());
    let labels = metadata["labels"].as_object().into_iter().flatten().filter(|(label, _)| !is_volatile(label));
    let kind_specific = match object.key.typed_kind() {
        Some(Kind::ServiceAccount | Kind::Secret) => metadata["annotations"].clone(),
        Some(Kind::PodDisruptionBudget) => (status["disruptionsAllowed"].as_u64().map(|count| count > 0)).into(),
        _ => Value::Null,
    };
    json!([value, labels.collect::<Vec<_>>(), kind_specific])
}

/// Whether they make pods that run in the same places with the same powers, whatever those pods run.
pub fn workloads_agree(one: &Workload, other: &Workload) -> bool {
    let runs = |workload: &Workload| workload.active && workload.replicas > 0;
    stable_labels(&one.labels).eq(stable_labels(&other.labels))
        && runs(one) == runs(other)
        && normalized_spec(&one.spec) == normalized_spec(&other.spec)
}

pub fn pods_agree(one: &Pod, other: &Pod) -> bool {
    stable_labels(&one.labels).eq(stable_labels(&other.labels))
        && normalized_spec(&one.spec) == normalized_spec(&other.spec)
}

fn stable_labels(labels: &Labels) -> impl Iterator<Item = (&String, &String)> {
    labels.iter().filter(|(label, _)| !is_volatile(label))
}

fn normalized_spec(spec: &PodSpec) -> PodSpec {
    let mut spec = spec.with_defaults();
    for container in spec.containers.iter_mut().chain(&mut spec.init_containers) {
        container.image = Default::default();
        container.command = Default::default();
        container.args = Default::default();
    }
    spec
}
