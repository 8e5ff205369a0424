//! Judges many steps at once, on several threads.
//!
//! What a fitter has found for one step guides its search for the next, so each namespace keeps to one fitter. Their
//! number follows from the cluster and not from the machine, so that every machine gives the same result.

use indexmap::IndexSet;
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;

use super::Step;
use super::cast::Cast;
use super::fitting::Fitter;
use super::panel::{Panel, Results};
use super::trial::Trial;
use crate::admission::{Admission, Chain, with_room};
use crate::cluster::Id;
use crate::rbac::Rbac;
use crate::rbac::resource::NODES;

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

pub struct Jury<'a>(Vec<Fitter<'a>>);

impl<'a> Jury<'a> {
    pub fn new(rbac: Rbac<'a>, admission: &'a Admission) -> Self {
        // Each has to learn the policies' verdicts for itself, which pays only over many namespaces.
        let fitters = match rbac.cluster.namespaces.len() {
            ..8 => 1,
            8..4096 => 2,
            _ => 4,
        };
        Self((0..fitters).map(|_| Fitter::new(Trial::new(Chain::deciding(rbac, admission)))).collect())
    }

    /// The results of each suit's examples, in order.
    pub fn hear(&mut self, suits: &[Suit]) -> impl Iterator<Item = Results> + use<> {
        let mut shares: Vec<Vec<_>> = self.0.iter().map(|_| Vec::new()).collect();
        let examples = suits.iter().flat_map(|suit| suit.casts.iter().map(move |&cast| (suit, cast)));
        for (place, (suit, cast)) in examples.enumerate() {
            let namespace = cast.namespace.filter(|_| !suit.may_be_for_nodes());
            shares[namespace.map_or(0, Id::index) % self.0.len()].push((place, suit, cast));
        }
        let hear = |(fitter, share): (&mut Fitter<'a>, Vec<(usize, &Suit, Cast)>)| {
            let hear =
                |(place, suit, cast): (_, &Suit, _)| (place, suit.panel.hear(fitter, &suit.step, cast, suit.launches));
            with_room(|| Vec::from_iter(share.into_iter().map(hear)))
        };
        let mut heard: Vec<_> = self.0.par_iter_mut().zip(shares).flat_map_iter(hear).collect();
        heard.sort_by_key(|&(place, _)| place);
        heard.into_iter().map(|(_, results)| results)
    }
}
