//! Puts each step to the admission chain. A guard that refuses it becomes one more need.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::builder::Builder;
use super::callers::Watchers;
use super::cases::Case;
use super::dress::Dress;
use super::fact::{Fact, FactId, NodeSetId};
use super::opening::Opening;
use super::scene::{Cast, Scene, Use};
use super::technique::Variant;
use super::techniques::is_plain;
use super::trial::Gist;
use super::{Step, UNKNOWN_VERDICT};
use crate::admission::review::{Operation, Review, Target};
use crate::admission::{Guard, Hindrance};
use crate::cluster::{Id, IdentityId, Kind, NodeId};
use crate::rbac::Access;

/// A step with several callers is judged for at most this many combinations of their classes.
const MAX_COMBINATIONS: usize = 256;

/// The policies that look at a variant's requests, and whether those make a pod.
type Watch = (Watchers, bool);

/// A step's needs, with the caller where that matters, and what stands in its way then.
type Ways = Vec<(Vec<FactId>, Opening)>;

#[derive(Default)]
pub struct Docket {
    watches: FxHashMap<(&'static Variant, Vec<Access>), Watch>,
    /// Steps that policies look at wait until it is known which roles can be handed to whom.
    pending: IndexMap<(Step, Vec<Fact>), Watch, FxBuildHasher>,
    settled: usize,
    held_sets: IndexSet<Vec<NodeId>, FxBuildHasher>,
    /// By whether they run Windows, and whether they are for a launch.
    pub node_classes: [[OnceCell<Vec<Rc<[Fact]>>>; 2]; 2],
    /// For each guard, one request of each kind that it hinders.
    pub hindered: BTreeMap<Guard, Vec<Review>>,
}

impl Builder<'_> {
    pub(super) fn judge(&mut self, variant: &'static Variant, mut step: Step, facts: impl Iterator<Item = Fact>) {
        let mut facts = facts.peekable();
        let Some(&first) = facts.peek() else { return };
        if let Some(watch) = self.watch(variant, &step, first).filter(|(watchers, _)| !watchers.is_empty()) {
            let facts: Vec<Fact> = facts.collect();
            facts.iter().for_each(|&fact| _ = self.fact(fact));
            self.docket.pending.insert((step, facts), watch);
            return;
        }
        if let Some(namespace) = step.cast.or(first.cast(self.cluster)).namespace {
            let (uses, chain) = (self.uses(&step.needs, &[]), &self.fitter.trial.chain);
            if variant.respawns
                || uses.iter().any(|used| chain.has_built_in_guard(used.permission.access.resource, namespace))
            {
                let dress = Dress::default();
                let scene = self.scene(&step, self.example(&step, first), &uses, &dress);
                let refusals = self.fitter.trial.built_in_refusals(&scene, variant);
                step.needs.extend(refusals.into_iter().map(|guard| self.fact(Fact::GuardOff(guard))));
            }
        }
        self.add(step, facts);
    }

    fn watch(&mut self, variant: &'static Variant, step: &Step, fact: Fact) -> Option<Watch> {
        if !self.has_policies || is_plain(variant.technique) {
            return None;
        }
        let uses = self.uses(&step.needs, &vec![self.cluster.identities.ids().next(); step.needs.len()]);
        let key = (variant, uses.iter().map(|used| used.permission.access).collect());
        if let Some(known) = self.docket.watches.get(&key).filter(|_| !uses.is_empty() || variant.respawns) {
            return Some(known.clone());
        }
        let (dress, chain) = (Dress::default(), &self.fitter.trial.chain);
        let narrow =
            self.cases(step, fact, &[], true).first().map_or_else(|| self.example(step, fact), |case| case.cast);
        let script = (variant.script)(&self.scene(step, narrow, &uses, &dress));
        let targets: Vec<Target> = match &script {
            _ if variant.respawns => vec![Target::of(Operation::Create, Kind::Pod)],
            Some(script) => script.requests.iter().flat_map(|request| chain.submitter.targets(request)).collect(),
            // The example will not do, so each case is judged with all policies in mind.
            None => return Some((chain.admission.policies.ids().collect(), false)),
        };
        let watch =
            (chain.admission.watchers_of_any(&targets).into(), script.is_some_and(|own| Gist::of(&own).launches));
        self.docket.watches.insert(key, Watch::clone(&watch));
        Some(watch)
    }

    pub(super) fn scene<'s>(&'s self, step: &'s Step, cast: Cast, uses: &'s [Use], dress: &'s Dress) -> Scene<'s> {
        let own =
            step.needs.first().and_then(|&need| if let Fact::Identity(id) = self.at(need) { Some(id) } else { None });
        let actor = uses.first().and_then(|used| used.actor).or(own).or(self.cluster.identities.ids().next());
        Scene { rbac: self.rbac, cluster: self.cluster, cast, actor, uses, dress, way: step.way.as_deref() }
    }

    /// Judges the steps that have waited.
    pub(super) fn settle(&mut self) {
        while let Some(((step, facts), watch)) = self.docket.pending.get_index(self.docket.settled) {
            let (step, facts, watch) = (step.clone(), facts.clone(), watch.clone());
            self.docket.settled += 1;
            let cases: Vec<Case> = facts.iter().flat_map(|&fact| self.cases(&step, fact, &watch.0, watch.1)).collect();
            let (mut by_cast, mut alike) = (FxHashMap::<Cast, Rc<Ways>>::default(), IndexMap::<_, Vec<Case>>::new());
            for case in cases {
                let ways = by_cast.entry(case.cast).or_insert_with(|| self.ways(&step, case.cast, &watch).into());
                alike.entry(ways.clone()).or_default().push(case);
            }
            match alike.first().filter(|_| alike.len() == 1) {
                Some((ways, _)) => self.add_ways(&step, ways, &facts, |_| {}),
                None if alike.is_empty() => self.add(step, facts),
                None => alike.iter().for_each(|(ways, cases)| self.add_cases(&step, ways, cases)),
            }
        }
    }

