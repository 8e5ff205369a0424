//! Judges many steps at once, on several threads.
//!
//! What a fitter has found for one step guides its search for the next, so each namespace keeps to one fitter. Their
//! number follows from the cluster and not from the machine, so that every machine gives the same result.

use indexmap::IndexSet;
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::bypass_search::BypassSearch;
use super::caller_matrix::{CallerMatrix, Results};
use super::dry_run::DryRun;
use crate::admission::request::admission_request::Target;
use crate::admission::{Chain, Denial, Guard, PolicySet, with_large_stack};
use crate::attack::Step;
use crate::attack::step_targets::StepTargets;
use crate::authz::Rbac;
use crate::authz::resource::NODES;
use crate::model::Id;

/// A step, its callers and its examples.
pub struct Job {
    pub step: Step,
    pub panel: CallerMatrix,
    pub target_list: IndexSet<StepTargets, FxBuildHasher>,
    /// It makes a pod.
    pub launches: bool,
}

impl Job {
    /// The search for a request to a node is shared by all namespaces. One that uses no permission is a kubelet's.
    fn may_be_for_nodes(&self) -> bool {
        let mut uses = self.panel.uses().peekable();
        match uses.peek() {
            None => self.step.variant().is_none_or(|variant| !variant.respawns),
            Some(_) => uses.any(|used| used.permission.access.resource.name == NODES.name),
        }
    }
}

struct Worker<'a> {
    fitter: BypassSearch<'a>,
    /// The kinds of request that each guard is known to hinder.
    denials: FxHashMap<Guard, Vec<Target>>,
}

impl Worker<'_> {
    /// Of the hindered requests it gives only the first of each kind in a namespace.
    fn hear(&mut self, suit: &Job, targets: StepTargets) -> Results {
        let mut results = suit.panel.hear(&self.fitter, &suit.step, targets, suit.launches);
        results.denials.retain(|Denial { guard, review, .. }| {
            let known = self.denials.entry(*guard).or_default();
            let is_new = matches!(guard, Guard::Policy(_, Some(_))) && !known.contains(&review.target);
            known.extend(is_new.then(|| review.target.clone()));
            is_new
        });
        results.denials.iter_mut().for_each(|own| self.fitter.trial.chain.generalize(own));
        results
    }
}

pub struct Workers<'a>(Vec<Worker<'a>>);

impl<'a> Workers<'a> {
    pub fn new(rbac: Rbac<'a>, admission: &'a PolicySet) -> Self {
        // Each has to learn the policies' verdicts for itself, which pays only over many namespaces.
        let fitters = match rbac.cluster.namespaces.len() {
            ..8 => 1,
            8..4096 => 2,
            _ => 4,
        };
        let fitter = || BypassSearch::new(DryRun::new(Chain::deciding(rbac, admission)));
        Self((0..fitters).map(|_| Worker { fitter: fitter(), denials: FxHashMap::default() }).collect())
    }

    /// The results of each suit's examples, in order.
    pub fn hear(&mut self, suits: &[Job]) -> impl Iterator<Item = Results> + use<> {
        let mut shares: Vec<Vec<_>> = self.0.iter().map(|_| Vec::new()).collect();
        let examples = suits.iter().flat_map(|suit| suit.target_list.iter().map(move |&targets| (suit, targets)));
        for (place, (suit, targets)) in examples.enumerate() {
            let namespace = targets.namespace.filter(|_| !suit.may_be_for_nodes());
            shares[namespace.map_or(0, Id::index) % self.0.len()].push((place, suit, targets));
        }
        let hear = |(juror, share): (&mut Worker<'a>, Vec<(usize, &Job, StepTargets)>)| {
            with_large_stack(|| {
                Vec::from_iter(share.into_iter().map(|(place, suit, targets)| (place, juror.hear(suit, targets))))
            })
        };
        let mut heard: Vec<_> = self.0.par_iter_mut().zip(shares).flat_map_iter(hear).collect();
        heard.sort_by_key(|&(place, _)| place);
        heard.into_iter().map(|(_, results)| results)
    }
}
