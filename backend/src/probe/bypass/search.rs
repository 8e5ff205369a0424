//! Tries every form of an attack, and hill-climbs from each towards options that the policies admit.
//!
//! Finding nothing never makes a step `blocked`: a guard counts as denying a form only where that is proved.

use std::cell::RefCell;
use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::candidates::{Candidates, likeliest};
use super::fingerprints::KeyPart;
use super::namespace_names::NamespaceNames;
use super::namespace_templates::NamespaceTemplates;
use super::pod_verdict_cache::{CacheKey, Lookup, PodVerdictCache, rewrites_a_controller};
use super::solutions::{ExemptionSet, Solutions};
use crate::admission::cache::reads::Digest;
use crate::admission::chain::metadata_reads::MetadataRead;
use crate::admission::partial::Formula;
use crate::admission::policy::{Exemption, MetadataEdit};
use crate::admission::{AdmissionResult, Chain, PolicyId};
use crate::attack::request_options::{RequestOptions, SubjectKind};
use crate::attack::step_context::StepContext;
use crate::attack::{Variant, pod_creation};
use crate::model::NamespaceId;
use crate::probe::dry_run::DryRun;
use crate::probe::outcome::{Attempt, undominated};
use crate::probe::request_shape::RequestShape;

/// How many other conditions one search for an exemption takes on.
const MAX_LEARNED: usize = 16;

/// The options that a search ended with, and what they borrow from.
type Found = (Arc<NamespaceTemplates>, Vec<RequestOptions>);

pub struct BypassSearch<'a> {
    pub dry_run: DryRun<'a>,
    pod_verdicts: PodVerdictCache<'a>,
    solutions: Solutions,
    namespace_names: NamespaceNames,
    edits: RefCell<FxHashMap<PolicyId, Arc<[MetadataEdit]>>>,
    templates: RefCell<FxHashMap<Option<NamespaceId>, Arc<NamespaceTemplates>>>,
    /// By all that the read sets see of a search for a pod, which then goes the same way in any namespace.
    searches: RefCell<FxHashMap<u128, Arc<Found>>>,
}

/// The search for one step, one example of its targets and one caller.
struct StepSearch<'s, 'a> {
    shared: &'s BypassSearch<'a>,
    context: &'s StepContext<'s>,
    variant: &'static Variant,
    /// Absent unless the step creates a pod, and verdicts are cached.
    step_key: Option<CacheKey>,
    unhelpful: RefCell<FxHashSet<ExemptionSet>>,
}

/// Whether a search copies the namespace's workloads.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Stage {
    OwnPod,
    CopiedPod,
}

impl<'a> BypassSearch<'a> {
    pub fn new(chain: Chain<'a>) -> Self {
        Self {
            pod_verdicts: PodVerdictCache::new(&chain),
            dry_run: DryRun::new(chain),
            solutions: Solutions::default(),
            namespace_names: NamespaceNames::default(),
            edits: RefCell::default(),
            templates: RefCell::default(),
            searches: RefCell::default(),
        }
    }

    fn edits_to_try(&self, policy: PolicyId) -> Arc<[MetadataEdit]> {
        let of_map = |map| {
            let read = MetadataRead::of(&self.dry_run.chain, policy, "object", map);
            read.single_edits().map(|(key, value)| MetadataEdit { map, key, value }).collect::<Vec<_>>()
        };
        let find = || ["labels", "annotations"].into_iter().flat_map(of_map).collect();
        self.edits.borrow_mut().entry(policy).or_insert_with(find).clone()
    }

    /// How the step fares with exactly the context's options.
    pub fn attempt(&self, context: &StepContext<'_>, variant: &'static Variant) -> Option<Attempt> {
        StepSearch { shared: self, context, variant, step_key: None, unhelpful: RefCell::default() }
            .attempt(context.options.clone())
    }

