//! One step of the attack graph: an action, and the facts that it needs.

use std::sync::Arc;

use super::fact::FactId;
use super::request_options::{GuardRemoval, RequestOptions};
use super::step_targets::StepTargets;
use super::technique::Variant;

/// What a step depends on if only a guard's verdict leaves it undecided.
pub const UNKNOWN_VERDICT: &str = "a guard whose verdict is unknown must admit it";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Implied,
    /// An identity is in one of its implicit groups, and stays the actor of what the group may do.
    Membership,
    Taken(&'static Variant),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub action: Action,
    pub needs: Vec<FactId>,
    pub targets: StepTargets,
    /// What the snapshot cannot settle.
    pub precondition: Option<&'static str>,
    /// Absent for the plainest request.
    pub options: Option<Arc<RequestOptions>>,
    pub removal: Option<Arc<GuardRemoval>>,
}

impl Step {
    pub fn new(action: Action, needs: &[FactId]) -> Self {
        Self {
            action,
            needs: needs.to_vec(),
            targets: StepTargets::default(),
            precondition: None,
            options: None,
            removal: None,
        }
    }

    pub fn variant(&self) -> Option<&'static Variant> {
        match self.action {
            Action::Taken(variant) => Some(variant),
            Action::Implied | Action::Membership => None,
        }
    }

    /// It does more than pick up what lies in something that is already held.
    pub fn escalates(&self) -> bool {
        self.variant().is_some_and(|variant| !variant.technique.is_passive)
    }
}
