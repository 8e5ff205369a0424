//! Looks for the dresses in which the fewest guards stand in a step's way.

use std::cell::{OnceCell, RefCell};
use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::candidates::Candidates;
use super::dry_run::{DryRun, DryRunResult, RequestShape};
use super::fingerprints::KeyPart;
use super::namespace_templates::NamespaceTemplates;
use super::outcome::{AdmissionOutcome, Tried, best};
use super::pod_verdict_cache::{Lookup, PodVerdictCache, Question, rewrites};
use crate::admission::Denial;
use crate::admission::cache::reads::Digest;
use crate::attack::request_options::RequestOptions;
use crate::attack::step_context::StepContext;
use crate::attack::technique::Variant;
use crate::authz::Resource;
use crate::model::{NamespaceId, NodeId};

/// A search by its variant, its namespace, what it sends unless that is a new controller, and how it began.
type Search = (&'static Variant, Option<NamespaceId>, Option<Resource>, AdmissionOutcome);

/// The dresses that a search ended with, and the stock that they are from.
type Found = (Arc<NamespaceTemplates>, Vec<RequestOptions>);

pub struct BypassSearch<'a> {
    pub trial: DryRun<'a>,
    foresight: OnceCell<PodVerdictCache>,
    stocks: RefCell<FxHashMap<Option<NamespaceId>, Arc<NamespaceTemplates>>>,
    /// Steps that differ only in their victim, or in their kind of controller, try no other dresses than the first did.
    found: RefCell<FxHashMap<Search, Arc<[RequestOptions]>>>,
    /// By all that the guards see of a search for a launch, which then goes the same way in any namespace.
    elsewhere: RefCell<FxHashMap<u128, Arc<Found>>>,
}

/// One step, for one case and one class of callers.
struct Fitting<'f> {
    fitter: &'f BypassSearch<'f>,
    context: &'f StepContext<'f>,
    variant: &'static Variant,
    /// Absent unless it is a launch.
    launch: Option<Question>,
}

impl<'a> BypassSearch<'a> {
    pub fn new(trial: DryRun<'a>) -> Self {
        let (foresight, stocks, found, elsewhere) = Default::default();
        Self { trial, foresight, stocks, found, elsewhere }
    }

    fn foresight(&self) -> &PodVerdictCache {
        self.foresight.get_or_init(|| PodVerdictCache::new(&self.trial.chain))
    }

    /// The same for nodes that a launch fares alike on.
    pub fn as_an_aim(&self, context: &StepContext<'_>, node: NodeId) -> u128 {
        Digest::of(self.foresight().look(&self.trial.chain, context, KeyPart::Node(node))).wide()
    }

    /// The openings of which none is as good as another, and the requests that policies hinder in them.
    pub fn openings(
        &self,
        context: &StepContext<'_>,
        variant: &'static Variant,
        launches: bool,
    ) -> (Vec<AdmissionOutcome>, Vec<Denial>) {
        let launch = launches.then(|| self.foresight().undressed(&self.trial.chain, context, variant)).flatten();
        let fitting = Fitting { fitter: self, context, variant, launch };
        let Some(plain) = fitting.try_on(RequestOptions::default()) else {
            return (vec![AdmissionOutcome::default()], Vec::new());
        };
        let mut tried = Vec::new();
        if plain.opening.meets_a_policy() && !variant.respawns && context.removal.is_none() {
            let RequestShape { sent, on_nodes, deletes, launches, .. } = plain.gist;
            let search = (variant, context.targets.namespace.filter(|_| !on_nodes), sent, plain.opening.clone());
            let known = self.found.borrow().get(&search).cloned();
            tried = match known {
                Some(dresses) => dresses.iter().filter_map(|options| fitting.try_on(options.clone())).collect(),
                None => {
                    let found = fitting.search(launches);
                    let dresses = (on_nodes || deletes || launches).then(|| (search, dresses(&found).collect()));
                    self.found.borrow_mut().extend(dresses);
                    found
                }
            };
        }
        // Where they fare alike, a pod that lacks nothing else shows better why it is refused.
        tried.push(plain);
        let (openings, denials): (_, Vec<_>) =
            best(tried).into_iter().map(|one| (one.opening, one.judgement.denials)).unzip();
        (openings, denials.into_iter().flatten().collect())
    }
}

fn dresses(tried: &[Tried]) -> impl Iterator<Item = RequestOptions> {
    tried.iter().map(|one| one.opening.options.clone())
}

