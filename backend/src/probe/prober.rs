//! Puts each step to the admission chain. A guard that refuses it becomes one more need.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::caller_classes::Watchers;
use super::caller_matrix::{Results, Ways};
use super::dry_run::RequestShape;
use super::outcome::AdmissionOutcome;
use super::target_classes::{NodeClass, TargetClass};
use super::workers::{Job, Workers};
use crate::admission::request::admission_request::{AdmissionRequest, Operation, Target};
use crate::admission::{Denial, Guard};
use crate::attack::fact::{Fact, FactId, NodeClaim, NodeSetId};
use crate::attack::node_claims::OtherToken;
use crate::attack::offers::Offers;
use crate::attack::request_options::RequestOptions;
use crate::attack::step_context::{StepContext, UsedPermission};
use crate::attack::step_targets::StepTargets;
use crate::attack::technique::Variant;
use crate::attack::{Step, UNKNOWN_VERDICT};
use crate::authz::Access;
use crate::model::{Id, IdentityId, Kind, NodeId};

/// How many steps are judged at a time.
const SITTING: usize = 2048;

/// The policies that look at a variant's requests, and whether those make a pod.
type Watch = (Watchers, bool);

#[derive(Default)]
pub struct Docket {
    watches: FxHashMap<(&'static Variant, Vec<Access>), Watch>,
    /// Steps that policies look at wait until it is known which roles can be handed to whom.
    pending: IndexMap<(Step, Vec<Fact>), Watch, FxBuildHasher>,
    settled: usize,
    held_sets: IndexSet<Vec<NodeId>, FxBuildHasher>,
    /// By whether they run Windows, and whether they are for a launch.
    pub node_classes: [[OnceCell<Vec<NodeClass>>; 2]; 2],
    pub denials: BTreeMap<Guard, Vec<Arc<AdmissionRequest>>>,
}

impl Offers<'_> {
    pub fn judge(&mut self, variant: &'static Variant, mut step: Step, facts: impl Iterator<Item = Fact>) {
        let mut facts = facts.peekable();
        let Some(&first) = facts.peek() else { return };
        if let Some(watch) = self.watch(variant, &step, first).filter(|(watchers, _)| !watchers.is_empty()) {
            let facts: Vec<Fact> = facts.collect();
            facts.iter().for_each(|&fact| _ = self.fact(fact));
            self.docket.pending.insert((step, facts), watch);
            return;
        }
        if let Some(namespace) = step.targets.or(first.targets(self.cluster)).namespace {
            let (uses, chain) = (self.uses(&step.needs, &[]), &self.fitter.trial.chain);
            if variant.respawns
                || uses.iter().any(|used| chain.has_built_in_guard(used.permission.access.resource, namespace))
            {
                let options = RequestOptions::default();
                let context = self.context(&step, self.example(&step, first), &uses, &options);
                let refusals = self.fitter.trial.built_in_refusals(&context, variant);
                step.needs.extend(refusals.into_iter().map(|guard| self.fact(Fact::GuardOff(guard))));
            }
        }
        self.add(step, facts);
    }

    fn watch(&mut self, variant: &'static Variant, step: &Step, fact: Fact) -> Option<Watch> {
        if !self.has_policies || variant.technique.is_passive {
            return None;
        }
        let uses = self.uses(&step.needs, &vec![self.cluster.identities.ids().next(); step.needs.len()]);
        let key = (variant, uses.iter().map(|used| used.permission.access).collect());
        if let Some(known) = self.docket.watches.get(&key).filter(|_| !uses.is_empty() || variant.respawns) {
            return Some(known.clone());
        }
        let (options, chain) = (RequestOptions::default(), &self.fitter.trial.chain);
        let narrow =
            self.cases(step, fact, &[], true).first().map_or_else(|| self.example(step, fact), |case| case.targets);
        let script = (variant.script)(&self.context(step, narrow, &uses, &options));
        let targets: Vec<Target> = match &script {
            _ if variant.respawns => vec![Target::of(Operation::Create, Kind::Pod)],
            Some(script) => script.requests.iter().flat_map(|request| chain.request_builder.targets(request)).collect(),
            // The example will not do, so each case is judged with all policies in mind.
            None => return Some((chain.admission.policies.ids().collect(), false)),
        };
        let watch = (
            chain.admission.watchers_of_any(&targets).into(),
            script.is_some_and(|own| RequestShape::of(&own).launches),
        );
        self.docket.watches.insert(key, Watch::clone(&watch));
        Some(watch)
    }

