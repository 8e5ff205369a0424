//! Looks for the dresses in which the fewest guards stand in a step's way.

use std::cell::{OnceCell, RefCell};
use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::candidates::Wardrobe;
use super::dry_run::{Attempt, Gist, Trial};
use super::fingerprints::Ingredient;
use super::namespace_templates::Stock;
use super::outcome::{Opening, Tried, best};
use super::pod_verdict_cache::{Foreseen, Foresight, Question, rewrites};
use crate::admission::Hindrance;
use crate::admission::cache::reads::Digest;
use crate::attack::request_options::Dress;
use crate::attack::step_context::Scene;
use crate::attack::technique::Variant;
use crate::authz::Resource;
use crate::model::{NamespaceId, NodeId};

/// A search by its variant, its namespace, what it sends unless that is a new controller, and how it began.
type Search = (&'static Variant, Option<NamespaceId>, Option<Resource>, Opening);

/// The dresses that a search ended with, and the stock that they are from.
type Found = (Arc<Stock>, Vec<Dress>);

pub struct Fitter<'a> {
    pub trial: Trial<'a>,
    foresight: OnceCell<Foresight>,
    stocks: RefCell<FxHashMap<Option<NamespaceId>, Arc<Stock>>>,
    /// Steps that differ only in their victim, or in their kind of controller, try no other dresses than the first did.
    found: RefCell<FxHashMap<Search, Arc<[Dress]>>>,
    /// By all that the guards see of a search for a launch, which then goes the same way in any namespace.
    elsewhere: RefCell<FxHashMap<u128, Arc<Found>>>,
}

/// One step, for one case and one class of callers.
struct Fitting<'f> {
    fitter: &'f Fitter<'f>,
    scene: &'f Scene<'f>,
    variant: &'static Variant,
    /// Absent unless it is a launch.
    launch: Option<Question>,
}

impl<'a> Fitter<'a> {
    pub fn new(trial: Trial<'a>) -> Self {
        let (foresight, stocks, found, elsewhere) = Default::default();
        Self { trial, foresight, stocks, found, elsewhere }
    }

    fn foresight(&self) -> &Foresight {
        self.foresight.get_or_init(|| Foresight::new(&self.trial.chain))
    }

    /// The same for nodes that a launch fares alike on.
    pub fn as_an_aim(&self, scene: &Scene<'_>, node: NodeId) -> u128 {
        Digest::of(self.foresight().look(&self.trial.chain, scene, Ingredient::Node(node))).wide()
    }

