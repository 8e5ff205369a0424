//! What a namespace has that a pod can be dressed in.

use crate::admission::policy::Exemption;
use crate::admission::{Level, PolicySet, violations};
use crate::attack::request_options::RequestOptions;
use crate::model::{Cluster, IdentityId, Kind, NamespaceId, Version, WorkloadId};

/// How many of a namespace's workloads are tried as models, and how many disguises against one guard.
const MAX_MODELS: usize = 6;
pub const MAX_DISGUISES: usize = 24;

#[derive(Default)]
pub struct NamespaceTemplates {
    namespace: Option<NamespaceId>,
    /// Workloads that the namespace has admitted.
    pub models: Vec<WorkloadId>,
    /// A pod that runs there with such privileges has found a way past a policy.
    pub privileged: Vec<WorkloadId>,
    /// Those that a policy names, and two others.
    pub accounts: Vec<(IdentityId, Exemption)>,
}

impl NamespaceTemplates {
    pub fn new(cluster: &Cluster, admission: &PolicySet, id: NamespaceId) -> Self {
        let namespace = &cluster.namespaces[id];
        let is_static = |&id: &WorkloadId| {
            let workload = &cluster.workloads[id];
            workload.is(Kind::Pod) && workload.pods.iter().any(|&pod| cluster.pods[pod].is_mirror())
        };
        let is_privileged =
            |&id: &WorkloadId| !violations(&cluster.workloads[id].spec, Level::Baseline, Version(u32::MAX)).is_empty();
        let models = namespace.workloads.iter().copied().filter(|id| !is_static(id));
        let name = |id: IdentityId| cluster.identities[id].principal.short_name();
        let existing = namespace.accounts.iter().filter(|&&id| cluster.identities[id].exists && name(id) != "default");
        let (named, others): (Vec<IdentityId>, Vec<_>) = existing.partition(|&&id| admission.names(name(id)));
        let accounts = named.into_iter().take(MAX_DISGUISES).chain(others.into_iter().take(2));
        Self {
            namespace: Some(id),
            models: models.clone().take(MAX_MODELS).collect(),
            privileged: models.filter(is_privileged).take(MAX_MODELS).collect(),
            accounts: accounts.map(|id| (id, Exemption::Account(name(id).to_owned()))).collect(),
        }
    }

    /// Where the model stands among the models and then the privileged ones.
    pub fn place(&self, model: WorkloadId) -> Option<usize> {
        let privileged = || Some(MAX_MODELS + self.privileged.iter().position(|&own| own == model)?);
        self.models.iter().position(|&own| own == model).or_else(privileged)
    }

    pub fn place_of_account(&self, account: &Exemption) -> Option<usize> {
        self.accounts.iter().position(|(_, own)| own == account)
    }

    /// The dress with what stands in the same places in the other stock.
    pub fn moved(&self, options: &RequestOptions, to: &Self) -> RequestOptions {
        let model = options.model.and_then(|model| {
            let place = self.place(model)?;
            place.checked_sub(MAX_MODELS).map_or(to.models.get(place), |place| to.privileged.get(place)).copied()
        });
        let exemptions = options.exemptions.iter().map(|exemption| {
            let account = self.place_of_account(exemption).and_then(|place| to.accounts.get(place));
            account.map_or(exemption, |(_, account)| account).clone()
        });
        let excused = options.excused.iter().map(|(guard, rule)| (guard.moved_to(to.namespace), rule.clone()));
        RequestOptions { model, exemptions: exemptions.collect(), excused: excused.collect(), ..options.clone() }
    }
}
