//! What a rule's variables can name: the request, the rule's `context`, and the element of a `foreach`.

use std::cell::OnceCell;

use serde_json::{Value, json};

use super::images;
use super::request::KyvernoRequest;
use crate::admission::lang::jmespath;
use crate::admission::lang::jmespath::budget::Budget;
use crate::admission::lang::jmespath::error::{EvalError, EvalResult};
use crate::admission::lang::jmespath::variables::Variables;
use crate::admission::request::admission_request::AdmissionRequest;

/// Gives the value of an entry of a `context`, whose own variables are looked up in the scope.
pub type LoadEntry = fn(&Value, Scope<'_>) -> EvalResult<Value>;

/// What all the rules of a policy share.
pub struct Globals<'a> {
    pub request: &'a KyvernoRequest<'a>,
    /// Empty for a ClusterPolicy.
    pub policy_namespace: &'a str,
    pub budget: &'a Budget,
    load_entry: LoadEntry,
    values: OnceCell<Value>,
}

impl<'a> Globals<'a> {
    pub fn new(
        request: &'a KyvernoRequest<'a>,
        policy_namespace: &'a str,
        budget: &'a Budget,
        load_entry: LoadEntry,
    ) -> Self {
        Self { request, policy_namespace, budget, load_entry, values: OnceCell::new() }
    }

    /// For another request to the same policy, within the same budget.
    pub fn with_request(&self, request: &'a KyvernoRequest<'a>) -> Self {
        Self::new(request, self.policy_namespace, self.budget, self.load_entry)
    }

    fn values(&self) -> &Value {
        self.values.get_or_init(|| {
            let KyvernoRequest { review, installation, .. } = self.request;
            let mut request = review.to_json();
            let roles = self.request.roles();
            for (field, names) in [("roles", &roles.roles), ("clusterRoles", &roles.cluster_roles)] {
                if !names.is_empty() {
                    request[field] = json!(names);
                }
            }
            let user = review.caller.as_ref().map_or("", |caller| &caller.username);
            let account = user.strip_prefix("system:serviceaccount:").and_then(|account| account.split_once(':'));
            let (namespace, name) = account.unwrap_or_default();
            let mut values = json!({"serviceAccountName": name, "serviceAccountNamespace": namespace});
            values["request"] = request;
            let images = images::of(&review.object, &installation.default_registry);
            if !images.is_empty() {
                values["images"] = images.into();
            }
            values
        })
    }
}

/// The variables that a rule, or one turn of a `foreach`, adds.
#[derive(Clone)]
pub struct Frame<'a> {
    globals: &'a Globals<'a>,
    outer: Option<Scope<'a>>,
    /// How many `foreach` it is in.
    depth: usize,
    element: Option<(&'a Value, Value)>,
    /// Each entry of a `context` is loaded when an expression first names it.
    entries: Vec<(&'a Value, OnceCell<EvalResult<Value>>)>,
}

impl<'a> Frame<'a> {
    pub fn new(globals: &'a Globals<'a>, context: &'a Value) -> Self {
        let entries = context.as_array().into_iter().flatten().map(|entry| (entry, OnceCell::new())).collect();
        Self { globals, outer: None, depth: 0, element: None, entries }
    }

    /// For another request. Kyverno keeps the entries that it has already loaded.
    pub fn moved_to(&self, globals: &'a Globals<'a>) -> Self {
        Self { globals, ..self.clone() }
    }

    pub fn scope(&'a self) -> Scope<'a> {
        Scope { frame: self, visible: self.entries.len() }
    }
}

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    frame: &'a Frame<'a>,
    /// An entry sees only those before it.
    visible: usize,
}

impl<'a> Scope<'a> {
    pub fn globals(self) -> &'a Globals<'a> {
        self.frame.globals
    }

    pub fn review(self) -> &'a AdmissionRequest {
        self.globals().request.review
    }

    pub fn with_element(self, element: &'a Value, index: usize, context: &'a Value) -> EvalResult<Frame<'a>> {
        let frame = Frame::new(self.globals(), context);
        self.budget().spend(1 + frame.entries.len())?;
        Ok(Frame { outer: Some(self), depth: self.frame.depth + 1, element: Some((element, index.into())), ..frame })
    }

    pub fn search(self, expression: &str) -> EvalResult<Value> {
        jmespath::search(expression.trim(), None, &self)
    }

    /// The elements that a `foreach` goes through.
    pub fn elements(self, each: &Value) -> EvalResult<Vec<Value>> {
        Ok(match self.search(each["list"].as_str().unwrap_or_default())? {
            Value::Array(items) => items,
            one => vec![one],
        })
    }

    fn find(self, name: &str) -> EvalResult<&'a Value> {
        let frame = self.frame;
        self.budget().spend(self.visible)?;
        let mut entries = frame.entries.iter().enumerate().take(self.visible).rev();
        if let Some((visible, (entry, cell))) = entries.find(|(_, (entry, _))| entry["name"] == name) {
            let load = || {
                self.budget()
                    .nested(|| (frame.globals.load_entry)(entry, Self { frame, visible }))
                    .map_err(EvalError::missing_as_error)
            };
            return cell.get_or_init(load).as_ref().map_err(EvalError::clone);
        }
        // `element1` is the element of the second `foreach` from the outside.
        let is = |stem| {
            name.strip_prefix(stem).is_some_and(|level| level.is_empty() || level.parse() == Ok(frame.depth - 1))
        };
        match (&frame.element, frame.outer) {
            (Some((element, _)), _) if is("element") => Ok(element),
            (Some((_, index)), _) if is("elementIndex") => Ok(index),
            (_, Some(outer)) => outer.find(name),
            (_, None) => frame.globals.values().get(name).ok_or_else(|| EvalError::Missing(name.to_owned())),
        }
    }
}

impl Variables for Scope<'_> {
    fn get(&self, name: &str) -> EvalResult<&Value> {
        self.find(name)
    }

    fn budget(&self) -> &Budget {
        self.frame.globals.budget
    }

    fn default_registry(&self) -> &str {
        &self.frame.globals.request.installation.default_registry
    }
}
