//! Each guard's verdicts on new pods, by how it sees their parts. A verdict that is known needs no request built.

use std::cell::RefCell;
use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::fingerprints::{Fingerprint, Fingerprints, KeyPart};
use crate::admission::cache::reads::Digest;
use crate::admission::chain::guard_read_set::pod_creation_targets;
use crate::admission::policy::Exemption;
use crate::admission::request::admission_request::{AdmissionRequest, Operation, Target};
use crate::admission::{AdmissionResult, Chain, Denial, PolicyId};
use crate::attack::instruction_guards::InstructionGuards;
use crate::attack::request_options::RequestOptions;
use crate::attack::step_context::StepContext;
use crate::attack::{InstructionRef, StepTargets, Variant, operator_pod};
use crate::authz::resource::{PODS, is_built_in_group};
use crate::authz::{Resource, Verb};
use crate::model::{NamespaceId, Principal};
use crate::probe::dry_run::DryRunResult;
use crate::probe::request_shape::RequestShape;

/// Where guards tell everything apart, little is met twice. The cache is emptied when it holds this much.
const MAX_VERDICTS: usize = 500_000;
const MAX_REQUESTS: usize = 2_048;

/// The creation of a pod, without the names of what it is made of.
#[derive(Clone, Hash)]
pub struct CacheKey {
    /// The same for steps whose requests have the same shape.
    shape: u128,
    /// What each read set sees.
    views: Vec<u64>,
}

impl CacheKey {
    fn add(&mut self, part: &Fingerprint, shape: &mut Digest) {
        part.shape.hash(shape);
        for (view, more) in self.views.iter_mut().zip(&part.views) {
            *view = (view.rotate_left(23) ^ more).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        }
    }
}

pub enum Lookup {
    Miss,
    /// The variant has no plan with those options.
    NoPlan,
    /// The verdicts of some guards. The others can only add to them.
    SomeGuards(RequestShape, AdmissionResult),
    AllGuards(RequestShape, AdmissionResult),
}

#[cfg(test)]
impl Lookup {
    /// Whether the requests, once they are built, get these verdicts.
    pub fn agrees_with(&self, run: impl FnOnce() -> Option<DryRunResult>) -> bool {
        let objections = |result: &AdmissionResult| -> Vec<_> {
            let verdicts = result.verdicts.iter().filter(|own| own.denies_or_may_deny());
            verdicts.map(|own| (own.guard, own.outcome, own.failed.clone(), own.admits_if.is_empty())).collect()
        };
        let (shape, cached) = match self {
            Self::Miss => return true,
            Self::NoPlan => return run().is_none(),
            Self::SomeGuards(shape, cached) | Self::AllGuards(shape, cached) => (shape, objections(cached)),
        };
        let Some(real) = run() else { return false };
        let all = objections(&real.admission);
        let is_enough = matches!(self, Self::SomeGuards(..)) || cached.len() == all.len();
        RequestShape::of(&real.plan) == *shape && is_enough && cached.iter().all(|own| all.contains(own))
    }
}

/// What is known of the requests of one shape.
struct Entry {
    shape: RequestShape,
    watchers: Vec<Watcher>,
    /// By a read set's index and its view. A guard that has no objection has none.
    verdicts: FxHashMap<(usize, u64), Option<Box<AdmissionResult>>>,
    /// Likewise, where the policy matches none of the requests. What its rules would read is then of no account.
    unmatched: FxHashSet<(usize, u64)>,
}

/// A guard that watches the requests, as indexes into the read sets.
#[derive(Clone, Copy)]
struct Watcher {
    whole: usize,
    matching: usize,
}

#[derive(Default)]
struct Entries {
    /// Absent for a shape that has no plan.
    by_shape: FxHashMap<u128, Option<Entry>>,
    verdict_count: usize,
    /// Of the requests that a guard denies and cannot tell apart, one stands for all.
    requests: FxHashMap<u128, Arc<AdmissionRequest>>,
}

pub struct PodVerdictCache<'a> {
    pub fingerprints: Fingerprints<'a>,
    targets: Vec<Target>,
    runs_as_its_target: RefCell<FxHashMap<&'static Variant, bool>>,
    entries: RefCell<Entries>,
}

/// Whether the pod comes from a change to a controller that exists.
pub fn rewrites_a_controller(context: &StepContext<'_>) -> bool {
    context.instruction.is_none() && context.uses.first().is_some_and(|used| used.verb != Verb::Create)
}

