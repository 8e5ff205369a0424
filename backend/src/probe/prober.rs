//! Runs the techniques phase by phase, and probes the steps that policies watch.

use rustc_hash::FxHashSet;

use super::admitted::Admitter;
use super::caller_classes::CallerClasses;
use super::caller_matrix::CallerMatrix;
use super::impersonation::Impersonations;
use super::job::Job;
use super::screen::BuiltInScreen;
use super::target_classes::TargetClassifier;
use super::workers::Workers;
use crate::admission::cache::reads::Digest;
use crate::admission::{Chain, PolicySet, with_large_stack};
use crate::attack::offers::{DeferredStep, Offers};
use crate::attack::technique::Phase;
use crate::attack::{implied, instruction_ways, joint_permissions, node_claims, pod_creation, techniques};
use crate::authz::Rbac;
use crate::graph::Graph;
use crate::operators::Operators;

/// How many steps the workers get at a time. It bounds the memory that their results take.
const BATCH: usize = 2048;

pub fn build_graph(rbac: Rbac<'_>, policies: &PolicySet, operators: &Operators) -> Graph {
    with_large_stack(|| {
        let screen = BuiltInScreen::new(Chain::deciding(rbac, policies));
        let mut offers = Offers::new(rbac, policies, operators, node_claims::tracked_accounts(rbac, policies), &screen);
        implied::steps(&mut offers);
        node_claims::steps(&mut offers);
        pod_creation::steps(&mut offers);
        instruction_ways::steps(&mut offers);
        offer_and_probe(&mut offers);
        joint_permissions::steps(&mut offers);
        Graph::new(offers.finish())
    })
}

/// The prober's caches can take as much memory as the graph, and are dropped before that is laid out.
fn offer_and_probe(offers: &mut Offers<'_>) {
    let mut prober = Prober::new(offers);
    for phase in [Phase::Foothold, Phase::Placement, Phase::Escalation, Phase::Combination] {
        techniques::offer(phase, offers);
    }
    prober.flush(offers);
    // A step that takes one guard out of the way may meet another.
    let mut guard_count = 0;
    while guard_count < offers.guards().len() {
        guard_count = offers.guards().len();
        techniques::offer(Phase::Bypass, offers);
        techniques::offer(Phase::Combination, offers);
        prober.flush(offers);
    }
    offers.denied_requests.clear();
}

struct Prober<'a> {
    targets: TargetClassifier<'a>,
    callers: CallerClasses<'a>,
    impersonations: Impersonations,
    workers: Workers<'a>,
    admitter: Admitter,
    /// The digests of the steps that have been probed. The bypass phase offers its steps again each time that it runs.
    probed: FxHashSet<u128>,
}

impl<'a> Prober<'a> {
    fn new(offers: &Offers<'a>) -> Self {
        Self {
            targets: TargetClassifier::new(Chain::deciding(offers.rbac, offers.policies)),
            callers: CallerClasses::new(offers.rbac, offers.policies),
            impersonations: Impersonations::default(),
            workers: Workers::new(offers.rbac, offers.policies, &offers.replicas),
            admitter: Admitter::default(),
            probed: FxHashSet::default(),
        }
    }

    /// Probes the steps that have been deferred since the last call.
    fn flush(&mut self, offers: &mut Offers<'a>) {
        self.callers.forget_bindable_roles();
        let mut deferred = offers.take_deferred();
        deferred.retain(|DeferredStep { step, gives, .. }| self.probed.insert(Digest::of((step, gives)).wide()));
        let mut deferred = deferred.into_iter().peekable();
        while deferred.peek().is_some() {
            let jobs: Vec<Job> = deferred.by_ref().take(BATCH).map(|step| self.job(offers, step)).collect();
            let results = self.workers.run(&jobs);
            for (job, results) in jobs.into_iter().zip(results) {
                self.admitter.add(offers, &mut self.callers, job, results);
            }
        }
    }

    fn job(&mut self, offers: &mut Offers<'a>, DeferredStep { step, gives, watchers }: DeferredStep) -> Job {
        let classes = gives.iter().flat_map(|&fact| self.targets.classes(offers, &step, fact, &watchers)).collect();
        let callers = CallerMatrix::new(offers, &mut self.callers, &mut self.impersonations, &step, &watchers);
        Job::new(step, gives, watchers, classes, callers)
    }
}
