//! All the admission requests that carry one attack.

use serde_json::Value;

use super::field::Field;
use super::value::{Map, Partial};
use crate::admission::request::admission_request::AdmissionRequest;

pub struct PartialRequest<'a> {
    /// One of the requests. They all have its target, namespace, caller and old object, but not its object, name or options.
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

    /// The place of the request's `options`.
    pub fn options_field() -> Field {
        Field::default().key("request").key("options")
    }

    /// The client chooses such options as `fieldManager` and `gracePeriodSeconds`. A dry run would achieve nothing.
    pub fn options(&self) -> Partial {
        let Value::Object(fixed) = self.example.options() else { return Value::Null.into() };
        let fixed = fixed.into_iter().map(|(key, value)| (key, Partial::from(value)));
        let entries = fixed.chain([("dryRun".to_owned(), Partial::Absent)]).collect();
        Partial::Map(Map { entries, open: Some(Self::options_field()) }.into())
    }

    /// The `request` of an AdmissionReview.
    pub fn to_partial(&self) -> Partial {
        let Value::Object(fields) = self.example.to_json() else { return Partial::Absent };
        let shared = fields.into_iter().map(|(key, field)| (key, Partial::from(field)));
        let name = if self.name.known().is_some_and(|name| name == "") { Partial::Absent } else { self.name.clone() };
        let own = [("object", self.object.clone()), ("name", name), ("options", self.options())];
        let shared = shared.filter(|(key, _)| !["object", "name", "options"].contains(&key.as_str()));
        Partial::map(shared.chain(own.map(|(key, field)| (key.to_owned(), field))))
    }
}
