//! Accepted risks, as files, the API and the database hold them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::prerequisite::Prerequisite;
use super::rating::Status;
use crate::analysis::accepted::{self, AcceptanceError, Day};
use crate::analysis::review;
use crate::model::Name;

/// The file that `--accepted` reads and the API exchanges, in YAML or JSON.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AcceptedRisks {
    pub accepted: Vec<Acceptance>,
}

impl AcceptedRisks {
    pub fn new(acceptances: &[accepted::Acceptance]) -> Self {
        Self { accepted: acceptances.iter().map(Acceptance::from).collect() }
    }

    /// Reads and validates the acceptances in every YAML document of the text.
    pub fn parse(text: &str) -> Result<Vec<accepted::Acceptance>, AcceptanceError> {
        let documents: Vec<Self> = serde_saphyr::from_multiple(text).map_err(Box::new)?;
        let listed = documents.into_iter().flat_map(|document| document.accepted);
        let acceptances: Vec<_> = listed.map(accepted::Acceptance::from).collect();
        acceptances.iter().try_for_each(accepted::Acceptance::validate)?;
        Ok(acceptances)
    }
}

/// A misspelt field is refused, since without it more would be accepted than was meant.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Acceptance {
    /// A risk's id. `*` stands for any text in the check, and in the name of a node, a kubelet, a pod or an account.
    pub id: String,
    /// If given, the risk is accepted only while it comes through none but these identities.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub through: Vec<Name>,
    /// If given, a path is accepted only while its status is no worse.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    /// If given, the risk is accepted only while it rests on no more than these. `scan --format json` lists them.
    #[serde(rename = "restsOn", skip_serializing_if = "Option::is_none")]
    pub rests_on: Option<Vec<Prerequisite>>,
    pub reason: String,
    pub approver: String,
    /// The last day on which it holds.
    #[schema(value_type = String, format = Date)]
    pub expires: Day,
}

impl From<&accepted::Acceptance> for Acceptance {
    fn from(acceptance: &accepted::Acceptance) -> Self {
        Self {
            id: acceptance.id.clone(),
            through: acceptance.through.clone(),
            status: acceptance.status.map(Status::from),
            rests_on: acceptance.rests_on.as_deref().map(Prerequisite::list),
            reason: acceptance.reason.clone(),
            approver: acceptance.approver.clone(),
            expires: acceptance.expires,
        }
    }
}

impl From<Acceptance> for accepted::Acceptance {
    fn from(acceptance: Acceptance) -> Self {
        Self {
            id: acceptance.id,
            through: acceptance.through,
            status: acceptance.status.map(Into::into),
            rests_on: acceptance.rests_on.map(|listed| listed.into_iter().map(Arc::from).collect()),
            reason: acceptance.reason,
            approver: acceptance.approver,
            expires: acceptance.expires,
        }
    }
}

/// How an acceptance stands.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = AcceptanceReview)]
pub struct Review {
    pub acceptance: Acceptance,
    pub state: AcceptanceState,
    /// How many risks it is about.
    pub matches: usize,
    /// All that those risks rest on now. As an acceptance's `restsOn`, it accepts them as they are.
    pub rests_on: Vec<Prerequisite>,
    /// The part of that which was not accepted.
    pub unaccepted: Vec<Prerequisite>,
}

impl From<&review::Review> for Review {
    fn from(review: &review::Review) -> Self {
        Self {
            acceptance: Acceptance::from(&review.acceptance),
            state: review.state.into(),
            matches: review.matches,
            rests_on: Prerequisite::list(&review.rests_on),
            unaccepted: Prerequisite::list(&review.unaccepted),
        }
    }
}

#[derive(Clone, Copy, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum AcceptanceState {
    Active,
    /// One of its risks is no longer the one that was accepted, and counts again.
    Changed,
    /// Its day has passed, so its risks count again.
    Expired,
    /// It matches no risk of this snapshot.
    Stale,
}

impl From<review::AcceptanceState> for AcceptanceState {
    fn from(value: review::AcceptanceState) -> Self {
        match value {
            review::AcceptanceState::Active => Self::Active,
            review::AcceptanceState::Changed => Self::Changed,
            review::AcceptanceState::Expired => Self::Expired,
            review::AcceptanceState::Stale => Self::Stale,
        }
    }
}