    pub fn context<'s>(
        &'s self,
        step: &'s Step,
        targets: StepTargets,
        uses: &'s [UsedPermission],
        options: &'s RequestOptions,
    ) -> StepContext<'s> {
        let actor = self.actor(step, uses);
        StepContext {
            rbac: self.rbac,
            cluster: self.cluster,
            targets,
            actor,
            uses,
            options,
            removal: step.removal.as_deref(),
        }
    }

    pub fn actor(&self, step: &Step, uses: &[UsedPermission]) -> Option<IdentityId> {
        let own =
            step.needs.first().and_then(|&need| if let Fact::Identity(id) = self.at(need) { Some(id) } else { None });
        uses.first().and_then(|used| used.actor).or(own).or(self.cluster.identities.ids().next())
    }

    /// Judges the steps that have waited.
    pub fn settle(&mut self, jury: &mut Workers<'_>) {
        self.callers.forget_gifts();
        let (first, end) =
            (std::mem::replace(&mut self.docket.settled, self.docket.pending.len()), self.docket.settled);
        for start in (first..end).step_by(SITTING) {
            let places = start..end.min(start + SITTING);
            let (suits, cases): (Vec<Job>, Vec<_>) = places.clone().map(|place| self.suit(place)).unzip();
            let mut results = jury.hear(&suits);
            for ((suit, cases), place) in suits.into_iter().zip(cases).zip(places) {
                let ways = results.by_ref().take(suit.target_list.len()).map(|own| self.record(&suit, own)).collect();
                let facts = self.docket.pending.keys()[place].1.clone();
                self.add_judged(suit, facts, cases, ways);
            }
        }
    }

    fn suit(&mut self, place: usize) -> (Job, Vec<TargetClass>) {
        let ((step, facts), (watchers, launches)) =
            (&self.docket.pending.keys()[place], self.docket.pending[place].clone());
        let cases: Vec<TargetClass> =
            facts.iter().flat_map(|&fact| self.cases(step, fact, &watchers, launches)).collect();
        let (step, target_list) = (step.clone(), cases.iter().map(|case| case.targets).collect());
        (Job { panel: self.panel(&step, &watchers), step, target_list, launches }, cases)
    }

    fn record(&mut self, suit: &Job, mut results: Results) -> Ways {
        for Denial { guard, review, .. } in results.denials.drain(..) {
            let known = self.docket.denials.entry(guard).or_default();
            if known.iter().all(|other| other.target != review.target) {
                known.push(review);
            }
        }
        self.ways(&suit.step, &suit.panel, results)
    }

    /// `ways` are by the suit's examples. Cases that fare alike stay one step.
    fn add_judged(
        &mut self,
        Job { step, target_list, .. }: Job,
        facts: Vec<Fact>,
        cases: Vec<TargetClass>,
        ways: Vec<Ways>,
    ) {
        let Some(first) = ways.first() else { return self.add(step, facts) };
        if ways.iter().skip(1).all(|other| other == first) {
            return self.add_ways(&step, first, &facts, |_| {});
        }
        let mut alike = IndexMap::<&Ways, Vec<TargetClass>, FxBuildHasher>::default();
        for (case, example) in
            cases.into_iter().filter_map(|case| target_list.get_index_of(&case.targets).map(|own| (case, own)))
        {
            alike.entry(&ways[example]).or_default().push(case);
        }
        alike.iter().for_each(|(ways, cases)| self.add_cases(&step, ways, cases));
    }

    fn add_cases(&mut self, step: &Step, ways: &Ways, cases: &[TargetClass]) {
        let held: Vec<NodeId> = cases.iter().flat_map(|case| case.held.iter().copied()).collect();
        let wide = step.needs.iter().position(|&need| matches!(self.at(need), Fact::KubeletIn(_)));
        let narrow = wide.filter(|_| !held.is_empty()).map(|index| (index, self.kubelet_of(held)));
        let together: Vec<Fact> =
            cases.iter().filter(|case| case.needs.is_none()).flat_map(|case| case.gives.iter().copied()).collect();
        self.add_ways(step, ways, &together, |needs| narrow.into_iter().for_each(|(index, held)| needs[index] = held));
        for (case, more) in cases.iter().filter_map(|case| Some((case, case.needs?))) {
            let more = self.fact(more);
            self.add_ways(step, ways, &case.gives, |needs| needs.push(more));
        }
    }

    fn kubelet_of(&mut self, nodes: Vec<NodeId>) -> FactId {
        let (index, new) = self.docket.held_sets.insert_full(nodes.clone());
        let fact = Fact::KubeletIn(NodeSetId::new(self.victims.sets.len() + index));
        for node in nodes.into_iter().filter(|_| new) {
            self.kubelet(node).into_iter().for_each(|kubelet| self.imply(&[kubelet], [fact]));
        }
        self.fact(fact)
    }

    fn add_ways(&mut self, step: &Step, ways: &Ways, facts: &[Fact], change: impl Fn(&mut Vec<FactId>)) {
        for (needs, opening) in ways {
            let mut removal = Step { needs: needs.clone(), ..step.clone() };
            change(&mut removal.needs);
            match opening.options.token {
                Some(token) => self.add_ways_with_token(&removal, opening, token, facts),
                None => self.add_way(removal, opening, facts),
            }
        }
    }

    /// The step was judged for one account of a class. Each of the others needs a token of its own.
    fn add_ways_with_token(&mut self, step: &Step, opening: &AdmissionOutcome, token: OtherToken, facts: &[Fact]) {
        let Fact::CanAs(permission, class) = self.at(step.needs[0]) else { return };
        let claims: Vec<NodeClaim> = facts.iter().map(|&fact| self.needed_claim(token, step, fact)).collect();
        for (account, own_class) in self.tracked_members(class) {
            let mut by_claim: IndexMap<NodeClaim, Vec<Fact>, FxBuildHasher> = IndexMap::default();
            let own_nodes = self.nodes_with_token(account);
            for (&fact, &claim) in facts.iter().zip(&claims) {
                // Where the account has no pod, only a way to get its tokens for any node gives one. This keeps the
                // graph from having a step for each pair of an account and a node.
                let is_elsewhere = matches!(claim, NodeClaim::Node(node) if !own_nodes.contains(&node));
                by_claim.entry(if is_elsewhere { NodeClaim::Any } else { claim }).or_default().push(fact);
            }
            let mut opening = opening.clone();
            opening.options.token = Some(token.of(account));
            let mut needs = step.needs.clone();
            needs[0] = self.held_as(permission, own_class);
            for (claim, gives) in by_claim {
                for (need, doubt) in self.token_needs(account, claim) {
                    let needs = [&needs[..], &[need]].concat();
                    self.add_way(Step { needs, doubt: step.doubt.or(doubt), ..step.clone() }, &opening, &gives);
                }
            }
        }
    }

    /// An unknown verdict makes a step `possible`, and taking that guard away makes it certain again.
    fn add_way(&mut self, mut step: Step, opening: &AdmissionOutcome, facts: &[Fact]) {
        let AdmissionOutcome { denied, unknown, doubt, options } = opening;
        step.options = (*options != RequestOptions::default()).then(|| Arc::new(options.clone()));
        step.doubt = step.doubt.or(*doubt);
        step.needs.extend(denied.iter().map(|&guard| self.fact(Fact::GuardOff(guard))));
        if !unknown.is_empty() {
            self.add(Step { doubt: step.doubt.or(Some(UNKNOWN_VERDICT)), ..step.clone() }, facts.iter().copied());
            step.needs.extend(unknown.iter().map(|&guard| self.fact(Fact::GuardOff(guard))));
        }
        if unknown.is_empty() || step.doubt.is_none() {
            self.add(step, facts.iter().copied());
        }
    }
}