impl Fitting<'_> {
    fn stock(&self) -> Arc<NamespaceTemplates> {
        let (chain, namespace) = (&self.fitter.trial.chain, self.context.targets.namespace);
        let new = || {
            namespace
                .map(|id| NamespaceTemplates::new(self.context.cluster, chain.admission, id))
                .unwrap_or_default()
                .into()
        };
        self.fitter.stocks.borrow_mut().entry(namespace).or_insert_with(new).clone()
    }

    fn wardrobe<'w>(&'w self, tried: &'w Tried) -> Candidates<'w> {
        Candidates::new(self.context, &self.fitter.trial.chain, self.stock(), tried)
    }

    fn search(&self, launches: bool) -> Vec<Tried> {
        let harmless =
            launches.then(|| self.try_on(RequestOptions { harmless: true, ..RequestOptions::default() })).flatten();
        let admitted = harmless.filter(Tried::fails_a_rule).and_then(|harmless| {
            self.shared(harmless, |harmless| vec![self.climb(harmless, |at| self.wardrobe(at).fittings())]).pop()
        });
        let base = admitted.map_or_else(RequestOptions::default, |admitted| RequestOptions {
            harmless: false,
            excused: admitted.judgement.failures().map(|(guard, rule)| (guard, rule.clone())).collect(),
            ..admitted.opening.options
        });
        self.try_on(base).map(|undisguised| self.shared(undisguised, |start| self.attack(start))).unwrap_or_default()
    }

    fn attack(&self, undisguised: Tried) -> Vec<Tried> {
        let disguised = self.climb(undisguised, |at| self.wardrobe(at).exemptions());
        if !disguised.fails_a_rule() {
            return vec![disguised];
        }
        let others = self.wardrobe(&disguised).others(self.variant.forms);
        let mut found = vec![disguised];
        for options in others {
            let is_new = |next: &Tried| !found.iter().any(|known| known.opening.is_as_good_as(&next.opening));
            let Some(next) = self.try_if(options, is_new) else { continue };
            let clear = next.is_clear();
            found.push(next);
            if clear {
                break;
            }
        }
        best(found)
    }

    /// Takes the best of the changes, for as long as one helps.
    fn climb(&self, mut at: Tried, changes: impl Fn(&Tried) -> Vec<RequestOptions>) -> Tried {
        while at.opening.meets_a_policy() {
            let before = at.score();
            for options in changes(&at) {
                at = self.try_if(options, |next| next.score() < at.score()).unwrap_or(at);
                if at.is_clear() {
                    break;
                }
            }
            if at.score() == before {
                break;
            }
        }
        at
    }

    /// Runs a search from `start`, unless it has been run in a namespace that no guard can tell from this one.
    fn shared(&self, start: Tried, search: impl FnOnce(Tried) -> Vec<Tried>) -> Vec<Tried> {
        let stock = self.stock();
        let Some(key) = self.likeness(&start.opening.options, &stock) else { return search(start) };
        let known = self.fitter.elsewhere.borrow().get(&key).cloned();
        if let Some((from, dresses)) = known.as_deref() {
            return dresses.iter().filter_map(|options| self.try_on(from.moved(options, &stock))).collect();
        }
        let found = search(start);
        self.fitter.elsewhere.borrow_mut().insert(key, Arc::new((stock, dresses(&found).collect())));
        found
    }

    /// The digest of a launch in the dress, and of all the stock that a search from there may try.
    fn likeness(&self, options: &RequestOptions, stock: &NamespaceTemplates) -> Option<u128> {
        // A policy may suggest the name of any controller.
        let mut digest = Digest::of(self.question(options).filter(|_| !rewrites(self.context))?);
        let look = |ingredient| self.fitter.foresight().look(&self.fitter.trial.chain, self.context, ingredient);
        for models in
            [if options.harmless { &stock.models[..] } else { &[] }, &stock.privileged, options.model.as_slice()]
        {
            models.len().hash(&mut digest);
            models.iter().for_each(|&model| (stock.place(model), look(KeyPart::Model(model))).hash(&mut digest));
        }
        stock.accounts.iter().for_each(|&(account, _)| look(KeyPart::Account(account)).hash(&mut digest));
        options.exemptions.iter().for_each(|exemption| stock.place_of_account(exemption).hash(&mut digest));
        options
            .excused
            .iter()
            .for_each(|(guard, rule)| (guard.whole(), *guard == guard.whole(), rule).hash(&mut digest));
        Some(digest.wide())
    }

    fn question(&self, options: &RequestOptions) -> Option<Question> {
        let (launch, context) = (self.launch.as_ref()?, StepContext { options, ..*self.context });
        self.fitter.foresight().dressed(&self.fitter.trial.chain, &context, launch)
    }

    fn try_on(&self, options: RequestOptions) -> Option<Tried> {
        self.try_if(options, |_| true)
    }

    /// Whatever `is_wanted` turns down it must also turn down with more guards in the way.
    fn try_if(&self, options: RequestOptions, is_wanted: impl Fn(&Tried) -> bool) -> Option<Tried> {
        let (trial, Some(question)) = (&self.fitter.trial, self.question(&options)) else {
            let attempt =
                self.fitter.trial.attempt(&StepContext { options: &options, ..*self.context }, self.variant)?;
            return Some(Tried::new(options, RequestShape::of(&attempt.script), attempt.judgement)).filter(is_wanted);
        };
        let foreseen = self.fitter.foresight().recall(&question, self.context.targets.namespace);
        let attempt =
            |options: &RequestOptions| trial.as_dressed(&StepContext { options, ..*self.context }, self.variant);
        debug_assert!(
            foreseen.agrees_with(|| attempt(&options)),
            "{} lacks an ingredient in {options:?}",
            self.variant.id
        );
        let options = match foreseen {
            Lookup::Nothing => options,
            Lookup::Impossible => return None,
            Lookup::Partly(gist, known) => Some(Tried::new(options, gist, known)).filter(&is_wanted)?.opening.options,
            Lookup::Wholly(gist, judgement) => return Some(Tried::new(options, gist, judgement)).filter(is_wanted),
        };
        let attempt = attempt(&options);
        self.fitter.foresight().remember(&trial.chain, &question, attempt.as_ref());
        let DryRunResult { script, judgement } = attempt?;
        Some(Tried::new(options, RequestShape::of(&script), judgement)).filter(is_wanted)
    }
}
