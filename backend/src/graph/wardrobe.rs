//! The dresses that are worth trying next, given what hindered the last.

use std::collections::BTreeSet;

use indexmap::IndexSet;

use super::dress::{Aim, Dress};
use super::escapes::{Route, through_path};
use super::scene::Scene;
use super::trial::{Attempt, launches};
use crate::admission::policy::Disguise;
use crate::admission::{Chain, Level, PatchType, PolicyId, violations};
use crate::cluster::{Kind, Version, WorkloadId};
use crate::rbac::resource::PODS;

/// How many of a namespace's workloads are tried as models, how many disguises against one guard, and how many of the
/// first disguises are also tried in pairs.
const MAX_MODELS: usize = 6;
const MAX_DISGUISES: usize = 24;
const MAX_PAIRED: usize = 6;

const OWNERS: [&str; 5] = ["DaemonSet", "ReplicaSet", "StatefulSet", "Job", "Node"];

pub struct Wardrobe<'a> {
    scene: &'a Scene<'a>,
    dress: &'a Dress,
    /// Whether a rule refuses a pod, as against a verdict's being unknown.
    refuses_a_pod: bool,
    disguises: Vec<Disguise>,
    paths: BTreeSet<String>,
}

impl<'a> Wardrobe<'a> {
    pub fn new(scene: &'a Scene<'a>, chain: &Chain<'_>, dress: &'a Dress, attempt: &Attempt) -> Self {
        let (requests, is_launch) = (&attempt.script.requests, launches(&attempt.script));
        let refusing: BTreeSet<PolicyId> =
            attempt.judgement.failures().filter_map(|(guard, _)| guard.policy()).collect();
        let mentioned =
            |word: &str| refusing.iter().any(|&policy| chain.admission.mentions(policy, &word.to_lowercase()));
        let mut disguises = IndexSet::new();
        for (policy, review) in
            attempt.judgement.hindered.iter().filter_map(|(guard, review)| Some((guard.policy()?, review)))
        {
            let own = chain.disguises(policy, review).into_iter();
            disguises
                .extend(own.filter(|disguise| !matches!(disguise, Disguise::NamespaceLabels(_))).take(MAX_DISGUISES));
        }
        if is_launch && mentioned("serviceaccount") {
            disguises.extend(accounts(scene, chain));
        }
        if is_launch && mentioned("ownerreferences") {
            disguises.extend(OWNERS.into_iter().filter(|kind| mentioned(kind)).map(Disguise::Owner));
        }
        if !refusing.is_empty() && requests.iter().any(|request| request.patch_type == PatchType::Json) {
            let names = workloads(scene).map(|workload| Disguise::Name(scene.cluster.workloads[workload].name.clone()));
            disguises.extend(names.take(MAX_DISGUISES));
        }
        if let Some(request) = requests
            .iter()
            .find(|request| request.resource.name == PODS.name)
            .filter(|_| !is_launch && !refusing.is_empty())
        {
            disguises.extend(images(scene, request.resource == PODS));
        }
        disguises.retain(|disguise| !dress.disguises.contains(disguise));
        let mounts = is_launch
            && requests.iter().flat_map(|request| &request.body).any(|body| body.to_string().contains("hostPath"));
        let paths =
            refusing.iter().filter(|_| mounts).flat_map(|&policy| chain.paths(policy)).map(str::to_owned).collect();
        Self {
            scene,
            dress,
            refuses_a_pod: is_launch && !refusing.is_empty(),
            disguises: disguises.into_iter().collect(),
            paths,
        }
    }

    /// Changes to a harmless pod. An engine with one verdict for all its rules shows no progress until all are met, so
    /// some are made together.
    pub fn fittings(&self) -> Vec<Dress> {
        let dress = self.dress;
        let models = models(self.scene, |_| true).map(|model| Dress { model: Some(model), ..dress.clone() });
        let pods: Vec<Dress> =
            [dress.clone()].into_iter().chain(models).chain([Dress { fitted: true, ..dress.clone() }]).collect();
        let aims = [
            (dress.aim, dress.intolerant),
            (dress.aim, true),
            (Aim::Affinity, false),
            (Aim::Selector, false),
            (Aim::Affinity, true),
        ];
        let placed = aims
            .into_iter()
            .flat_map(|(aim, intolerant)| pods.iter().map(move |pod| Dress { aim, intolerant, ..pod.clone() }));
        placed.filter(|other| other != dress).chain(self.disguises()).collect()
    }

    /// One more disguise each.
    pub fn disguises(&self) -> Vec<Dress> {
        // A pod that runs there with such privileges has found a way past the policy.
        let privileged = |model: WorkloadId| {
            self.refuses_a_pod
                && !violations(&self.scene.cluster.workloads[model].spec, Level::Baseline, Version(u32::MAX)).is_empty()
        };
        let exempt = models(self.scene, privileged).map(|model| Dress { model: Some(model), ..self.dress.clone() });
        self.disguises.iter().map(|disguise| self.dress.with([disguise.clone()])).chain(exempt).collect()
    }

