//! The dresses that are worth trying next, given what hindered the last.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexSet;

use super::dry_run::RequestShape;
use super::namespace_templates::{MAX_DISGUISES, NamespaceTemplates};
use super::outcome::Tried;
use crate::admission::policy::Exemption;
use crate::admission::{Chain, PolicyId};
use crate::attack::escapes::{Route, through_path};
use crate::attack::request_options::{NodeTargeting, RequestOptions};
use crate::attack::step_context::StepContext;
use crate::authz::resource::PODS;
use crate::model::WorkloadId;

/// How many of the first disguises are also tried in pairs.
const MAX_PAIRED: usize = 6;

const OWNERS: [&str; 5] = ["DaemonSet", "ReplicaSet", "StatefulSet", "Job", "Node"];

pub struct Candidates<'a> {
    chain: &'a Chain<'a>,
    stock: Arc<NamespaceTemplates>,
    options: &'a RequestOptions,
    gist: RequestShape,
    /// Those with a rule that fails, as against a verdict's being unknown.
    refusing: BTreeSet<PolicyId>,
    exemptions: Vec<Exemption>,
}

impl<'a> Candidates<'a> {
    pub fn new(
        context: &StepContext<'_>,
        chain: &'a Chain<'a>,
        stock: Arc<NamespaceTemplates>,
        tried: &'a Tried,
    ) -> Self {
        let (options, gist, judgement) = (&tried.opening.options, tried.gist, &tried.judgement);
        let refusing: BTreeSet<PolicyId> = judgement.failures().filter_map(|(guard, _)| guard.policy()).collect();
        let mentioned =
            |word: &str| refusing.iter().any(|&policy| chain.admission.mentions(policy, &word.to_lowercase()));
        let mut exemptions = IndexSet::new();
        for (policy, review) in judgement.denials.iter().filter_map(|own| Some((own.guard.policy()?, &own.review))) {
            let own = chain.exemptions(policy, review).into_iter();
            exemptions.extend(
                own.filter(|exemption| !matches!(exemption, Exemption::NamespaceLabels(_))).take(MAX_DISGUISES),
            );
        }
        if gist.launches && mentioned("serviceaccount") {
            exemptions.extend(stock.accounts.iter().map(|(_, account)| account.clone()));
        }
        if gist.launches && mentioned("ownerreferences") {
            exemptions.extend(OWNERS.into_iter().filter(|kind| mentioned(kind)).map(Exemption::Owner));
        }
        if gist.rewrites && !refusing.is_empty() {
            let there = context.targets.namespace.into_iter().flat_map(|id| &context.cluster.namespaces[id].workloads);
            let names = there.map(|&workload| Exemption::Name(context.cluster.workloads[workload].name.clone()));
            exemptions.extend(names.take(MAX_DISGUISES));
        }
        if let Some(resource) = gist.to_a_pod.filter(|_| !gist.launches && !refusing.is_empty()) {
            exemptions.extend(images(context, &stock.models, resource == PODS));
        }
        exemptions.retain(|exemption| !options.exemptions.contains(exemption));
        Self { chain, stock, options, gist, refusing, exemptions: exemptions.into_iter().collect() }
    }

    fn modelled_on(&self, models: &[WorkloadId]) -> impl Iterator<Item = RequestOptions> {
        models.iter().map(|&model| RequestOptions { model: Some(model), ..self.options.clone() })
    }

    /// Changes to a harmless pod. An engine with one verdict for all its rules shows no progress until all are met, so
    /// some are made together.
    pub fn fittings(&self) -> Vec<RequestOptions> {
        let options = self.options;
        let models = self.modelled_on(&self.stock.models);
        let pods: Vec<RequestOptions> = [options.clone()]
            .into_iter()
            .chain(models)
            .chain([RequestOptions { with_limits_and_probes: true, ..options.clone() }])
            .collect();
        let aims = [
            (options.aim, options.no_tolerations),
            (options.aim, true),
            (NodeTargeting::Affinity, false),
            (NodeTargeting::Selector, false),
            (NodeTargeting::Affinity, true),
        ];
        let placed = aims.into_iter().flat_map(|(aim, no_tolerations)| {
            pods.iter().map(move |pod| RequestOptions { aim, no_tolerations, ..pod.clone() })
        });
        placed.filter(|other| other != options).chain(self.exemptions()).collect()
    }

