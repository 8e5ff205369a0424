//! All the admission requests that carry one attack.

use serde_json::Value;

use super::value::Partial;
use crate::admission::request::admission_request::AdmissionRequest;

pub struct PartialRequest<'a> {
    /// One of the requests. They all have its target, namespace, caller and old object, but not its object or its name.
    pub example: &'a AdmissionRequest,
    /// Null for a `DELETE`.
    pub object: Partial,
    /// The request's `name`. It is empty while the API server has yet to generate one.
    pub name: Partial,
}

impl PartialRequest<'_> {
    pub fn old_object(&self) -> Partial {
        (*self.example.old_object).clone().into()
    }

    /// The submitted object, or the one that is being deleted.
    pub fn subject(&self) -> Partial {
        if self.example.object.is_null() { self.old_object() } else { self.object.clone() }
    }

    /// The `request` of an AdmissionReview.
    pub fn to_partial(&self) -> Partial {
        let Value::Object(fields) = self.example.to_json() else { return Partial::Absent };
        let shared = fields.into_iter().map(|(key, field)| (key, Partial::from(field)));
        let name = if self.name.known().is_some_and(|name| name == "") { Partial::Absent } else { self.name.clone() };
        let own = [("object".to_owned(), self.object.clone()), ("name".to_owned(), name)];
        Partial::map(shared.filter(|(key, _)| key != "object" && key != "name").chain(own))
    }
}
