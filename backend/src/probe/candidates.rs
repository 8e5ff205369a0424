//! The dresses that are worth trying next, given what hindered the last.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexSet;

use super::dry_run::Gist;
use super::namespace_templates::{MAX_DISGUISES, Stock};
use super::outcome::Tried;
use crate::admission::policy::Disguise;
use crate::admission::{Chain, PolicyId};
use crate::attack::escapes::{Route, through_path};
use crate::attack::request_options::{Aim, Dress};
use crate::attack::step_context::Scene;
use crate::authz::resource::PODS;
use crate::model::WorkloadId;

/// How many of the first disguises are also tried in pairs.
const MAX_PAIRED: usize = 6;

const OWNERS: [&str; 5] = ["DaemonSet", "ReplicaSet", "StatefulSet", "Job", "Node"];

pub struct Wardrobe<'a> {
    chain: &'a Chain<'a>,
    stock: Arc<Stock>,
    dress: &'a Dress,
    gist: Gist,
    /// Those with a rule that fails, as against a verdict's being unknown.
    refusing: BTreeSet<PolicyId>,
    disguises: Vec<Disguise>,
}

impl<'a> Wardrobe<'a> {
    pub fn new(scene: &Scene<'_>, chain: &'a Chain<'a>, stock: Arc<Stock>, tried: &'a Tried) -> Self {
        let (dress, gist, judgement) = (&tried.opening.dress, tried.gist, &tried.judgement);
        let refusing: BTreeSet<PolicyId> = judgement.failures().filter_map(|(guard, _)| guard.policy()).collect();
        let mentioned =
            |word: &str| refusing.iter().any(|&policy| chain.admission.mentions(policy, &word.to_lowercase()));
        let mut disguises = IndexSet::new();
        for (policy, review) in judgement.hindered.iter().filter_map(|own| Some((own.guard.policy()?, &own.review))) {
            let own = chain.disguises(policy, review).into_iter();
            disguises
                .extend(own.filter(|disguise| !matches!(disguise, Disguise::NamespaceLabels(_))).take(MAX_DISGUISES));
        }
        if gist.launches && mentioned("serviceaccount") {
            disguises.extend(stock.accounts.iter().map(|(_, account)| account.clone()));
        }
        if gist.launches && mentioned("ownerreferences") {
            disguises.extend(OWNERS.into_iter().filter(|kind| mentioned(kind)).map(Disguise::Owner));
        }
        if gist.rewrites && !refusing.is_empty() {
            let there = scene.cast.namespace.into_iter().flat_map(|id| &scene.cluster.namespaces[id].workloads);
            let names = there.map(|&workload| Disguise::Name(scene.cluster.workloads[workload].name.clone()));
            disguises.extend(names.take(MAX_DISGUISES));
        }
        if let Some(resource) = gist.to_a_pod.filter(|_| !gist.launches && !refusing.is_empty()) {
            disguises.extend(images(scene, &stock.models, resource == PODS));
        }
        disguises.retain(|disguise| !dress.disguises.contains(disguise));
        Self { chain, stock, dress, gist, refusing, disguises: disguises.into_iter().collect() }
    }

    fn modelled_on(&self, models: &[WorkloadId]) -> impl Iterator<Item = Dress> {
        models.iter().map(|&model| Dress { model: Some(model), ..self.dress.clone() })
    }

    /// Changes to a harmless pod. An engine with one verdict for all its rules shows no progress until all are met, so
    /// some are made together.
    pub fn fittings(&self) -> Vec<Dress> {
        let dress = self.dress;
        let models = self.modelled_on(&self.stock.models);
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
        let exempt =
            self.modelled_on(&self.stock.privileged).filter(|_| self.gist.launches && !self.refusing.is_empty());
        self.disguises.iter().map(|disguise| self.dress.with([disguise.clone()])).chain(exempt).collect()
    }

    /// The attack's other forms, of which its variant has that many, and disguises that may help only together.
    pub fn others(&self, forms: usize) -> Vec<Dress> {
        let places: &[bool] = if self.gist.launches { &[false, true] } else { &[false] };
        let forms = |dress: Dress| {
            let forms = places.iter().flat_map(move |&in_init| (0..forms).map(move |form| (form, in_init)));
            forms.map(move |(form, in_init)| Dress { form, in_init, ..dress.clone() })
        };
        let combined = self.pairs().into_iter().chain(self.everything().into_iter().flat_map(forms));
        forms(self.dress.clone()).skip(1).chain(self.host_paths()).chain(combined).collect()
    }

    /// An exemption may ask for two things at once.
    fn pairs(&self) -> Vec<Dress> {
        let first = &self.disguises[..self.disguises.len().min(MAX_PAIRED)];
        let pairs = first
            .iter()
            .enumerate()
            .flat_map(|(index, one)| first[..index].iter().map(move |other| [other.clone(), one.clone()]));
        pairs.map(|pair| self.dress.with(pair)).collect()
    }

    /// All the labels and annotations at once, with and without a name. Of two values for a key, the first is worn.
    fn everything(&self) -> Vec<Dress> {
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
    fn host_paths(&self) -> Vec<Dress> {
        let gives = |path: &str, writable| {
            through_path(path, writable)
                .iter()
                .any(|escape| matches!(escape.route, Route::RuntimeSocket | Route::WritePath | Route::ReadPath))
        };
        let spelling = self.refusing.iter().filter(|_| self.gist.launches && self.gist.mounts_a_node);
        let paths: BTreeSet<&str> = spelling.flat_map(|&policy| self.chain.paths(policy)).collect();
        let forms =
            paths.into_iter().flat_map(|path| [(path, 0), (path, 1)]).filter(|&(path, form)| gives(path, form == 0));
        forms
            .take(MAX_DISGUISES)
            .map(|(path, form)| Dress { host_path: Some(path.to_owned()), form, ..self.dress.clone() })
            .collect()
    }
}

/// Images like those that run there, for a step that adds a container or `swaps` an image.
fn images(scene: &Scene<'_>, models: &[WorkloadId], swaps: bool) -> Vec<Disguise> {
    let own = scene.cast.workload.into_iter().chain(models.iter().copied());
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