    /// The openings of which none is as good as another, and the requests that policies hinder in them.
    pub fn openings(
        &self,
        scene: &Scene<'_>,
        variant: &'static Variant,
        launches: bool,
    ) -> (Vec<Opening>, Vec<Hindrance>) {
        let launch = launches.then(|| self.foresight().undressed(&self.trial.chain, scene, variant)).flatten();
        let fitting = Fitting { fitter: self, scene, variant, launch };
        let Some(plain) = fitting.try_on(Dress::default()) else { return (vec![Opening::default()], Vec::new()) };
        let mut tried = Vec::new();
        if plain.opening.meets_a_policy() && !variant.respawns && scene.way.is_none() {
            let Gist { sent, on_nodes, deletes, launches, .. } = plain.gist;
            let search = (variant, scene.cast.namespace.filter(|_| !on_nodes), sent, plain.opening.clone());
            let known = self.found.borrow().get(&search).cloned();
            tried = match known {
                Some(dresses) => dresses.iter().filter_map(|dress| fitting.try_on(dress.clone())).collect(),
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
        let (openings, hindered): (_, Vec<_>) =
            best(tried).into_iter().map(|one| (one.opening, one.judgement.hindered)).unzip();
        (openings, hindered.into_iter().flatten().collect())
    }
}

fn dresses(tried: &[Tried]) -> impl Iterator<Item = Dress> {
    tried.iter().map(|one| one.opening.dress.clone())
}

impl Fitting<'_> {
    fn stock(&self) -> Arc<Stock> {
        let (chain, namespace) = (&self.fitter.trial.chain, self.scene.cast.namespace);
        let new = || namespace.map(|id| Stock::new(self.scene.cluster, chain.admission, id)).unwrap_or_default().into();
        self.fitter.stocks.borrow_mut().entry(namespace).or_insert_with(new).clone()
    }

    fn wardrobe<'w>(&'w self, tried: &'w Tried) -> Wardrobe<'w> {
        Wardrobe::new(self.scene, &self.fitter.trial.chain, self.stock(), tried)
    }

    fn search(&self, launches: bool) -> Vec<Tried> {
        let harmless = launches.then(|| self.try_on(Dress { harmless: true, ..Dress::default() })).flatten();
        let admitted = harmless.filter(Tried::fails_a_rule).and_then(|harmless| {
            self.shared(harmless, |harmless| vec![self.climb(harmless, |at| self.wardrobe(at).fittings())]).pop()
        });
        let base = admitted.map_or_else(Dress::default, |admitted| Dress {
            harmless: false,
            excused: admitted.judgement.failures().map(|(guard, rule)| (guard, rule.clone())).collect(),
            ..admitted.opening.dress
        });
        self.try_on(base).map(|undisguised| self.shared(undisguised, |start| self.attack(start))).unwrap_or_default()
    }

    fn attack(&self, undisguised: Tried) -> Vec<Tried> {
        let disguised = self.climb(undisguised, |at| self.wardrobe(at).disguises());
        if !disguised.fails_a_rule() {
            return vec![disguised];
        }
        let others = self.wardrobe(&disguised).others(self.variant.forms);
        let mut found = vec![disguised];
        for dress in others {
            let is_new = |next: &Tried| !found.iter().any(|known| known.opening.is_as_good_as(&next.opening));
            let Some(next) = self.try_if(dress, is_new) else { continue };
            let clear = next.is_clear();
            found.push(next);
            if clear {
                break;
            }
        }
        best(found)
    }

    /// Takes the best of the changes, for as long as one helps.
    fn climb(&self, mut at: Tried, changes: impl Fn(&Tried) -> Vec<Dress>) -> Tried {
        while at.opening.meets_a_policy() {
            let before = at.score();
            for dress in changes(&at) {
                at = self.try_if(dress, |next| next.score() < at.score()).unwrap_or(at);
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
        let Some(key) = self.likeness(&start.opening.dress, &stock) else { return search(start) };
        let known = self.fitter.elsewhere.borrow().get(&key).cloned();
        if let Some((from, dresses)) = known.as_deref() {
            return dresses.iter().filter_map(|dress| self.try_on(from.moved(dress, &stock))).collect();
        }
        let found = search(start);
        self.fitter.elsewhere.borrow_mut().insert(key, Arc::new((stock, dresses(&found).collect())));
        found
    }

    /// The digest of a launch in the dress, and of all the stock that a search from there may try.
    fn likeness(&self, dress: &Dress, stock: &Stock) -> Option<u128> {
        // A policy may suggest the name of any controller.
        let mut digest = Digest::of(self.question(dress).filter(|_| !rewrites(self.scene))?);
        let look = |ingredient| self.fitter.foresight().look(&self.fitter.trial.chain, self.scene, ingredient);
        for models in [if dress.harmless { &stock.models[..] } else { &[] }, &stock.privileged, dress.model.as_slice()]
        {
            models.len().hash(&mut digest);
            models.iter().for_each(|&model| (stock.place(model), look(Ingredient::Model(model))).hash(&mut digest));
        }
        stock.accounts.iter().for_each(|&(account, _)| look(Ingredient::Account(account)).hash(&mut digest));
        dress.disguises.iter().for_each(|disguise| stock.place_of_account(disguise).hash(&mut digest));
        dress.excused.iter().for_each(|(guard, rule)| (guard.whole(), *guard == guard.whole(), rule).hash(&mut digest));
        Some(digest.wide())
    }

    fn question(&self, dress: &Dress) -> Option<Question> {
        let (launch, scene) = (self.launch.as_ref()?, Scene { dress, ..*self.scene });
        self.fitter.foresight().dressed(&self.fitter.trial.chain, &scene, launch)
    }

    fn try_on(&self, dress: Dress) -> Option<Tried> {
        self.try_if(dress, |_| true)
    }

    /// Whatever `is_wanted` turns down it must also turn down with more guards in the way.
    fn try_if(&self, dress: Dress, is_wanted: impl Fn(&Tried) -> bool) -> Option<Tried> {
        let (trial, Some(question)) = (&self.fitter.trial, self.question(&dress)) else {
            let attempt = self.fitter.trial.attempt(&Scene { dress: &dress, ..*self.scene }, self.variant)?;
            return Some(Tried::new(dress, Gist::of(&attempt.script), attempt.judgement)).filter(is_wanted);
        };
        let foreseen = self.fitter.foresight().recall(&question, self.scene.cast.namespace);
        let attempt = |dress: &Dress| trial.as_dressed(&Scene { dress, ..*self.scene }, self.variant);
        debug_assert!(foreseen.agrees_with(|| attempt(&dress)), "{} lacks an ingredient in {dress:?}", self.variant.id);
        let dress = match foreseen {
            Foreseen::Nothing => dress,
            Foreseen::Impossible => return None,
            Foreseen::Partly(gist, known) => Some(Tried::new(dress, gist, known)).filter(&is_wanted)?.opening.dress,
            Foreseen::Wholly(gist, judgement) => return Some(Tried::new(dress, gist, judgement)).filter(is_wanted),
        };
        let attempt = attempt(&dress);
        self.fitter.foresight().remember(&trial.chain, &question, attempt.as_ref());
        let Attempt { script, judgement } = attempt?;
        Some(Tried::new(dress, Gist::of(&script), judgement)).filter(is_wanted)
    }
}
