//! Judges many steps at once, on several threads.
//!
//! What a fitter has found for one step guides its search for the next, so each namespace keeps to one fitter. Their
//! number follows from the cluster and not from the machine, so that every machine gives the same result.

use indexmap::IndexSet;
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::bypass_search::Fitter;
use super::caller_matrix::{Panel, Results};
use super::dry_run::Trial;
use crate::admission::request::admission_request::Target;
use crate::admission::{Admission, Chain, Guard, Hindrance, with_room};
use crate::attack::Step;
use crate::attack::step_targets::Cast;
use crate::authz::Rbac;
use crate::authz::resource::NODES;
use crate::model::Id;

/// A step, its callers and its examples.
pub struct Suit {
    pub step: Step,
    pub panel: Panel,
    pub casts: IndexSet<Cast, FxBuildHasher>,
    /// It makes a pod.
    pub launches: bool,
}

impl Suit {
    /// The search for a request to a node is shared by all namespaces. One that uses no permission is a kubelet's.
    fn may_be_for_nodes(&self) -> bool {
        let mut uses = self.panel.uses().peekable();
        match uses.peek() {
            None => self.step.variant().is_none_or(|variant| !variant.respawns),
            Some(_) => uses.any(|used| used.permission.access.resource.name == NODES.name),
        }
    }
}

struct Juror<'a> {
    fitter: Fitter<'a>,
    /// The kinds of request that each guard is known to hinder.
    hindered: FxHashMap<Guard, Vec<Target>>,
}

impl Juror<'_> {
    /// Of the hindered requests it gives only the first of each kind in a namespace.
    fn hear(&mut self, suit: &Suit, cast: Cast) -> Results {
        let mut results = suit.panel.hear(&self.fitter, &suit.step, cast, suit.launches);
        results.hindered.retain(|Hindrance { guard, review, .. }| {
            let known = self.hindered.entry(*guard).or_default();
            let is_new = matches!(guard, Guard::Policy(_, Some(_))) && !known.contains(&review.target);
            known.extend(is_new.then(|| review.target.clone()));
            is_new
        });
        results.hindered.iter_mut().for_each(|own| self.fitter.trial.chain.generalize(own));
        results
    }
}

pub struct Jury<'a>(Vec<Juror<'a>>);

impl<'a> Jury<'a> {
    pub fn new(rbac: Rbac<'a>, admission: &'a Admission) -> Self {
        // Each has to learn the policies' verdicts for itself, which pays only over many namespaces.
        let fitters = match rbac.cluster.namespaces.len() {
            ..8 => 1,
            8..4096 => 2,
            _ => 4,
        };
        let fitter = || Fitter::new(Trial::new(Chain::deciding(rbac, admission)));
        Self((0..fitters).map(|_| Juror { fitter: fitter(), hindered: FxHashMap::default() }).collect())
    }

    /// The results of each suit's examples, in order.
    pub fn hear(&mut self, suits: &[Suit]) -> impl Iterator<Item = Results> + use<> {
        let mut shares: Vec<Vec<_>> = self.0.iter().map(|_| Vec::new()).collect();
        let examples = suits.iter().flat_map(|suit| suit.casts.iter().map(move |&cast| (suit, cast)));
        for (place, (suit, cast)) in examples.enumerate() {
            let namespace = cast.namespace.filter(|_| !suit.may_be_for_nodes());
            shares[namespace.map_or(0, Id::index) % self.0.len()].push((place, suit, cast));
        }
        let hear = |(juror, share): (&mut Juror<'a>, Vec<(usize, &Suit, Cast)>)| {
            with_room(|| Vec::from_iter(share.into_iter().map(|(place, suit, cast)| (place, juror.hear(suit, cast)))))
        };
        let mut heard: Vec<_> = self.0.par_iter_mut().zip(shares).flat_map_iter(hear).collect();
        heard.sort_by_key(|&(place, _)| place);
        heard.into_iter().map(|(_, results)| results)
    }
}
