//! Looks for the dresses in which the fewest guards stand in a step's way.

use std::cell::RefCell;
use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::dress::{Aim, Dress};
use super::scene::Scene;
use super::technique::Variant;
use super::trial::{Attempt, Trial, launches};
use crate::admission::policy::Disguise;
use crate::admission::review::Review;
use crate::admission::{Guard, Level, Outcome, violations};
use crate::cluster::{Kind, NamespaceId, Version, WorkloadId};
use crate::rbac::resource::PODS;

/// How many of a namespace's workloads are tried as models, and how many disguises against one guard.
const MAX_MODELS: usize = 6;
const MAX_DISGUISES: usize = 24;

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
}

/// A search by its variant, its namespace, whether the pod is made directly, and how it began.
type Search = (&'static Variant, Option<NamespaceId>, bool, Opening);

pub struct Fitter<'a> {
    pub trial: Trial<'a>,
    /// The dresses that a search ended with. Steps that differ only in their kind of controller try no others.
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
            let direct = plain.attempt.script.requests.iter().any(|request| request.resource == PODS);
            let shared = launches(&plain.attempt.script);
            let search = (variant, scene.cast.namespace, direct, plain.opening.clone());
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
            .map(|harmless| self.climb(scene, variant, harmless, |tried| self.fittings(scene, tried)));
        let base = admitted.map_or_else(Dress::default, |admitted| Dress {
            harmless: false,
            excused: admitted.attempt.judgement.failures().collect(),
            ..admitted.opening.dress
        });

        let Some(undisguised) = self.try_on(scene, variant, base.clone()) else { return Vec::new() };
        let disguised = self.climb(scene, variant, undisguised, |tried| self.disguises(scene, tried));
        let (dress, evaluated) = (disguised.opening.dress.clone(), disguised.fails_a_rule());
        let mut found = vec![disguised];
        let places: &[bool] = if is_launch { &[false, true] } else { &[false] };
        let forms = places.iter().flat_map(|&in_init| (0..variant.forms).map(move |form| (form, in_init))).skip(1);
        for (form, in_init) in forms.filter(|_| evaluated) {
            found.extend(self.try_on(scene, variant, Dress { form, in_init, ..dress.clone() }));
            if found.last().is_some_and(|last| !last.opening.meets_a_policy() && last.opening.doubt.is_none()) {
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
                let clear = !next.opening.meets_a_policy() && next.opening.doubt.is_none();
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

    /// Changes to a harmless pod. An engine with one verdict for all its rules shows no progress until all are met, so
    /// some are made together.
    fn fittings(&self, scene: &Scene<'_>, at: &Tried) -> Vec<Dress> {
        let dress = &at.opening.dress;
        let models = models(scene, |_| true).into_iter().map(|model| Dress { model: Some(model), ..dress.clone() });
        let pods = [dress.clone()].into_iter().chain(models).chain([Dress { fitted: true, ..dress.clone() }]);
        let aims = [
            (dress.aim, dress.intolerant),
            (dress.aim, true),
            (Aim::Affinity, false),
            (Aim::Selector, false),
            (Aim::Affinity, true),
        ];
        let pods: Vec<Dress> = pods.collect();
        let placed = aims
            .into_iter()
            .flat_map(|(aim, intolerant)| pods.iter().map(move |pod| Dress { aim, intolerant, ..pod.clone() }));
        placed.filter(|other| other != dress).chain(self.disguises(scene, at)).collect()
    }

    fn disguises(&self, scene: &Scene<'_>, at: &Tried) -> Vec<Dress> {
        let (cluster, dress, mut seen) = (scene.cluster, &at.opening.dress, FxHashSet::default());
        let hindered =
            at.attempt.judgement.hindered.iter().filter_map(|(guard, review)| Some((guard.policy()?, review)));
        let suggested = hindered.flat_map(|(policy, review)| {
            let own = self.trial.chain.disguises(policy, review).into_iter();
            own.filter(|disguise| !matches!(disguise, Disguise::NamespaceLabels(_))).take(MAX_DISGUISES)
        });
        let is_launch = launches(&at.attempt.script);
        let images = if is_launch || !at.fails_a_rule() { Vec::new() } else { images(scene, &at.attempt) };
        let fresh = suggested
            .chain(images)
            .filter(|disguise| !dress.disguises.contains(disguise) && seen.insert(disguise.clone()));
        let disguised =
            fresh.map(|disguise| Dress { disguises: [&dress.disguises[..], &[disguise]].concat(), ..dress.clone() });
        // A pod that runs there with such privileges has found a way past the policy.
        let privileged = |model: WorkloadId| {
            !violations(&cluster.workloads[model].spec, Level::Baseline, Version(u32::MAX)).is_empty()
        };
        let exempt = if is_launch && at.fails_a_rule() { models(scene, privileged) } else { Vec::new() };
        disguised.chain(exempt.into_iter().map(|model| Dress { model: Some(model), ..dress.clone() })).collect()
    }
}

/// Workloads that the step's namespace has admitted.
fn models(scene: &Scene<'_>, wanted: impl Fn(WorkloadId) -> bool) -> Vec<WorkloadId> {
    let cluster = scene.cluster;
    let there =
        scene.cast.namespace.into_iter().flat_map(|namespace| &cluster.namespaces[namespace].workloads).copied();
    let is_static = |id: WorkloadId| {
        cluster.workloads[id].is(Kind::Pod)
            && cluster.workloads[id].pods.iter().any(|&pod| cluster.pods[pod].is_mirror())
    };
    there.filter(|&id| !is_static(id) && wanted(id)).take(MAX_MODELS).collect()
}

/// Images like those that run there, for a step that adds a container or swaps an image.
fn images(scene: &Scene<'_>, attempt: &Attempt) -> Vec<Disguise> {
    let Some(request) = attempt.script.requests.iter().find(|request| request.resource.name == PODS.name) else {
        return Vec::new();
    };
    let own = scene.cast.workload.into_iter().chain(models(scene, |_| true));
    let running = own.filter_map(|workload| scene.cluster.workloads[workload].spec.containers.first());
    let images = running.take(2).flat_map(|container| {
        let untagged = container.image.split('@').next().unwrap_or_default();
        let repository =
            untagged.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(untagged, |(name, _)| name);
        match request.resource == PODS {
            true => vec![format!("{repository}:kubereach"), format!("{repository}@sha256:{:064}", 0)],
            false => vec![container.image.clone()],
        }
    });
    images.map(Disguise::Image).collect()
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
