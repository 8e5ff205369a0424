//! Checks each acceptance against a snapshot's risks: is it active, changed, expired or stale?

use std::sync::Arc;

use super::Analysis;
use super::accepted::{Acceptance, Day, Register};
use super::risk::{Prerequisite, Risk, merged};

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum AcceptanceState {
    Active,
    /// One of its risks is no longer the one that was accepted, and counts again.
    Changed,
    /// Its day has passed, so its risks count again.
    Expired,
    /// It matches no risk of this snapshot.
    Stale,
}

/// The state of one acceptance in one snapshot.
pub struct Review {
    pub acceptance: Acceptance,
    pub state: AcceptanceState,
    /// How many risks it is about.
    pub matches: usize,
    /// All that those risks rest on now. As an acceptance's `restsOn`, it accepts them as they are.
    pub rests_on: Vec<Arc<Prerequisite>>,
    /// The part of that which was not accepted.
    pub unaccepted: Vec<Arc<Prerequisite>>,
    /// The id of one of the risks; of a changed one, if there is any.
    pub example: Option<String>,
}

impl Review {
    /// What its owner must be told, if anything.
    pub fn warning(&self) -> Option<String> {
        let Acceptance { id, approver, expires, .. } = &self.acceptance;
        let problem = match self.state {
            AcceptanceState::Active => return None,
            AcceptanceState::Changed => format!("needs a review: {}", self.change()),
            AcceptanceState::Expired => format!("expired after {expires}"),
            AcceptanceState::Stale => "is stale: it matches no risk".to_owned(),
        };
        Some(format!("the acceptance of `{id}` by {approver} {problem}"))
    }

    /// How a changed risk differs from the one that was accepted.
    pub fn change(&self) -> String {
        match (self.unaccepted.first(), self.unaccepted.len()) {
            (None, _) => "the risk has a worse status, or comes through other identities".to_owned(),
            (Some(only), 1) => format!("it does not cover that {only}"),
            (Some(first), count) => format!("it does not cover that {first}, and {} more", count - 1),
        }
    }

    /// The acceptance, for the cause that its risks have now.
    pub fn for_present_cause(&self) -> Acceptance {
        Acceptance { rests_on: Some(self.rests_on.clone()), ..self.acceptance.clone() }
    }
}

/// Each risk comes with the prerequisites that it has gained since an earlier snapshot.
pub fn of_all<'a>(
    register: &Register,
    risks: impl Iterator<Item = (&'a Risk, &'a [Arc<Prerequisite>])>,
) -> Vec<Review> {
    let unmatched = |(index, acceptance): (usize, &Acceptance)| Review {
        acceptance: acceptance.clone(),
        state: if register.is_expired(index) { AcceptanceState::Expired } else { AcceptanceState::Stale },
        matches: 0,
        rests_on: Vec::new(),
        unaccepted: Vec::new(),
        example: None,
    };
    let mut reviews: Vec<Review> = register.acceptances.iter().enumerate().map(unmatched).collect();
    for (risk, gained) in risks {
        let is_accepted = register.covering_after_gain(risk, gained).is_some();
        for index in register.matching(risk) {
            let is_unchanged = register.is_unchanged(index, risk, gained);
            if is_accepted && !is_unchanged {
                // Another acceptance is for the risk as it is now.
                continue;
            }
            let review = &mut reviews[index];
            review.matches += 1;
            review.rests_on.extend(risk.rests_on.iter().cloned());
            review.unaccepted.extend(register.unaccepted(index, risk, gained));
            if review.example.is_none() || (!is_unchanged && review.state == AcceptanceState::Active) {
                review.example = Some(risk.id.clone());
            }
            review.state = match review.state {
                AcceptanceState::Expired | AcceptanceState::Changed => review.state,
                _ if is_unchanged => AcceptanceState::Active,
                _ => AcceptanceState::Changed,
            };
        }
    }
    for review in &mut reviews {
        review.rests_on = merged(std::mem::take(&mut review.rests_on));
        review.unaccepted = merged(std::mem::take(&mut review.unaccepted));
    }
    reviews
}

/// With no earlier snapshot to compare with.
pub fn of_snapshot(register: &Register, analysis: &Analysis) -> Vec<Review> {
    if register.acceptances.is_empty() {
        return Vec::new();
    }
    let risks: Vec<Risk> = analysis.sources().map(|source| analysis.risk(source)).collect();
    of_all(register, risks.iter().map(|risk| (risk, &[][..])))
}

/// The acceptances in their order. Each that records no cause gets that of the risks which it covers in the snapshot,
/// if there are any.
pub fn with_causes(mut acceptances: Vec<Acceptance>, analysis: &Analysis) -> Vec<Acceptance> {
    if acceptances.iter().all(|acceptance| acceptance.rests_on.is_some()) {
        return acceptances;
    }
    // An expired one gets its cause too, so the day does not matter.
    let register = Register::in_order(acceptances.clone(), Day::FIRST);
    let mut causes: Vec<Option<Vec<Arc<Prerequisite>>>> = vec![None; acceptances.len()];
    for risk in analysis.sources().map(|source| analysis.risk(source)) {
        for index in register.matching(&risk).filter(|&index| register.is_unchanged(index, &risk, &[])) {
            causes[index].get_or_insert_default().extend(risk.rests_on.iter().cloned());
        }
    }
    for (acceptance, cause) in acceptances.iter_mut().zip(causes) {
        if acceptance.rests_on.is_none() {
            acceptance.rests_on = cause.map(merged);
        }
    }
    acceptances
}
