//! What a plan must leave alone: what the user pins or has accepted, the add-ons, the administrators, and what the
//! cluster would put back.

mod accepted;
mod add_ons;
mod admins;
mod built_ins;
mod given;
mod kept;
mod why;

use super::measure::Remediation;
use super::{FixError, FixRequest};
use crate::analysis::{Analysis, FootholdKind, Subject};
use crate::authz::Rbac;
use crate::model::Name;
pub use accepted::{Accepted, accepted_risks};
pub use given::pin_against;
use kept::Kept;
pub use why::Why;

const ADD_ONS: &str = "add-ons";

pub struct Pins {
    kept: Kept,
    /// What the add-ons need. It is known even where a plan may change them, so that such a change can be rated.
    add_ons: Kept,
    pub may_change_add_ons: bool,
    /// The users and groups that stay cluster admin because no one has said which of them are meant to be.
    pub undeclared_admins: Vec<Name>,
}

impl Pins {
    /// Where several reasons keep one thing, the first one here is reported.
    pub fn new(analysis: &Analysis, brief: &FixRequest, accepted: &[Accepted<'_>]) -> Result<Self, FixError> {
        let rbac = analysis.rbac();
        let mut kept = Kept::default();
        for pin in brief.pins.iter().filter(|pin| *pin != ADD_ONS) {
            given::keep(&mut kept, rbac, pin)?;
        }
        for id in rbac.cluster.identities.ids() {
            if analysis.standing(Subject::Identity(id)) == FootholdKind::Expected {
                kept.keep_subject(rbac, id, &Why::Expected);
            }
        }
        accepted::keep(&mut kept, analysis, accepted);
        let undeclared_admins = admins::keep(&mut kept, analysis, &brief.admins)?;
        built_ins::keep(&mut kept, rbac);
        Ok(Self {
            kept,
            add_ons: add_ons::needs(analysis),
            may_change_add_ons: brief.change_add_ons && !brief.pins.iter().any(|pin| pin == ADD_ONS),
            undeclared_admins,
        })
    }

    pub fn forbid(&self, rbac: Rbac<'_>, measure: &Remediation) -> Option<&Why> {
        let kept = self.kept.reason(rbac, measure);
        if kept.is_some() || self.may_change_add_ons {
            return kept;
        }
        self.add_ons.reason(rbac, measure)
    }

    /// The add-on that the measure takes something from.
    pub fn add_on_broken_by(&self, rbac: Rbac<'_>, measure: &Remediation) -> Option<&str> {
        self.add_ons.reason(rbac, measure)?.add_on()
    }
}
