//! Which bindings a policy has, and which requests match both.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::admission::cache::reads::Reads;
use crate::admission::partial::{Formula, PartialRequest};
use crate::admission::policy::{Applies, Exemption};
use crate::admission::request::admission_request::{AdmissionRequest, Target};
use crate::admission::request::matching::Matching;
use crate::admission::webhook::GROUP;
use crate::model::{Cluster, ObjectId, drop_nulls};

/// The API server sends these to no policy, so that a policy can never lock itself in or stop authentication.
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
pub struct PolicyWithBindings {
    pub policy: ObjectId,
    pub spec: Value,
    pub bindings: Vec<(ObjectId, Value)>,
}

/// A binding whose policy does not exist stands for that policy, with a null `spec` that matches nothing.
pub fn policies_with_bindings(cluster: &Cluster, kind: &str) -> Vec<PolicyWithBindings> {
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
    let policies = cluster.all(GROUP, kind).map(|(policy, object)| PolicyWithBindings {
        policy,
        spec: spec(policy),
        bindings: bindings.remove(&object.key.name).unwrap_or_default(),
    });
    let mut policies: Vec<PolicyWithBindings> = policies.collect();
    if cluster.collection().gap(GROUP, kind).is_none() {
        let dangling = bindings.into_values().flatten();
        policies.extend(dangling.map(|binding| PolicyWithBindings {
            policy: binding.0,
            spec: Value::Null,
            bindings: vec![binding],
        }));
    }
    policies
}

/// The policy's `matchConstraints` and the binding's `matchResources`, or why they cannot be read.
pub struct Scope(Result<[Matching; 2], String>);

impl Scope {
    pub fn new(policy: &Value, binding: &Value) -> Self {
        let read = |field: &Value| Option::<Matching>::deserialize(field).map(Option::unwrap_or_default);
        let both = read(&policy["matchConstraints"]).and_then(|own| Ok([own, read(&binding["matchResources"])?]));
        Self(both.map_err(|error| format!("the resources to match cannot be read: {error}")))
    }

    pub fn parse_error(&self) -> Option<&str> {
        self.0.as_ref().err().map(String::as_str)
    }

    pub fn watches(&self, target: &Target) -> bool {
        !EXEMPT.contains(&(&target.parent.group, &target.resource))
            && self.0.as_ref().ok().is_none_or(|[policy, binding]| {
                policy.covers(target) && (binding.resource_rules.is_empty() || binding.covers(target))
            })
    }

    pub fn applies(&self, request: &AdmissionRequest) -> Applies {
        if !self.watches(&request.target) {
            return Applies::No("its rules do not cover the request".to_owned());
        }
        let mismatch = self.0.iter().flatten().find_map(|matching| matching.mismatch(request));
        mismatch.map_or(Applies::Rules(0), |reason| Applies::No(reason.to_owned()))
    }

    /// The condition under which it matches the request.
    pub fn applies_if(&self, request: &PartialRequest<'_>) -> Formula {
        match &self.0 {
            _ if !self.watches(&request.example.target) => Formula::FALSE,
            Ok(both) => Formula::all(both.iter().map(|matching| matching.matches_if(request))),
            Err(_) => Formula::unknown("match constraints that cannot be read"),
        }
    }

    pub fn reads(&self, reads: &mut Reads) {
        for matching in self.0.iter().flatten() {
            matching.reads(reads);
        }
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
