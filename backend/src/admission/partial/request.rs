//! All the admission requests that carry one attack.

use serde_json::Value;

use super::field::Field;
use super::value::{Map, Partial};
use crate::admission::request::admission_request::AdmissionRequest;

/// The old object of an update or a deletion.
#[derive(Clone)]
pub enum OldObject {
    /// It is the example's.
    Fixed,
    /// The attacker may have changed some of its labels or annotations.
    Edited(Partial),
    /// The attacker has created it, with an earlier request of the same step.
    Created(Partial),
}

impl OldObject {
    /// The place of its free fields.
    pub fn field() -> Field {
        Field::default().key("oldObject")
    }

    /// Absent if it is the example's.
    pub fn partial(&self) -> Option<&Partial> {
        match self {
            Self::Fixed => None,
            Self::Edited(object) | Self::Created(object) => Some(object),
        }
    }
}

pub struct PartialRequest<'a> {
    /// One of the requests. They all have its target, namespace and caller, but not its object, name or options.
    pub example: &'a AdmissionRequest,
    /// Null for a `DELETE`.
    pub object: Partial,
    /// The request's `name`. It is empty while the API server has yet to generate one.
    pub name: Partial,
    pub old: OldObject,
}

impl PartialRequest<'_> {
    pub fn old_object(&self) -> Partial {
        self.old.partial().cloned().unwrap_or_else(|| (*self.example.old_object).clone().into())
    }

    /// The submitted object, or the one that is being deleted.
    pub fn subject(&self) -> Partial {
        if self.example.object.is_null() { self.old_object() } else { self.object.clone() }
    }

    /// The client chooses such options as `fieldManager` and `gracePeriodSeconds`. A dry run would achieve nothing.
    pub fn options(&self) -> Partial {
        let Value::Object(fixed) = self.example.options() else { return Value::Null.into() };
        let fixed = fixed.into_iter().map(|(key, value)| (key, Partial::from(value)));
        let entries = fixed.chain([("dryRun".to_owned(), Partial::Absent)]).collect();
        Partial::Map(Map { entries, open: Some(Field::default().key("request").key("options")) }.into())
    }

    /// The `request` of an AdmissionReview.
    pub fn to_partial(&self) -> Partial {
        let Value::Object(fields) = self.example.to_json() else { return Partial::Absent };
        let shared = fields.into_iter().map(|(key, field)| (key, Partial::from(field)));
        let name = if self.name.known().is_some_and(|name| name == "") { Partial::Absent } else { self.name.clone() };
        let own = [
            ("object", self.object.clone()),
            ("oldObject", self.old_object()),
            ("name", name),
            ("options", self.options()),
        ];
        let shared = shared.filter(|(key, _)| !["object", "oldObject", "name", "options"].contains(&key.as_str()));
        Partial::map(shared.chain(own.map(|(key, field)| (key.to_owned(), field))))
    }
}
