//! Tries every form of an attack, and looks for an exemption for each that could do better than the others.
//!
//! Finding nothing never makes a step `blocked`: a guard counts as denying a form only where that is proved.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::attempts::Attempts;
use super::climb::{Climber, Stage};
use super::namespace_names::NamespaceNames;
use super::namespace_templates::NamespaceTemplates;
use super::pod_verdict_cache::{PodVerdictCache, rewrites_a_controller};
use super::search_cache::{SearchCache, SearchInput};
use super::solutions::Solutions;
use crate::admission::cache::reads::Digest;
use crate::admission::chain::metadata_reads::MetadataRead;
use crate::admission::policy::{Exemption, MetadataEdit};
use crate::admission::request::admission_request::METADATA_MAPS;
use crate::admission::{Chain, PolicyId};
use crate::attack::request_options::{RequestOptions, SubjectKind};
use crate::attack::step_context::StepContext;
use crate::attack::{Variant, pod_creation};
use crate::model::NamespaceId;
use crate::probe::dry_run::DryRun;
use crate::probe::outcome::{Attempt, undominated};
use crate::probe::request_shape::RequestShape;

pub struct BypassSearch<'a> {
    pub dry_run: DryRun<'a>,
    pod_verdicts: PodVerdictCache<'a>,
    searches: SearchCache,
    solutions: Solutions,
    namespace_names: NamespaceNames,
    edits: RefCell<FxHashMap<PolicyId, Arc<[MetadataEdit]>>>,
    templates: RefCell<FxHashMap<Option<NamespaceId>, Arc<NamespaceTemplates>>>,
}

impl<'a> BypassSearch<'a> {
    pub fn new(chain: Chain<'a>) -> Self {
        Self {
            pod_verdicts: PodVerdictCache::new(&chain),
            dry_run: DryRun::new(chain),
            searches: SearchCache::default(),
            solutions: Solutions::default(),
            namespace_names: NamespaceNames::default(),
            edits: RefCell::default(),
            templates: RefCell::default(),
        }
    }

    /// How the step fares with exactly the context's options.
    pub fn attempt(&self, context: &StepContext<'_>, variant: &'static Variant) -> Option<Attempt> {
        Attempts::new(&self.dry_run, &self.pod_verdicts, context, variant).with(context.options.clone())
    }

    /// The best attempts from the context's options on. For each form of the attack, one of them has no more proved
    /// denials than that form. There are none if the variant has no plan.
    pub fn attempts(&self, context: &StepContext<'_>, variant: &'static Variant, creates_a_pod: bool) -> Vec<Attempt> {
        let chain = &self.dry_run.chain;
        let is_cached = creates_a_pod && !chain.policies.is_reference;
        let step_key = if is_cached { self.pod_verdicts.step_key(chain, context, variant) } else { None };
        let attempts = Attempts { step_key, ..Attempts::new(&self.dry_run, &self.pod_verdicts, context, variant) };
        let Some(plain) = attempts.with(context.options.clone()) else { return Vec::new() };
        if !plain.outcome.meets_a_policy() || variant.needs_victims_new_pod {
            return vec![plain];
        }
        let templates = self.templates_of(context.targets.namespace);
        let input =
            SearchInput { attempts: &attempts, starts: &starts(&attempts, creates_a_pod), templates: &templates };
        self.searches.get_or_search(input, || self.search(input, plain))
    }

    fn search(&self, SearchInput { attempts, starts, templates }: SearchInput<'_, 'a>, plain: Attempt) -> Vec<Attempt> {
        let climber = Climber {
            attempts,
            solutions: &self.solutions,
            namespace_names: &self.namespace_names,
            templates,
            unhelpful: RefCell::default(),
        };
        let mut search = StepSearch { shared: self, climber, found: Vec::new(), helpful: None };
        for start in starts {
            search.run(start);
            if search.is_clear() {
                break;
            }
        }
        undominated([plain].into_iter().chain(search.found).collect())
    }

    fn templates_of(&self, namespace: Option<NamespaceId>) -> Arc<NamespaceTemplates> {
        let of = |id| NamespaceTemplates::new(&self.dry_run.chain, &self.pod_verdicts.fingerprints, id);
        let find = || Arc::new(namespace.map(of).unwrap_or_default());
        self.templates.borrow_mut().entry(namespace).or_insert_with(find).clone()
    }

    fn edits_to_try(&self, policy: PolicyId) -> Arc<[MetadataEdit]> {
        let of_map = |map| {
            let read = MetadataRead::of(&self.dry_run.chain, policy, "object", map);
            read.single_edits().map(|(key, value)| MetadataEdit { map, key, value }).collect::<Vec<_>>()
        };
        let find = || METADATA_MAPS.into_iter().flat_map(of_map).collect();
        self.edits.borrow_mut().entry(policy).or_insert_with(find).clone()
    }
}

