//! Whatever can refuse an authorized request, and what it says of one.

use super::partial::Formula;
use crate::model::{BudgetId, NamespaceId, ids};

ids!(PolicyId);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Guard {
    Budget(BudgetId),
    PodSecurity(NamespaceId),
    /// A policy or a webhook: in one namespace, which can be taken out of its scope, or else everywhere.
    Policy(PolicyId, Option<NamespaceId>),
}

impl Guard {
    pub fn policy(self) -> Option<PolicyId> {
        match self {
            Self::Policy(policy, _) => Some(policy),
            Self::Budget(_) | Self::PodSecurity(_) => None,
        }
    }

    /// The same guard, met in another namespace.
    pub fn moved_to(self, namespace: Option<NamespaceId>) -> Self {
        match (self, namespace) {
            (Self::PodSecurity(_), Some(namespace)) => Self::PodSecurity(namespace),
            (Self::Policy(policy, Some(_)), _) => Self::Policy(policy, namespace),
            _ => self,
        }
    }

    /// The same guard, without the namespace in which a policy was met.
    pub fn whole(self) -> Self {
        self.policy().map_or(self, |policy| Self::Policy(policy, None))
    }
}

/// The most severe comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Denied,
    /// The snapshot cannot settle it.
    Unknown,
    /// It would deny, or might, but an earlier step takes it out of the way.
    Removed,
    /// It only audits the request, or changes it.
    Noted,
    Allowed,
    /// It is about such requests, but does not get this one.
    Skipped,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub guard: Guard,
    pub outcome: Outcome,
    pub message: String,
    /// It lets requests through while its server is down.
    pub fails_open: bool,
    /// The enforced rules that fail.
    pub failed: Vec<Option<String>>,
    /// What another request with the same attack must satisfy to be admitted: one condition for each object that is
    /// denied, or may be. There is none if no such request can be admitted, or if the attacker has nothing to choose.
    pub admits_if: Vec<Formula>,
}

impl Verdict {
    pub fn new(guard: Guard, outcome: Outcome, message: String) -> Self {
        Self { guard, outcome, message, fails_open: false, failed: Vec::new(), admits_if: Vec::new() }
    }

    pub(super) fn certain(guard: Guard, allowed: bool, message: String) -> Self {
        Self::new(guard, if allowed { Outcome::Allowed } else { Outcome::Denied }, message)
    }

    /// Whether the request is refused, or may be.
    pub fn denies_or_may_deny(&self) -> bool {
        self.outcome <= Outcome::Unknown
    }

    /// Makes a denial unknown, for this reason.
    pub fn downgrade_to_unknown(&mut self, reason: &str) {
        if self.outcome == Outcome::Denied {
            self.outcome = Outcome::Unknown;
            self.message = format!("{}; but {reason}", self.message.trim_end_matches('.'));
        }
    }
}
