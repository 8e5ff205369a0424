//! The answers of `can-i` and `who-can`.

use serde::Serialize;

use super::evidence::Evidence;
use crate::model::Name;
use crate::report::access;

#[derive(Serialize)]
pub struct Answer {
    allowed: bool,
    reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    evidence: Option<Evidence>,
}

impl From<access::Answer> for Answer {
    fn from(answer: access::Answer) -> Self {
        Self { allowed: answer.allowed, reason: answer.reason, evidence: answer.evidence.map(Evidence::from) }
    }
}

#[derive(Serialize)]
pub struct Holder {
    subject: Name,
    evidence: Evidence,
}

impl From<access::Holder> for Holder {
    fn from(holder: access::Holder) -> Self {
        Self { subject: holder.subject, evidence: holder.evidence.into() }
    }
}