/// Where any controller of a kind may be rewritten, there is a search for one of each class.
fn starts(attempts: &Attempts<'_, '_>, creates_a_pod: bool) -> Vec<RequestOptions> {
    let context = attempts.context;
    let mut starts = vec![context.options.clone()];
    let (Some(used), Some(namespace)) = (context.uses.first(), context.targets.namespace) else { return starts };
    if creates_a_pod && rewrites_a_controller(context) && used.permission.name.is_none() {
        let kind = pod_creation::kind_of(used.permission.access.resource);
        let others = pod_creation::controllers_in(context.cluster, kind, namespace).skip(1);
        starts.extend(
            others.map(|(name, _)| RequestOptions { controller: Some(name.to_owned()), ..context.options.clone() }),
        );
        let mut seen = FxHashSet::default();
        starts.retain(|start| attempts.key(start).is_none_or(|key| seen.insert(Digest::of(key).wide())));
    }
    starts
}

/// The search for one step, one example of its targets and one caller.
struct StepSearch<'s, 'a> {
    shared: &'s BypassSearch<'a>,
    climber: Climber<'s, 'a>,
    found: Vec<Attempt>,
    /// The options that the first climb ended with.
    helpful: Option<RequestOptions>,
}

impl StepSearch<'_, '_> {
    fn is_clear(&self) -> bool {
        self.found.iter().any(|attempt| attempt.outcome.is_clear())
    }

    fn run(&mut self, start: &RequestOptions) {
        let known = self.found.len();
        self.try_each_form(start);
        if self.is_clear() {
            return;
        }
        for stuck in undominated(self.found[known..].to_vec()) {
            if self.may_gain_from_a_copy(&stuck) {
                self.found.push(self.climber.climb(stuck, Stage::CopiedPod));
            }
        }
    }

    /// A workload that runs in the namespace may have what a policy wants, and what no other change supplies.
    fn may_gain_from_a_copy(&self, attempt: &Attempt) -> bool {
        let is_stuck =
            attempt.shape.creates_a_pod && attempt.has_unproved_failure() && !attempt.outcome.is_denied_by_a_policy();
        is_stuck && (self.climber.templates.has_privileged_workload || self.climber.harmless_pod_fails(attempt))
    }

    fn try_each_form(&mut self, start: &RequestOptions) {
        let attempts = self.climber.attempts;
        for form in 0..attempts.variant.forms {
            let options = RequestOptions { form, ..start.clone() };
            let Some((shape, first)) = attempts.try_out(options.clone(), |next| self.may_do_better(next)) else {
                return;
            };
            if first.is_some_and(|first| self.search_from(first)) {
                return;
            }
            for spelling in spellings(&options, shape) {
                let attempt = attempts.if_wanted(spelling, |next| self.may_do_better(next));
                if attempt.is_some_and(|attempt| self.search_from(attempt)) {
                    return;
                }
            }
        }
    }

    /// Of the forms that the same policies deny, only the first is searched for a way past the undecided ones.
    fn may_do_better(&self, attempt: &Attempt) -> bool {
        let at_best = attempt.at_best();
        let is_as_good = |known: &Attempt| {
            if known.outcome.is_denied_by_a_policy() {
                known.outcome.dominates_but_for_unknown(&at_best)
            } else {
                known.outcome.dominates(&at_best)
            }
        };
        !self.found.iter().any(is_as_good)
    }

    /// Adds the best that comes of the attempt, and says whether no other form could do better.
    fn search_from(&mut self, mut attempt: Attempt) -> bool {
        if let Some(helpful) = &self.helpful {
            attempt = self.climber.with_earlier_options(attempt, helpful);
        }
        let best = self.climber.climb(attempt, Stage::OwnPod);
        self.helpful.get_or_insert_with(|| best.outcome.options.clone());
        // Where no rule fails, only unknown verdicts are left, and another form would meet those too.
        let is_final = best.outcome.precondition.is_none()
            && best.admission.failures().next().is_none()
            && best.outcome.denied.is_empty();
        let others = [self.climber.with_new_account(&best), self.after_an_edit(&best)];
        self.found.push(best);
        self.found.extend(others.into_iter().flatten());
        is_final
    }

    /// Whoever may change an object may first change the label or annotation by which a policy protects it.
    fn after_an_edit(&self, last: &Attempt) -> Option<Attempt> {
        if !last.shape.can_relabel {
            return None;
        }
        let policies = last.outcome.unknown.iter().filter_map(|guard| guard.policy());
        let edits = policies.flat_map(|policy| self.shared.edits_to_try(policy).to_vec());
        let with_edit = |edit| self.climber.attempts.with(last.outcome.options.with([Exemption::EarlierEdit(edit)]));
        Some(self.climber.climb(edits.filter_map(with_edit).min_by_key(Attempt::score)?, Stage::OwnPod))
    }
}

/// The other ways to write one form of an attack, each of which has a skeleton of its own.
fn spellings(options: &RequestOptions, shape: RequestShape) -> Vec<RequestOptions> {
    let mut others = Vec::new();
    if shape.creates_a_pod {
        others.push(RequestOptions { in_init_container: true, ..options.clone() });
    }
    if shape.writes_subjects {
        others.extend(
            [SubjectKind::User, SubjectKind::Group].map(|subject| RequestOptions { subject, ..options.clone() }),
        );
    }
    others
}
