//! What the search for an admitted request needs to know of a step's requests.

use serde_json::Value;

use crate::admission::Request;
use crate::attack::step_context::RequestPlan;
use crate::authz::Verb;
use crate::authz::resource::PODS;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RequestShape {
    pub precondition: Option<&'static str>,
    /// It brings about a pod of the attacker's design.
    pub creates_a_pod: bool,
    pub creates_a_namespace: bool,
    /// It changes an object other than a controller's template, and could change its labels too.
    pub can_relabel: bool,
    pub writes_subjects: bool,
    pub changes_containers: Option<ContainerChange>,
}

/// What is done to a pod that exists.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ContainerChange {
    SwapsAnImage,
    AddsOne,
}

impl RequestShape {
    pub fn of(plan: &RequestPlan) -> Self {
        let any = |test: fn(&Request) -> bool| plan.requests.iter().any(test);
        Self {
            precondition: plan.precondition,
            creates_a_pod: any(Request::creates_a_pod),
            creates_a_namespace: any(|request| request.verb == Verb::Create && request.resource.name == "namespaces"),
            can_relabel: any(Request::can_relabel),
            writes_subjects: any(|request| body_at(request, "/subjects").is_some()),
            changes_containers: plan.requests.iter().find_map(container_change),
        }
    }
}

fn container_change(request: &Request) -> Option<ContainerChange> {
    if request.resource == PODS.sub("ephemeralcontainers") {
        return Some(ContainerChange::AddsOne);
    }
    let has_containers =
        ["/spec/containers", "/spec/initContainers"].iter().any(|list| body_at(request, list).is_some());
    let swaps = request.resource == PODS && !request.creates_a_pod() && has_containers;
    swaps.then_some(ContainerChange::SwapsAnImage)
}

fn body_at<'a>(request: &'a Request, pointer: &str) -> Option<&'a Value> {
    request.body.as_ref()?.pointer(pointer)
}
