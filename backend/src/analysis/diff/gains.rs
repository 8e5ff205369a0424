//! Finds what a risk rests on that it did not rest on before: a new grant, a wider one, or a second route.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::risk::{KnownPrerequisites, Prerequisite, Risk};

/// What the risks of the earlier snapshot rested on.
pub struct Earlier<'a> {
    by_id: FxHashMap<&'a str, KnownPrerequisites>,
    /// By check and by the role of a node or a pod. Pods move between similar nodes and take their grants along, and a
    /// replacement has what its predecessor had.
    by_role: FxHashMap<(&'a str, &'a str), KnownPrerequisites>,
    /// The checks whose grants the baseline does not record.
    unrecorded: FxHashSet<&'a str>,
    /// For those, the bindings that are known to have been added since.
    added_bindings: &'a BTreeSet<String>,
}

impl<'a> Earlier<'a> {
    pub fn new(risks: &'a [Risk], added_bindings: &'a BTreeSet<String>) -> Self {
        let mut earlier = Self {
            by_id: FxHashMap::default(),
            by_role: FxHashMap::default(),
            unrecorded: FxHashSet::default(),
            added_bindings,
        };
        for risk in risks {
            earlier.by_id.entry(&risk.id).or_default().add(&risk.rests_on);
            if let Some(role) = &risk.traits.role {
                earlier.by_role.entry((risk.check(), role)).or_default().add(&risk.rests_on);
            }
            if !risk.has_all_prerequisites {
                earlier.unrecorded.insert(risk.check());
            }
        }
        earlier
    }

    /// Empty for a risk that has no predecessor: that one is new as a whole.
    pub fn gained(&self, risk: &Risk) -> Vec<Arc<Prerequisite>> {
        let of_id = self.by_id.get(risk.id.as_str());
        let of_role = risk.traits.role.as_deref().and_then(|role| self.by_role.get(&(risk.check(), role)));
        let known: Vec<&KnownPrerequisites> = of_id.into_iter().chain(of_role).collect();
        if known.is_empty() {
            return Vec::new();
        }
        // When a strong grant goes, the weaker ones that were there all along may become the best route.
        let has_lost_a_grant = of_id.is_some_and(|earlier| earlier.has_grant_beyond(&risk.rests_on));
        let is_unrecorded = self.unrecorded.contains(risk.check());
        let is_gained = |prerequisite: &&Arc<Prerequisite>| match &***prerequisite {
            Prerequisite::Grant(grant) if is_unrecorded => self.added_bindings.contains(&grant.binding),
            Prerequisite::Grant(grant) if grant.needs_other_grants && has_lost_a_grant => false,
            Prerequisite::Condition(_) if is_unrecorded => false,
            _ => !known.iter().any(|known| known.cover(prerequisite, &risk.rests_on)),
        };
        risk.rests_on.iter().filter(is_gained).cloned().collect()
    }
}
