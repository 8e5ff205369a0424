//! Looks for the dresses in which the fewest guards stand in a step's way.

use std::cell::RefCell;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::dress::Dress;
use super::scene::Scene;
use super::technique::Variant;
use super::trial::{Attempt, Trial, launches};
use super::wardrobe::Wardrobe;
use crate::admission::review::Review;
use crate::admission::{Guard, Outcome};
use crate::cluster::NamespaceId;
use crate::rbac::Resource;
use crate::rbac::resource::{NODES, PODS};

/// A dress, and what stands in its way.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Opening {
    pub denied: BTreeSet<Guard>,
    pub unknown: BTreeSet<Guard>,
    pub doubt: Option<&'static str>,
    pub dress: Dress,
}

impl Opening {
    /// Lower is better.
    pub fn burden(&self) -> (usize, usize, bool) {
        (self.denied.len(), self.unknown.len(), self.doubt.is_some())
    }

    fn is_as_good_as(&self, other: &Self) -> bool {
        self.denied.is_subset(&other.denied)
            && self.unknown.iter().all(|guard| other.unknown.contains(guard) || other.denied.contains(guard))
            && (self.doubt.is_none() || other.doubt.is_some())
    }

    fn meets_a_policy(&self) -> bool {
        self.denied.iter().chain(&self.unknown).any(|guard| guard.policy().is_some())
    }
}

struct Tried {
    opening: Opening,
    attempt: Attempt,
}

impl Tried {
    /// Lower is better. One policy may refuse for several reasons, which are mended one at a time.
    fn score(&self) -> ((usize, usize, bool), usize) {
        (self.opening.burden(), self.attempt.judgement.failures().count())
    }

    fn fails_a_rule(&self) -> bool {
        self.score().1 > 0
    }

    fn is_clear(&self) -> bool {
        !self.opening.meets_a_policy() && self.opening.doubt.is_none()
    }

    fn wardrobe<'s>(&'s self, scene: &'s Scene<'s>, fitter: &Fitter<'_>) -> Wardrobe<'s> {
        Wardrobe::new(scene, &fitter.trial.chain, &self.opening.dress, &self.attempt)
    }
}

/// A search by its variant, its namespace, what it sends unless that is a new controller, and how it began.
type Search = (&'static Variant, Option<NamespaceId>, Option<Resource>, Opening);

pub struct Fitter<'a> {
    pub trial: Trial<'a>,
    /// The dresses that a search ended with. Steps that differ only in their victim, or in their kind of controller,
    /// try no others.
    found: RefCell<FxHashMap<Search, Vec<Dress>>>,
}

impl<'a> Fitter<'a> {
    pub fn new(trial: Trial<'a>) -> Self {
        Self { trial, found: RefCell::default() }
    }

    /// The openings of which none is as good as another, and the requests that policies hinder in them.
    pub fn openings(&self, scene: &Scene<'_>, variant: &'static Variant) -> (Vec<Opening>, Vec<(Guard, Review)>) {
        let Some(plain) = self.try_on(scene, variant, Dress::default()) else {
            return (vec![Opening::default()], Vec::new());
        };
        let mut tried = Vec::new();
        if plain.opening.meets_a_policy() && !variant.respawns && scene.way.is_none() {
            let mut requests = plain.attempt.script.requests.iter();
            let sent = requests
                .find(|request| request.resource == PODS || request.is_change())
                .map(|request| request.resource);
            let on_nodes = plain.attempt.script.requests.iter().all(|request| request.resource.name == NODES.name);
            let deletes = plain.attempt.script.requests.iter().all(|request| request.method() == "DELETE");
            let shared = on_nodes || deletes || launches(&plain.attempt.script);
            let search = (variant, scene.cast.namespace.filter(|_| !on_nodes), sent, plain.opening.clone());
            let known = self.found.borrow().get(&search).filter(|_| shared).cloned();
            tried = match known {
                Some(dresses) => dresses.into_iter().filter_map(|dress| self.try_on(scene, variant, dress)).collect(),
                None => {
                    let found = best(self.search(scene, variant, &plain));
                    self.found.borrow_mut().insert(search, found.iter().map(|one| one.opening.dress.clone()).collect());
                    found
                }
            };
        }
        // Where they fare alike, a pod that lacks nothing else shows better why it is refused.
        tried.push(plain);
        let (openings, hindered): (_, Vec<_>) =
            best(tried).into_iter().map(|one| (one.opening, one.attempt.judgement.hindered)).unzip();
        (openings, hindered.concat())
    }

