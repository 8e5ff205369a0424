//! Which bindings a policy has, and which requests the two take together.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::admission::cache::reads::Reads;
use crate::admission::chain::webhook::GROUP;
use crate::admission::partial::{Formula, PartialRequest};
use crate::admission::policy::{Applies, Exemption};
use crate::admission::request::admission_request::{AdmissionRequest, Target};
use crate::admission::request::matching::Matching;
use crate::model::{Cluster, ObjectId, drop_nulls};

/// The API server puts these to no policy, so that a policy can never lock itself in or stop authentication.
const EXEMPT: [(&str, &str); 10] = [
    (GROUP, "validatingadmissionpolicies"),
    (GROUP, "validatingadmissionpolicybindings"),
    (GROUP, "mutatingadmissionpolicies"),
    (GROUP, "mutatingadmissionpolicybindings"),
    ("authentication.k8s.io", "selfsubjectreviews"),
    ("authentication.k8s.io", "tokenreviews"),
    ("authorization.k8s.io", "localsubjectaccessreviews"),
    ("authorization.k8s.io", "selfsubjectaccessreviews"),
    ("authorization.k8s.io", "selfsubjectrulesreviews"),
    ("authorization.k8s.io", "subjectaccessreviews"),
];

/// A policy and its bindings, each with its `spec`.
pub struct Pairing {
    pub policy: ObjectId,
    pub spec: Value,
    pub bindings: Vec<(ObjectId, Value)>,
}

/// A binding whose policy does not exist stands for that policy, with a null `spec` that matches nothing.
pub fn pairings(cluster: &Cluster, kind: &str) -> Vec<Pairing> {
    let spec = |id: ObjectId| {
        let mut object = cluster.objects[id].to_value();
        drop_nulls(&mut object);
        object["spec"].take()
    };
    let mut bindings: BTreeMap<String, Vec<(ObjectId, Value)>> = BTreeMap::new();
    for (id, _) in cluster.all(GROUP, &format!("{kind}Binding")) {
        let spec = spec(id);
        bindings.entry(spec["policyName"].as_str().unwrap_or_default().to_owned()).or_default().push((id, spec));
    }
    let pairings = cluster.all(GROUP, kind).map(|(policy, object)| Pairing {
        policy,
        spec: spec(policy),
        bindings: bindings.remove(&object.key.name).unwrap_or_default(),
    });
    let mut pairings: Vec<Pairing> = pairings.collect();
    if cluster.collection().gap(GROUP, kind).is_none() {
        let dangling = bindings.into_values().flatten();
        pairings.extend(dangling.map(|binding| Pairing {
            policy: binding.0,
            spec: Value::Null,
            bindings: vec![binding],
        }));
    }
    pairings
}

/// The policy's `matchConstraints` and the binding's `matchResources`, or why they cannot be read.
pub struct Scope(Result<[Matching; 2], String>);

impl Scope {
    pub fn new(policy: &Value, binding: &Value) -> Self {
        let read = |field: &Value| Option::<Matching>::deserialize(field).map(Option::unwrap_or_default);
        let both = read(&policy["matchConstraints"]).and_then(|own| Ok([own, read(&binding["matchResources"])?]));
        Self(both.map_err(|error| format!("the resources to match cannot be read: {error}")))
    }

    pub fn fault(&self) -> Option<&str> {
        self.0.as_ref().err().map(String::as_str)
    }

    pub fn watches(&self, target: &Target) -> bool {
        !EXEMPT.contains(&(&target.parent.group, &target.resource))
            && self.0.as_ref().ok().is_none_or(|[policy, binding]| {
                policy.covers(target) && (binding.resource_rules.is_empty() || binding.covers(target))
            })
    }

    pub fn applies(&self, review: &AdmissionRequest) -> Applies {
        let mismatch = match self.watches(&review.target) {
            true => self.0.iter().flatten().find_map(|matching| matching.mismatch(review)),
            false => Some("its rules do not cover the request"),
        };
        mismatch.map_or(Applies::Rules(0), |reason| Applies::No(reason.to_owned()))
    }

    /// The condition under which it takes the request.
    pub fn applies_if(&self, request: &PartialRequest<'_>) -> Formula {
        match &self.0 {
            _ if !self.watches(&request.example.target) => Formula::FALSE,
            Ok(both) => Formula::all(both.iter().map(|matching| matching.matches_if(request))),
            Err(_) => Formula::unknown("match constraints that cannot be read"),
        }
    }

    pub fn reads(&self, reads: &mut Reads) {
        self.0.iter().flatten().for_each(|matching| matching.reads(reads));
    }

    /// Whether it names only resources that no policy sees.
    pub fn is_exempt(&self) -> bool {
        self.0.as_ref().is_ok_and(|[policy, _]| {
            let mut resources = policy.resource_rules.iter().flat_map(|rule| &rule.resources).peekable();
            resources.peek().is_some() && resources.all(|listed| EXEMPT.iter().any(|(_, exempt)| exempt == listed))
        })
    }

    pub fn exemptions(&self) -> Vec<Exemption> {
        self.0.iter().flatten().flat_map(Matching::exemptions).collect()
    }
}
