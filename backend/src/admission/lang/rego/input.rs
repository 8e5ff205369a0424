//! An admission request, as the `input` of a module has it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::meter;
use crate::admission::partial::{Partial, PartialRequest};
use crate::admission::request::admission_request::AdmissionRequest;

/// The `request` of an AdmissionReview. If its caller is not known, reading the caller stops the evaluation.
pub fn request(review: &AdmissionRequest) -> Value {
    let mut request = review.to_json();
    if review.caller.is_none() {
        request["userInfo"] = json!({"username": meter::UNKNOWN_CALLER, "groups": [meter::UNKNOWN_CALLER]});
    }
    request
}

/// The fields of the `request` of an AdmissionReview, for partial evaluation.
pub fn partial_request(request: &PartialRequest<'_>) -> BTreeMap<String, Partial> {
    let whole = request.to_partial();
    let example = request.example.to_json();
    let keys = example.as_object().into_iter().flat_map(|fields| fields.keys()).map(String::as_str).chain(["name"]);
    let mut fields: BTreeMap<String, Partial> = keys.map(|key| (key.to_owned(), whole.get(key))).collect();
    if request.example.caller.is_none() {
        fields.insert("userInfo".to_owned(), Partial::unknown("who sends the request"));
    }
    fields
}