    /// An exemption may ask for two things at once.
    pub fn pairs(&self) -> Vec<Dress> {
        let first = &self.disguises[..self.disguises.len().min(MAX_PAIRED)];
        let pairs = first
            .iter()
            .enumerate()
            .flat_map(|(index, one)| first[..index].iter().map(move |other| [other.clone(), one.clone()]));
        pairs.map(|pair| self.dress.with(pair)).collect()
    }

    /// All the labels and annotations at once, with and without a name. Of two values for a key, the first is worn.
    pub fn everything(&self) -> Vec<Dress> {
        let marks =
            self.disguises.iter().filter(|disguise| matches!(disguise, Disguise::Labels(_) | Disguise::Annotations(_)));
        let (mut keys, mut worn) = (BTreeSet::new(), Vec::new());
        for mark in marks {
            if let Disguise::Labels(pairs) | Disguise::Annotations(pairs) = mark {
                worn.extend(
                    keys.insert((matches!(mark, Disguise::Labels(_)), pairs.keys().collect::<Vec<_>>()))
                        .then(|| mark.clone()),
                );
            }
        }
        let marked = (!worn.is_empty()).then(|| self.dress.with(worn));
        let name = self.disguises.iter().find(|disguise| matches!(disguise, Disguise::Name(_)));
        let named = name.map(|name| marked.as_ref().unwrap_or(self.dress).with([name.clone()]));
        marked.into_iter().chain(named).collect()
    }

    /// The paths that the policy spells out and that give the node away. The attack's second form only reads.
    pub fn host_paths(&self) -> Vec<Dress> {
        let gives = |path: &str, writable| {
            through_path(path, writable)
                .iter()
                .any(|escape| matches!(escape.route, Route::RuntimeSocket | Route::WritePath | Route::ReadPath))
        };
        let forms =
            self.paths.iter().flat_map(|path| [(path, 0), (path, 1)]).filter(|&(path, form)| gives(path, form == 0));
        forms
            .take(MAX_DISGUISES)
            .map(|(path, form)| Dress { host_path: Some(path.clone()), form, ..self.dress.clone() })
            .collect()
    }
}

fn workloads<'a>(scene: &'a Scene<'_>) -> impl Iterator<Item = WorkloadId> + 'a {
    scene.cast.namespace.into_iter().flat_map(|namespace| &scene.cluster.namespaces[namespace].workloads).copied()
}

/// Workloads that the step's namespace has admitted.
fn models<'a>(scene: &'a Scene<'_>, wanted: impl Fn(WorkloadId) -> bool + 'a) -> impl Iterator<Item = WorkloadId> + 'a {
    let cluster = scene.cluster;
    let is_static = |id: WorkloadId| {
        cluster.workloads[id].is(Kind::Pod)
            && cluster.workloads[id].pods.iter().any(|&pod| cluster.pods[pod].is_mirror())
    };
    workloads(scene).filter(move |&id| !is_static(id) && wanted(id)).take(MAX_MODELS)
}

/// The namespace's accounts that a policy names, and two others.
fn accounts(scene: &Scene<'_>, chain: &Chain<'_>) -> Vec<Disguise> {
    let cluster = scene.cluster;
    let there = scene.cast.namespace.into_iter().flat_map(|namespace| &cluster.namespaces[namespace].accounts);
    let existing = there.map(|&id| &cluster.identities[id]).filter(|account| account.exists);
    let names = existing.map(|account| account.principal.short_name()).filter(|name| *name != "default");
    let (named, others): (Vec<&str>, Vec<&str>) = names.partition(|name| chain.admission.names(name));
    named
        .into_iter()
        .take(MAX_DISGUISES)
        .chain(others.into_iter().take(2))
        .map(|name| Disguise::Account(name.to_owned()))
        .collect()
}

/// Images like those that run there, for a step that adds a container or `swaps` an image.
fn images(scene: &Scene<'_>, swaps: bool) -> Vec<Disguise> {
    let own = scene.cast.workload.into_iter().chain(models(scene, |_| true));
    let running = own.filter_map(|workload| scene.cluster.workloads[workload].spec.containers.first());
    let images = running.take(2).flat_map(|container| {
        let untagged = container.image.split('@').next().unwrap_or_default();
        let repository =
            untagged.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(untagged, |(name, _)| name);
        match swaps {
            true => vec![format!("{repository}:kubereach"), format!("{repository}@sha256:{:064}", 0)],
            false => vec![container.image.clone()],
        }
    });
    images.map(Disguise::Image).collect()
}