    /// The best attempts from the context's options on. For each form of the attack, one of them has no more proved
    /// denials than that form. There are none if the variant has no plan.
    pub fn attempts(&self, context: &StepContext<'_>, variant: &'static Variant, creates_a_pod: bool) -> Vec<Attempt> {
        let chain = &self.dry_run.chain;
        let is_cached = creates_a_pod && !chain.policies.is_reference;
        let step_key = if is_cached { self.pod_verdicts.step_key(chain, context, variant) } else { None };
        let search = StepSearch { shared: self, context, variant, step_key, unhelpful: RefCell::default() };
        let Some(plain) = search.attempt(context.options.clone()) else { return Vec::new() };
        if !plain.outcome.meets_a_policy() || variant.needs_victims_new_pod {
            return vec![plain];
        }
        let mut found = vec![plain];
        for start in search.starts(creates_a_pod) {
            found.extend(search.run(start));
            if found.iter().any(|attempt| attempt.outcome.is_clear()) {
                break;
            }
        }
        undominated(found)
    }
}

impl<'a> StepSearch<'_, 'a> {
    /// Where any controller of a kind may be rewritten, there is a search for one of each class.
    fn starts(&self, creates_a_pod: bool) -> Vec<RequestOptions> {
        let context = self.context;
        let mut starts = vec![context.options.clone()];
        let (Some(used), Some(namespace)) = (context.uses.first(), context.targets.namespace) else { return starts };
        if creates_a_pod && rewrites_a_controller(context) && used.permission.name.is_none() {
            let kind = pod_creation::kind_of(used.permission.access.resource);
            let others = pod_creation::controllers_in(context.cluster, kind, namespace).skip(1);
            starts.extend(
                others.map(|(name, _)| RequestOptions { controller: Some(name.to_owned()), ..context.options.clone() }),
            );
            let mut seen = FxHashSet::default();
            starts.retain(|start| self.key(start).is_none_or(|key| seen.insert(Digest::of(key).wide())));
        }
        starts
    }

    fn run(&self, start: RequestOptions) -> Vec<Attempt> {
        let mut found = self.cached(start, Stage::OwnPod, |start| self.each_form(start));
        if found.iter().any(|attempt| attempt.outcome.is_clear()) {
            return found;
        }
        // A workload that runs there may have what a policy wants, and what no other change supplies.
        let may_gain = |attempt: &&Attempt| {
            let is_stuck = attempt.shape.creates_a_pod
                && attempt.has_unproved_failure()
                && !attempt.outcome.is_denied_by_a_policy();
            is_stuck && (self.templates().has_privileged_workload || self.control_fails(attempt))
        };
        let stuck: Vec<RequestOptions> =
            found.iter().filter(may_gain).map(|attempt| attempt.outcome.options.clone()).collect();
        for options in stuck {
            let copy =
                |start| self.attempt(start).map(|attempt| self.climb(attempt, Stage::CopiedPod)).into_iter().collect();
            found.extend(self.cached(options, Stage::CopiedPod, copy));
        }
        found
    }

    fn each_form(&self, start: RequestOptions) -> Vec<Attempt> {
        let mut found: Vec<Attempt> = Vec::new();
        self.unhelpful.borrow_mut().clear();
        for form in 0..self.variant.forms {
            let Some(first) = self.attempt(RequestOptions { form, ..start.clone() }) else { break };
            let spellings = spellings(&first.outcome.options, first.shape);
            for attempt in [first].into_iter().chain(spellings.into_iter().filter_map(|options| self.attempt(options)))
            {
                let at_best = attempt.outcome.at_best();
                if !attempt.depends_on_the_account() && found.iter().any(|known| known.outcome.dominates(&at_best)) {
                    continue;
                }
                let best = self.climb(self.like_the_first(attempt, found.first()), Stage::OwnPod);
                // Where no rule fails, only unknown verdicts are left, and another form would meet those too.
                let is_final = best.outcome.precondition.is_none()
                    && best.admission.failures().next().is_none()
                    && !best.outcome.is_denied_by_a_policy();
                let with_account = self.with_new_account(&best);
                let after_edit = self.after_an_edit(&best);
                found.push(best);
                found.extend(with_account);
                found.extend(after_edit);
                if is_final {
                    return undominated(found);
                }
            }
        }
        undominated(found)
    }

    /// What helped the first form of an attack mostly helps the others.
    fn like_the_first(&self, attempt: Attempt, first: Option<&Attempt>) -> Attempt {
        let Some(first) = first else { return attempt };
        if attempt.outcome.unknown.is_empty() {
            return attempt;
        }
        let RequestOptions { form, in_init_container, subject, .. } = attempt.outcome.options;
        let mut options = RequestOptions { form, in_init_container, subject, ..first.outcome.options.clone() };
        // Another form's variables have other domains.
        options.exemptions.retain(|exemption| !matches!(exemption, Exemption::Variable(..)));
        self.improvement(&attempt, options).unwrap_or(attempt)
    }

    /// A guess is taken only if it is better, and depends on nothing new.
    fn improvement(&self, last: &Attempt, guess: RequestOptions) -> Option<Attempt> {
        if guess == last.outcome.options {
            return None;
        }
        self.attempt_if(guess, |next| next.score() < last.score() && next.shape.precondition == last.shape.precondition)
    }

    fn with_new_account(&self, last: &Attempt) -> Option<Attempt> {
        if !last.shape.creates_a_pod || !last.depends_on_the_account() {
            return None;
        }
        let templates = self.templates();
        let candidates = self.candidates(last, &templates, &[], &FxHashSet::default()).with_new_account();
        let attempts = candidates.into_iter().filter_map(|options| self.attempt(options));
        Some(self.climb(attempts.min_by_key(Attempt::score)?, Stage::OwnPod))
    }

    /// A proof takes the old object as it is. But whoever may change an object may first change the labels or
    /// annotations by which a policy protects it.
    fn after_an_edit(&self, last: &Attempt) -> Option<Attempt> {
        if !last.shape.can_relabel {
            return None;
        }
        let outcome = &last.outcome;
        let policies = outcome.denied.iter().chain(&outcome.unknown).filter_map(|guard| guard.policy());
        let edits = policies.flat_map(|policy| self.shared.edits_to_try(policy).to_vec());
        let attempts = edits.filter_map(|edit| self.attempt(outcome.options.with([Exemption::EarlierEdit(edit)])));
        Some(self.climb(attempts.min_by_key(Attempt::score)?, Stage::OwnPod))
    }

    /// Takes the best of the candidates, for as long as one helps.
    fn climb(&self, mut best: Attempt, stage: Stage) -> Attempt {
        let templates = self.templates();
        let mut also_required = Vec::new();
        while best.outcome.unknown.iter().any(|guard| guard.policy().is_some()) {
            if let Some(better) = likeliest(&best).and_then(|guess| self.improvement(&best, guess)) {
                best = better;
                continue;
            }
            let before = best.score();
            let candidates = match stage {
                Stage::OwnPod => {
                    self.candidates(&best, &templates, &also_required, &self.unhelpful.borrow()).without_templates()
                }
                Stage::CopiedPod => {
                    self.candidates(&best, &templates, &also_required, &FxHashSet::default()).with_templates()
                }
            };
            let with_an_exemption =
                candidates.iter().find(|options| options.exemptions != best.outcome.options.exemptions).cloned();
            for options in candidates {
                let exemptions = options.exemptions.clone();
                match self.attempt_if(options, |next| next.score() < best.score()) {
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

    /// An exemption from one policy may fall foul of another, such as an allowed registry's image that has no tag. This
    /// adds the other's condition to those to solve, and says whether there was one.
    fn learn_from(&self, failed: Option<RequestOptions>, best: &Attempt, also_required: &mut Vec<Formula>) -> bool {
        let known = also_required.len();
        let Some(failed) = failed.and_then(|options| self.attempt(options)) else { return false };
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
            if let Some(as_good) = self.attempt_if(fewer, |next| next.score() <= best.score()) {
                best = as_good;
            }
        }
        best
    }

    fn candidates<'c>(
        &'c self,
        last: &'c Attempt,
        templates: &'c NamespaceTemplates,
        also_required: &'c [Formula],
        unhelpful: &'c FxHashSet<ExemptionSet>,
    ) -> Candidates<'c, 'a> {
        let BypassSearch { dry_run, solutions, namespace_names, .. } = self.shared;
        let control_fails = last.may_depend_on_any_field() && self.control_fails(last);
        Candidates {
            control_fails,
            dry_run,
            solutions,
            namespace_names,
            templates,
            context: self.context,
            last,
            also_required,
            unhelpful,
        }
    }

    /// Whether an undecided policy asks for something that the pod lacks, whatever it makes of the attack.
    fn control_fails(&self, last: &Attempt) -> bool {
        if !last.shape.creates_a_pod || !last.has_unproved_failure() {
            return false;
        }
        let control =
            RequestOptions { control: true, form: 0, in_init_container: false, ..last.outcome.options.clone() };
        let fails =
            |control: Attempt| control.admission.failures().any(|(guard, _)| last.outcome.unknown.contains(&guard));
        self.attempt(control).is_some_and(fails)
    }

    fn templates(&self) -> Arc<NamespaceTemplates> {
        let shared = self.shared;
        let namespace = self.context.targets.namespace;
        let of = |id| NamespaceTemplates::new(&shared.dry_run.chain, &shared.pod_verdicts.fingerprints, id);
        shared
            .templates
            .borrow_mut()
            .entry(namespace)
            .or_insert_with(|| namespace.map(of).unwrap_or_default().into())
            .clone()
    }

    /// Runs the search, unless it has been run in a namespace that no read set tells from this one.
    fn cached(
        &self,
        start: RequestOptions,
        stage: Stage,
        search: impl FnOnce(RequestOptions) -> Vec<Attempt>,
    ) -> Vec<Attempt> {
        let Some(key) = self.key(&start) else { return search(start) };
        let templates = self.templates();
        let fingerprint = |part| self.shared.pod_verdicts.fingerprints.of(&self.shared.dry_run.chain, part);
        let mut digest = Digest::of((key, stage, templates.accounts.len()));
        templates.accounts.iter().for_each(|&(account, _)| fingerprint(KeyPart::Account(account)).hash(&mut digest));
        if stage == Stage::CopiedPod {
            templates.workloads.iter().for_each(|&workload| fingerprint(KeyPart::Template(workload)).hash(&mut digest));
        }
        let known = self.shared.searches.borrow().get(&digest.wide()).cloned();
        if let Some((elsewhere, found)) = known.as_deref() {
            let here = |options| RequestOptions {
                controller: start.controller.clone(),
                ..elsewhere.translate(options, &templates)
            };
            return found.iter().filter_map(|options| self.attempt(here(options))).collect();
        }
        let found = search(start);
        let options = found.iter().map(|attempt| attempt.outcome.options.clone()).collect();
        self.shared.searches.borrow_mut().insert(digest.wide(), Arc::new((templates, options)));
        found
    }

    fn key(&self, options: &RequestOptions) -> Option<CacheKey> {
        let context = StepContext { options, ..*self.context };
        self.shared.pod_verdicts.key(&self.shared.dry_run.chain, &context, self.step_key.as_ref()?)
    }

    fn attempt(&self, options: RequestOptions) -> Option<Attempt> {
        self.attempt_if(options, |_| true)
    }

    /// The attempt with these options, if it is wanted. The cached verdicts of some guards are enough to turn it down,
    /// so `is_wanted` must never accept an attempt that it would turn down with fewer guards in the way.
    fn attempt_if(&self, options: RequestOptions, is_wanted: impl Fn(&Attempt) -> bool) -> Option<Attempt> {
        let BypassSearch { dry_run, pod_verdicts, .. } = self.shared;
        let context = StepContext { options: &options, ..*self.context };
        let run = || dry_run.run_example(&context, self.variant);
        let if_wanted = |shape: RequestShape, mut admission: AdmissionResult| {
            dry_run.unproved.downgrade(&dry_run.chain, &context, shape, &mut admission);
            Some(Attempt::new(options.clone(), shape, admission)).filter(&is_wanted)
        };
        let key = self.key(&options);
        if let Some(key) = &key {
            let cached = pod_verdicts.get(key, context.targets.namespace);
            #[cfg(test)]
            assert!(cached.agrees_with(run), "the cache key of {} lacks a part with {options:?}", self.variant.id);
            match cached {
                Lookup::Miss => {}
                Lookup::NoPlan => return None,
                Lookup::SomeGuards(shape, admission) => _ = if_wanted(shape, admission)?,
                Lookup::AllGuards(shape, admission) => return if_wanted(shape, admission),
            }
        }
        let result = run();
        if let Some(key) = &key {
            pod_verdicts.insert(&dry_run.chain, key, result.as_ref());
        }
        let result = result?;
        if_wanted(RequestShape::of(&result.plan), result.admission)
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