    fn search(&self, scene: &Scene<'_>, variant: &'static Variant, plain: &Tried) -> Vec<Tried> {
        let is_launch = launches(&plain.attempt.script);
        let harmless =
            is_launch.then(|| self.try_on(scene, variant, Dress { harmless: true, ..Dress::default() })).flatten();
        let admitted = harmless
            .filter(Tried::fails_a_rule)
            .map(|harmless| self.climb(scene, variant, harmless, |tried| tried.wardrobe(scene, self).fittings()));
        let base = admitted.map_or_else(Dress::default, |admitted| Dress {
            harmless: false,
            excused: admitted.attempt.judgement.failures().collect(),
            ..admitted.opening.dress
        });

        let Some(undisguised) = self.try_on(scene, variant, base.clone()) else { return Vec::new() };
        let disguised = self.climb(scene, variant, undisguised, |tried| tried.wardrobe(scene, self).disguises());
        if !disguised.fails_a_rule() {
            return vec![disguised];
        }
        let (dress, wardrobe) = (&disguised.opening.dress, disguised.wardrobe(scene, self));
        let places: &[bool] = if is_launch { &[false, true] } else { &[false] };
        let forms = |dress: Dress| {
            let forms = places.iter().flat_map(|&in_init| (0..variant.forms).map(move |form| (form, in_init)));
            forms.map(move |(form, in_init)| Dress { form, in_init, ..dress.clone() })
        };
        let combined = wardrobe.pairs().into_iter().chain(wardrobe.everything().into_iter().flat_map(forms));
        let others: Vec<Dress> = forms(dress.clone()).skip(1).chain(wardrobe.host_paths()).chain(combined).collect();
        let mut found = vec![disguised];
        for next in others.into_iter().filter_map(|dress| self.try_on(scene, variant, dress)) {
            let clear = next.is_clear();
            found.push(next);
            if clear {
                break;
            }
        }
        found
    }

    /// Takes the best of the changes, for as long as one helps.
    fn climb(
        &self,
        scene: &Scene<'_>,
        variant: &Variant,
        mut at: Tried,
        changes: impl Fn(&Tried) -> Vec<Dress>,
    ) -> Tried {
        while at.opening.meets_a_policy() {
            let mut better: Option<Tried> = None;
            for next in changes(&at).into_iter().filter_map(|dress| self.try_on(scene, variant, dress)) {
                let clear = next.is_clear();
                if next.score() < better.as_ref().unwrap_or(&at).score() {
                    better = Some(next);
                    if clear {
                        break;
                    }
                }
            }
            match better {
                Some(better) => at = better,
                None => break,
            }
        }
        at
    }

    fn try_on(&self, scene: &Scene<'_>, variant: &Variant, dress: Dress) -> Option<Tried> {
        let attempt = self.trial.attempt(&Scene { dress: &dress, ..*scene }, variant)?;
        let with = |outcome| {
            attempt
                .judgement
                .verdicts
                .iter()
                .filter(|verdict| verdict.outcome == outcome)
                .map(|verdict| verdict.guard)
                .collect()
        };
        let opening = Opening {
            denied: with(Outcome::Denied),
            unknown: with(Outcome::Unknown),
            doubt: attempt.script.doubt,
            dress,
        };
        Some(Tried { opening, attempt })
    }
}

/// Keeps the first of those that are as good as one another.
fn best(tried: Vec<Tried>) -> Vec<Tried> {
    let mut kept: Vec<Tried> = Vec::new();
    for next in tried {
        if !kept.iter().any(|known| known.opening.is_as_good_as(&next.opening)) {
            kept.retain(|known| !next.opening.is_as_good_as(&known.opening));
            kept.push(next);
        }
    }
    kept
}
