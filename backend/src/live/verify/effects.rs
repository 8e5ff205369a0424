//! A dry run leaves no trace, so a later request finds the cluster without the changes that it counts on.

use std::collections::BTreeSet;

use crate::admission::request::api_request::NEW_POD;
use crate::admission::{Outcome, Request};
use crate::attack::{Reliance, TokenSource};
use crate::authz::{Resource, Verb};
use crate::model::{Kind, RBAC_GROUP};
use crate::path::{Path, PathStep};

/// What would have happened by the time of one request, each in words.
#[derive(Default)]
pub struct Effects {
    /// A role or a binding is written.
    pub grant: Option<String>,
    /// A guard is taken out of the way.
    pub removal: Option<String>,
    /// Something is written, which may be an object that the request needs.
    pub write: Option<String>,
    /// A pod lands on the node, which lets its kubelet fetch what that pod has.
    pub pod_placement: Option<String>,
    /// The step creates the namespace or the ServiceAccount of the request's pod.
    pub new_object: Option<Kind>,
}

impl Effects {
    /// For the request of the step at `index` that has `sent` others before it.
    pub fn before(path: &Path, index: usize, sent: usize) -> Self {
        let step = &path.steps[index];
        let earlier = ancestors(path, index).into_iter().map(|earlier| (earlier, path.steps[earlier].requests.len()));
        let requests = earlier.chain([(index, sent)]).flat_map(|(number, count)| {
            path.steps[number].requests.iter().take(count).map(move |sent| (number, &sent.typed))
        });
        let writes: Vec<_> = requests.filter(|(_, request)| changes_the_cluster(request)).collect();
        let effect = |&(number, _): &(usize, &Request)| {
            if number == index {
                "the effect of this step's earlier request".to_owned()
            } else {
                format!("the effect of step {}", number + 1)
            }
        };
        let removed = step.guards.iter().find(|guard| guard.verdict == Outcome::Removed);
        Self {
            grant: writes.iter().rfind(|(_, request)| request.resource.group == RBAC_GROUP).map(effect),
            removal: removed.map(|guard| format!("an earlier step to take {} out of the way", guard.guard)),
            write: writes.last().map(effect),
            pod_placement: awaits_a_pod(step).then(|| "the new pod to be on the node".to_owned()),
            new_object: created_for_the_pod(step, sent),
        }
    }
}

fn created_for_the_pod(step: &PathStep, sent: usize) -> Option<Kind> {
    if !step.requests.get(sent)?.typed.creates_a_pod() {
        return None;
    }
    let is_created = |&kind: &Kind| {
        let mut earlier = step.requests.iter().take(sent).map(|earlier| &earlier.typed);
        earlier.any(|request| request.verb == Verb::Create && request.resource == Resource::of(kind))
    };
    [Kind::Namespace, Kind::ServiceAccount].into_iter().find(is_created)
}

fn changes_the_cluster(request: &Request) -> bool {
    request.method() != "GET" && !request.only_shows_its_caller() && request.resource.subresource != "token"
}

fn awaits_a_pod(step: &PathStep) -> bool {
    let names_it = step.requests.iter().filter_map(|sent| sent.body.as_ref()).any(|b| b.to_string().contains(NEW_POD));
    names_it || step.relies_on == Reliance::Token(TokenSource::NewPod)
}

fn ancestors(path: &Path, index: usize) -> BTreeSet<usize> {
    let mut found = BTreeSet::from([index]);
    // A step needs only earlier ones.
    for later in (0..=index).rev() {
        if found.contains(&later) {
            found.extend(&path.steps[later].needs);
        }
    }
    found.remove(&index);
    found
}