/// What an operator's pod takes from the cluster. What it takes from the rule goes into the shape. Absent if a policy
/// watches the custom resource, which the key says nothing of.
fn operators_parts(chain: &Chain<'_>, instruction: &InstructionRef, shape: &mut Digest) -> Option<Vec<KeyPart>> {
    let cluster = chain.rbac.cluster;
    let guards = InstructionGuards { cluster, policies: chain.policies, case: &instruction.case };
    if guards.watch(instruction.case.kind()?, &[Operation::Create, Operation::Update, Operation::Delete]) {
        return None;
    }
    let pod = instruction.pod()?;
    let is_restricted = operator_pod::is_assumed_restricted(cluster, pod);
    (Resource::of(pod.created_as), &pod.chooses, &pod.template, is_restricted).hash(shape);
    let mut parts = vec![KeyPart::Sender(instruction.case.controller.account(cluster), Some(pod.namespace))];
    if let Some(name) = pod.template["spec"]["serviceAccountName"].as_str() {
        let account = Principal::account(&cluster.namespaces[pod.namespace].name, name);
        parts.extend(cluster.identity(&account).map(KeyPart::Account));
    }
    Some(parts)
}

impl<'a> PodVerdictCache<'a> {
    pub fn new(chain: &Chain<'a>) -> Self {
        Self {
            fingerprints: Fingerprints::new(chain),
            targets: pod_creation_targets(),
            runs_as_its_target: RefCell::default(),
            entries: RefCell::default(),
        }
    }

    /// The key of the step, whatever its options.
    pub fn step_key(
        &self,
        chain: &Chain<'_>,
        context: &StepContext<'_>,
        variant: &'static Variant,
    ) -> Option<CacheKey> {
        let StepTargets { namespace, node, identity, secret, workload, pod, role, object } = context.targets;
        let namespace = namespace?;
        let mut shape = Digest::of((variant, workload, pod, role, object));
        let mut parts = Vec::new();
        let mut uses: Vec<_> = context.uses.iter().collect();
        let mut created = uses.first()?.permission.access.resource;
        if let Some(instruction) = context.instruction {
            parts.extend(operators_parts(chain, instruction, &mut shape)?);
            created = Resource::of(instruction.pod()?.created_as);
            uses.retain(|used| is_built_in_group(used.permission.access.resource.group));
        }
        for (index, used) in uses.iter().enumerate() {
            let access = used.permission.access;
            let names_the_controller = index == 0 && rewrites_a_controller(context);
            (access, used.verb, if names_the_controller { &None } else { &used.permission.name }).hash(&mut shape);
            parts.push(KeyPart::Sender(used.actor, access.resource.namespaced.then_some(namespace)));
        }
        if created != PODS {
            parts.push(KeyPart::ControllerAccounts(namespace));
        }
        if self.runs_as_its_target(context, variant) {
            parts.extend(identity.map(KeyPart::Account));
        }
        parts.extend(node.map(KeyPart::Node));
        parts.extend(secret.map(KeyPart::Secret));
        let mut key = CacheKey { shape: 0, views: vec![0; self.fingerprints.read_sets().len()] };
        parts.into_iter().for_each(|part| key.add(&self.fingerprints.of(chain, part), &mut shape));
        Some(CacheKey { shape: shape.wide(), ..key })
    }

    /// Whether the variant's pod runs as the step's identity, without which it then has no plan.
    fn runs_as_its_target(&self, context: &StepContext<'_>, variant: &'static Variant) -> bool {
        let without = StepContext { targets: StepTargets { identity: None, ..context.targets }, ..*context };
        *self.runs_as_its_target.borrow_mut().entry(variant).or_insert_with(|| (variant.plan)(&without).is_none())
    }

