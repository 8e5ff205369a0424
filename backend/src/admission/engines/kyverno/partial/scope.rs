//! What a rule's variables can name.

use crate::admission::engines::kyverno::images::pod_pointer;
use crate::admission::engines::kyverno::scope::Scope;
use crate::admission::lang::jmespath::budget::Budget;
use crate::admission::lang::jmespath::partial::evaluated::Evaluated;
use crate::admission::lang::jmespath::partial::search::{Environment, search};
use crate::admission::lang::jmespath::variables::Variables;
use crate::admission::partial::{Formula, Partial, PartialRequest};

#[derive(Clone)]
pub struct PartialScope<'a> {
    pub request: &'a PartialRequest<'a>,
    /// That of the request's example. Only what all the requests have in common may be read from it.
    pub concrete: Scope<'a>,
    /// A later one hides an earlier one.
    pub variables: Vec<(String, Evaluated)>,
    /// How many `foreach` it is in.
    depth: usize,
}

impl<'a> PartialScope<'a> {
    pub fn new(request: &'a PartialRequest<'a>, concrete: Scope<'a>) -> Self {
        let mut scope = Self { request, concrete, variables: Vec::new(), depth: 0 };
        for name in ["serviceAccountName", "serviceAccountNamespace"] {
            scope.define(name, concrete.get(name).cloned().into());
        }
        scope.define("request", request_variable(request, concrete).into());
        scope.define("images", images_variable(request, concrete));
        scope
    }

    pub fn budget(&self) -> &'a Budget {
        self.concrete.globals().budget
    }

    pub fn define(&mut self, name: &str, value: Evaluated) {
        self.variables.push((name.to_owned(), value));
    }

    /// For one turn of a `foreach`.
    pub fn with_element(&self, element: &Partial, index: Partial) -> Self {
        let mut inner = Self { depth: self.depth + 1, ..self.clone() };
        for (name, value) in [("element", element), ("elementIndex", &index)] {
            inner.define(name, value.clone().into());
            inner.define(&format!("{name}{}", self.depth), value.clone().into());
        }
        inner
    }

    /// Evaluates the expression on the data, or else on the variables.
    pub fn search(&self, expression: &str, data: Option<&Partial>, inserted: &[Partial]) -> Evaluated {
        search(expression.trim(), data, Environment { variables: &self.variables, inserted, concrete: &self.concrete })
    }
}

/// The AdmissionRequest, with the caller's roles.
fn request_variable(request: &PartialRequest<'_>, concrete: Scope<'_>) -> Partial {
    let standard = request.to_partial();
    let of_example = concrete.get("request").ok().and_then(|example| example.as_object());
    let mut keys: Vec<&str> = of_example.into_iter().flatten().map(|(key, _)| key.as_str()).collect();
    keys.push("name");
    Partial::map(keys.into_iter().map(|key| {
        let value = match of_example.and_then(|fields| fields.get(key)) {
            Some(roles) if matches!(key, "roles" | "clusterRoles") => roles.clone().into(),
            _ => standard.get(key),
        };
        (key.to_owned(), value)
    }))
}

/// The pod that the request's object is, or has as its template.
pub fn pod_of(request: &PartialRequest<'_>) -> Option<Partial> {
    let pointer = request.example.object["kind"].as_str().and_then(pod_pointer)?;
    Some(request.object.at(&pointer.split('/').skip(1).collect::<Vec<_>>()))
}

fn images_variable(request: &PartialRequest<'_>, concrete: Scope<'_>) -> Evaluated {
    let spec = pod_of(request).map(|pod| pod.get("spec"));
    let example = &request.example.object;
    let of_example = example["kind"].as_str().and_then(pod_pointer).and_then(|pod| example.pointer(pod));
    match spec {
        Some(spec) if spec.known() != of_example.map(|pod| &pod["spec"]) || spec.known().is_none() => {
            let value = Partial::unknown_from([&spec.get("containers")]);
            Evaluated { missing: value.is_present(), value, error: Formula::FALSE }
        }
        _ => concrete.get("images").cloned().into(),
    }
}