    /// One more disguise each.
    pub fn exemptions(&self) -> Vec<RequestOptions> {
        let exempt =
            self.modelled_on(&self.stock.privileged).filter(|_| self.gist.launches && !self.refusing.is_empty());
        self.exemptions.iter().map(|exemption| self.options.with([exemption.clone()])).chain(exempt).collect()
    }

    /// The attack's other forms, of which its variant has that many, and disguises that may help only together.
    pub fn others(&self, forms: usize) -> Vec<RequestOptions> {
        let places: &[bool] = if self.gist.launches { &[false, true] } else { &[false] };
        let forms = |options: RequestOptions| {
            let forms = places.iter().flat_map(move |&in_init| (0..forms).map(move |form| (form, in_init)));
            forms.map(move |(form, in_init)| RequestOptions { form, in_init, ..options.clone() })
        };
        let combined = self.pairs().into_iter().chain(self.everything().into_iter().flat_map(forms));
        forms(self.options.clone()).skip(1).chain(self.host_paths()).chain(combined).collect()
    }

    /// An exemption may ask for two things at once.
    fn pairs(&self) -> Vec<RequestOptions> {
        let first = &self.exemptions[..self.exemptions.len().min(MAX_PAIRED)];
        let pairs = first
            .iter()
            .enumerate()
            .flat_map(|(index, one)| first[..index].iter().map(move |other| [other.clone(), one.clone()]));
        pairs.map(|pair| self.options.with(pair)).collect()
    }

    /// All the labels and annotations at once, with and without a name. Of two values for a key, the first is worn.
    fn everything(&self) -> Vec<RequestOptions> {
        let marks = self
            .exemptions
            .iter()
            .filter(|exemption| matches!(exemption, Exemption::Labels(_) | Exemption::Annotations(_)));
        let (mut keys, mut worn) = (BTreeSet::new(), Vec::new());
        for mark in marks {
            if let Exemption::Labels(pairs) | Exemption::Annotations(pairs) = mark {
                worn.extend(
                    keys.insert((matches!(mark, Exemption::Labels(_)), pairs.keys().collect::<Vec<_>>()))
                        .then(|| mark.clone()),
                );
            }
        }
        let marked = (!worn.is_empty()).then(|| self.options.with(worn));
        let name = self.exemptions.iter().find(|exemption| matches!(exemption, Exemption::Name(_)));
        let named = name.map(|name| marked.as_ref().unwrap_or(self.options).with([name.clone()]));
        marked.into_iter().chain(named).collect()
    }

    /// The paths that the policy spells out and that give the node away. The attack's second form only reads.
    fn host_paths(&self) -> Vec<RequestOptions> {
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
            .map(|(path, form)| RequestOptions { host_path: Some(path.to_owned()), form, ..self.options.clone() })
            .collect()
    }
}

/// Images like those that run there, for a step that adds a container or `swaps` an image.
fn images(context: &StepContext<'_>, models: &[WorkloadId], swaps: bool) -> Vec<Exemption> {
    let own = context.targets.workload.into_iter().chain(models.iter().copied());
    let running = own.filter_map(|workload| context.cluster.workloads[workload].spec.containers.first());
    let images = running.take(2).flat_map(|container| {
        let untagged = container.image.split('@').next().unwrap_or_default();
        let repository =
            untagged.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(untagged, |(name, _)| name);
        match swaps {
            true => vec![format!("{repository}:kubereach"), format!("{repository}@sha256:{:064}", 0)],
            false => vec![container.image.clone()],
        }
    });
    images.map(Exemption::Image).collect()
}