    /// The key of the step with the context's options. It is absent for options that are not cached.
    pub fn key(&self, chain: &Chain<'_>, context: &StepContext<'_>, step_key: &CacheKey) -> Option<CacheKey> {
        let RequestOptions {
            form,
            template_from,
            with_limits_and_probes,
            no_tolerations,
            node_targeting,
            in_init_container,
            controller,
            subject: _,
            control,
            exemptions,
            token: None,
            impersonation: None,
        } = context.options
        else {
            return None;
        };
        let mut shape = Digest::of((
            step_key.shape,
            form,
            with_limits_and_probes,
            no_tolerations,
            node_targeting,
            in_init_container,
            control,
        ));
        let mut parts = Vec::from_iter(template_from.map(KeyPart::Template));
        for exemption in exemptions {
            match exemption {
                Exemption::Account(name) => {
                    parts.push(KeyPart::Account(
                        context.cluster.identity(&Principal::account(context.namespace()?, name))?,
                    ));
                }
                Exemption::NewAccount(_) => return None,
                _ => exemption.hash(&mut shape),
            }
        }
        if rewrites_a_controller(context) {
            let permission = &context.uses.first()?.permission;
            let name = permission.name.clone().or_else(|| controller.clone());
            parts.push(KeyPart::Controller(context.targets.namespace?, permission.access.resource, name));
        }
        let mut key = step_key.clone();
        parts.into_iter().for_each(|part| key.add(&self.fingerprints.of(chain, part), &mut shape));
        Some(CacheKey { shape: shape.wide(), ..key })
    }

    pub fn get(&self, key: &CacheKey, namespace: Option<NamespaceId>) -> Lookup {
        let entries = self.entries.borrow();
        let Some(entry) = entries.by_shape.get(&key.shape) else { return Lookup::Miss };
        let Some(entry) = entry else { return Lookup::NoPlan };
        let mut result = AdmissionResult::default();
        let mut has_all = true;
        for &Watcher { whole, matching } in &entry.watchers {
            let known = entry.verdicts.get(&(whole, key.views[whole]));
            has_all &= known.is_some() || entry.unmatched.contains(&(matching, key.views[matching]));
            if let Some(Some(objections)) = known {
                result.extend_in(objections, namespace);
            }
        }
        if has_all { Lookup::AllGuards(entry.shape, result) } else { Lookup::SomeGuards(entry.shape, result) }
    }

    /// Returns false, and keeps nothing, if the plan has a request that the key does not describe.
    pub fn insert(&self, chain: &Chain<'_>, key: &CacheKey, result: Option<&DryRunResult>) -> bool {
        let entries = &mut *self.entries.borrow_mut();
        if entries.verdict_count > MAX_VERDICTS || entries.requests.len() > MAX_REQUESTS {
            *entries = Entries::default();
        }
        let Some(result) = result else {
            entries.by_shape.insert(key.shape, None);
            return true;
        };
        if !entries.by_shape.contains_key(&key.shape) {
            entries.by_shape.extend(self.new_entry(chain, result).map(|entry| (key.shape, Some(entry))));
        }
        let Some(Some(entry)) = entries.by_shape.get_mut(&key.shape) else { return false };
        for &Watcher { whole, matching } in &entry.watchers {
            let read_set = &self.fingerprints.read_sets()[whole];
            if read_set.policy.is_some_and(|policy| !result.admission.matched.contains(&policy)) {
                entries.verdict_count += usize::from(entry.unmatched.insert((matching, key.views[matching])));
                continue;
            }
            entry.verdicts.entry((whole, key.views[whole])).or_insert_with(|| {
                entries.verdict_count += 1;
                let mut objections = result.admission.objections_of(read_set.policy)?;
                for Denial { request, .. } in &mut objections.denials {
                    let mut digest = Digest::of((whole, &request.target));
                    read_set.digest_request(request, &mut digest);
                    *request = entries.requests.entry(digest.wide()).or_insert_with(|| request.clone()).clone();
                }
                Some(Box::new(objections))
            });
        }
        true
    }

    /// Absent if the plan has a request that the read sets were not chosen for.
    fn new_entry(&self, chain: &Chain<'_>, result: &DryRunResult) -> Option<Entry> {
        let requests = result.plan.requests.iter().map(|own| own.by_operator.as_deref().unwrap_or(own));
        let targets: Vec<Target> = requests.flat_map(|own| chain.request_builder.targets(own)).collect();
        if !targets.iter().all(|target| self.targets.contains(target)) {
            return None;
        }
        let read_sets = self.fingerprints.read_sets();
        let watcher = |policy: Option<PolicyId>| {
            let whole = read_sets.iter().position(|read_set| read_set.policy == policy)?;
            let matching = read_sets.iter().rposition(|read_set| read_set.policy == policy)?;
            Some(Watcher { whole, matching })
        };
        let guards = [None].into_iter().chain(chain.policies.watchers_of_any(&targets).into_iter().map(Some));
        Some(Entry {
            shape: RequestShape::of(&result.plan),
            watchers: guards.map(watcher).collect::<Option<_>>()?,
            verdicts: FxHashMap::default(),
            unmatched: FxHashSet::default(),
        })
    }
}