    fn add_cases(&mut self, step: &Step, ways: &Ways, cases: &[Case]) {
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

    /// An unknown verdict makes a step `possible`, and taking that guard away makes it certain again.
    fn add_ways(&mut self, step: &Step, ways: &Ways, facts: &[Fact], change: impl Fn(&mut Vec<FactId>)) {
        for (needs, Opening { denied, unknown, doubt, dress }) in ways {
            let (dress, doubt) = ((*dress != Dress::default()).then(|| Arc::new(dress.clone())), step.doubt.or(*doubt));
            let mut judged = Step { needs: needs.clone(), dress, doubt, ..step.clone() };
            change(&mut judged.needs);
            judged.needs.extend(denied.iter().map(|&guard| self.fact(Fact::GuardOff(guard))));
            if !unknown.is_empty() {
                self.add(Step { doubt: doubt.or(Some(UNKNOWN_VERDICT)), ..judged.clone() }, facts.iter().copied());
                judged.needs.extend(unknown.iter().map(|&guard| self.fact(Fact::GuardOff(guard))));
            }
            if unknown.is_empty() || doubt.is_none() {
                self.add(judged, facts.iter().copied());
            }
        }
    }

    /// Whoever has the permissions fares as the worst of their holders does. Each class that fares better has its own way.
    fn ways(&mut self, step: &Step, cast: Cast, (watchers, launches): &Watch) -> Ways {
        let classes: Vec<_> = step.needs.iter().map(|&need| self.holder_classes(need, watchers)).collect();
        let mut combinations = vec![Vec::new()];
        for own in &classes {
            let choices: Vec<_> = if own.is_empty() { vec![None] } else { own.iter().copied().map(Some).collect() };
            let longer =
                combinations.iter().flat_map(|start| choices.iter().map(move |&class| [&start[..], &[class]].concat()));
            combinations = longer.take(MAX_COMBINATIONS).collect();
        }
        let actors = |builder: &Self, classes: &[Option<_>]| -> Vec<_> {
            classes.iter().map(|&class| builder.spokesman(class?)).collect()
        };
        let results: Vec<Vec<Opening>> =
            combinations.iter().map(|classes| self.openings(step, cast, &actors(self, classes), *launches)).collect();
        let least = |openings: &[Opening]| openings.iter().map(Opening::burden).min();
        let worst = results.iter().rev().max_by_key(|openings| least(openings)).cloned().unwrap_or_default();
        let mut ways: Ways = worst.iter().map(|opening| (step.needs.clone(), opening.clone())).collect();
        for (combination, openings) in combinations.iter().zip(results).filter(|(_, openings)| *openings != worst) {
            let mut needs = step.needs.clone();
            for (index, class) in combination.iter().enumerate().filter(|&(index, _)| classes[index].len() > 1) {
                class.iter().for_each(|&class| needs[index] = self.held_as(needs[index], class));
            }
            ways.extend(openings.into_iter().map(|opening| (needs.clone(), opening)));
        }

        // An identity that a policy lets by may be given the permission.
        let hindered = worst
            .iter()
            .all(|opening| opening.denied.iter().chain(&opening.unknown).any(|guard| guard.policy().is_some()));
        for (index, &need) in step.needs.iter().enumerate().filter(|_| hindered) {
            let (permissions, everyone) = (self.permissions_of(need), self.all_classes(watchers));
            let gifts =
                if permissions.is_empty() || everyone.len() < 2 { Vec::new() } else { self.gifts(&permissions) };
            for &class in everyone.iter().filter(|_| !gifts.is_empty()) {
                let mut actors = actors(self, &combinations[0]);
                actors[index] = self.spokesman(class);
                let confined = |id: IdentityId| {
                    self.cluster.identities[id].principal.is_kubelet()
                        && permissions.iter().any(|p| self.rbac.nodes.confines(p.access))
                };
                let openings = if actors[index].is_some_and(confined) {
                    Vec::new()
                } else {
                    self.openings(step, cast, &actors, *launches)
                };
                for opening in openings.into_iter().filter(|opening| Some(opening.burden()) < least(&worst)) {
                    let mut needs = step.needs.clone();
                    needs[index] = self.given_to(need, class, &gifts);
                    ways.push((needs, opening));
                }
            }
        }
        ways
    }

    fn openings(&mut self, step: &Step, cast: Cast, actors: &[Option<IdentityId>], launches: bool) -> Vec<Opening> {
        let Some(variant) = step.variant() else { return Vec::new() };
        let (uses, dress) = (self.uses(&step.needs, actors), Dress::default());
        let (openings, hindered) = self.fitter.openings(&self.scene(step, cast, &uses, &dress), variant, launches);
        for Hindrance { guard, review, .. } in hindered {
            let known = self.docket.hindered.entry(guard).or_default();
            if known.iter().all(|other| other.target != review.target) {
                known.push(Review::clone(&review));
            }
        }
        openings
    }
}
