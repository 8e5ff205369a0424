//! Hill-climbs from one attempt towards options that the undecided policies admit.

use std::cell::RefCell;

use rustc_hash::FxHashSet;

use super::attempts::Attempts;
use super::candidates::{Candidates, likeliest};
use super::namespace_names::NamespaceNames;
use super::namespace_templates::NamespaceTemplates;
use super::solutions::{ExemptionSet, Solutions};
use crate::admission::partial::Formula;
use crate::admission::policy::Exemption;
use crate::attack::request_options::RequestOptions;
use crate::probe::outcome::Attempt;

/// How many other conditions one search for an exemption takes on.
const MAX_LEARNED: usize = 16;

pub struct Climber<'s, 'a> {
    pub attempts: &'s Attempts<'s, 'a>,
    pub solutions: &'s Solutions,
    pub namespace_names: &'s NamespaceNames,
    pub templates: &'s NamespaceTemplates,
    /// The exemption sets that have not helped so far.
    pub unhelpful: RefCell<FxHashSet<ExemptionSet>>,
}

/// Whether a climb copies the namespace's workloads.
#[derive(Clone, Copy)]
pub enum Stage {
    OwnPod,
    CopiedPod,
}

impl<'a> Climber<'_, 'a> {
    /// Takes the best of the candidates, for as long as one helps.
    pub fn climb(&self, mut best: Attempt, stage: Stage) -> Attempt {
        let mut also_required = Vec::new();
        while best.outcome.unknown.iter().any(|guard| guard.policy().is_some()) {
            if let Some(better) = likeliest(&best).and_then(|guess| self.improvement(&best, guess)) {
                best = better;
                continue;
            }
            let before = best.score();
            let candidates = match stage {
                Stage::OwnPod => self.candidates(&best, &also_required, &self.unhelpful.borrow()).without_templates(),
                Stage::CopiedPod => self.candidates(&best, &also_required, &FxHashSet::default()).with_templates(),
            };
            let with_an_exemption =
                candidates.iter().find(|options| options.exemptions != best.outcome.options.exemptions).cloned();
            for options in candidates {
                let exemptions = options.exemptions.clone();
                match self.attempts.if_wanted(options, |next| next.score() < best.score()) {
                    Some(better) => best = better,
                    None => _ = self.unhelpful.borrow_mut().insert(exemptions),
                }
                if best.outcome.unknown.is_empty() && best.outcome.precondition.is_none() {
                    break;
                }
            }
            if best.score() == before && !self.learn_from(with_an_exemption, &best, &mut also_required) {
                break;
            }
        }
        self.without_needless_exemptions(best)
    }

    /// What helped one form of an attack mostly helps the others.
    pub fn with_earlier_options(&self, attempt: Attempt, earlier: &RequestOptions) -> Attempt {
        if attempt.outcome.unknown.is_empty() {
            return attempt;
        }
        let RequestOptions { form, in_init_container, subject, controller, .. } = attempt.outcome.options.clone();
        let mut options = RequestOptions { form, in_init_container, subject, controller, ..earlier.clone() };
        // Another form's variables have other domains.
        options.exemptions.retain(|exemption| !matches!(exemption, Exemption::Variable(..)));
        self.improvement(&attempt, options).unwrap_or(attempt)
    }

    pub fn with_new_account(&self, last: &Attempt) -> Option<Attempt> {
        if !last.shape.creates_a_pod || !last.depends_on_the_account() {
            return None;
        }
        let candidates = self.candidates(last, &[], &FxHashSet::default()).with_new_account();
        let attempts = candidates.into_iter().filter_map(|options| self.attempts.with(options));
        Some(self.climb(attempts.min_by_key(Attempt::score)?, Stage::OwnPod))
    }

    /// Whether an undecided policy asks for something that the pod lacks, whatever it makes of the attack.
    pub fn harmless_pod_fails(&self, last: &Attempt) -> bool {
        if !last.shape.creates_a_pod || !last.has_unproved_failure() {
            return false;
        }
        let control =
            RequestOptions { control: true, form: 0, in_init_container: false, ..last.outcome.options.clone() };
        let fails =
            |control: Attempt| control.admission.failures().any(|(guard, _)| last.outcome.unknown.contains(&guard));
        self.attempts.with(control).is_some_and(fails)
    }

    /// A guess is taken only if it is better, and depends on nothing new.
    fn improvement(&self, last: &Attempt, guess: RequestOptions) -> Option<Attempt> {
        if guess == last.outcome.options {
            return None;
        }
        self.attempts
            .if_wanted(guess, |next| next.score() < last.score() && next.shape.precondition == last.shape.precondition)
    }

    /// An exemption from one policy may fall foul of another, such as an allowed registry's image that has no tag. This
    /// adds the other's condition to those to solve, and says whether there was one.
    fn learn_from(&self, failed: Option<RequestOptions>, best: &Attempt, also_required: &mut Vec<Formula>) -> bool {
        let known = also_required.len();
        let Some(failed) = failed.and_then(|options| self.attempts.with(options)) else { return false };
        for verdict in &failed.admission.verdicts {
            if failed.outcome.unknown.contains(&verdict.guard) && !best.outcome.unknown.contains(&verdict.guard) {
                let new: Vec<_> = verdict.admits_if.iter().filter(|own| !also_required.contains(own)).collect();
                also_required.extend(new.into_iter().cloned());
            }
        }
        known < also_required.len() && also_required.len() <= MAX_LEARNED
    }

    /// A solution may set fields that were right as they were.
    fn without_needless_exemptions(&self, mut best: Attempt) -> Attempt {
        for index in (0..best.outcome.options.exemptions.len()).rev() {
            let mut fewer = best.outcome.options.clone();
            fewer.exemptions.remove(index);
            if let Some(as_good) = self.attempts.if_wanted(fewer, |next| next.score() <= best.score()) {
                best = as_good;
            }
        }
        best
    }

    fn candidates<'c>(
        &'c self,
        last: &'c Attempt,
        also_required: &'c [Formula],
        unhelpful: &'c FxHashSet<ExemptionSet>,
    ) -> Candidates<'c, 'a> {
        Candidates {
            dry_run: self.attempts.dry_run,
            solutions: self.solutions,
            namespace_names: self.namespace_names,
            templates: self.templates,
            context: self.attempts.context,
            last,
            harmless_pod_fails: last.may_depend_on_any_field() && self.harmless_pod_fails(last),
            also_required,
            unhelpful,
        }
    }
}
