//! Each guard's verdicts on launches, by how it sees their ingredients. A verdict that is known needs no request built.

use std::cell::RefCell;
use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::dry_run::{DryRunResult, RequestShape};
use super::fingerprints::{Fingerprint, Fingerprints, KeyPart};
use crate::admission::cache::reads::Digest;
use crate::admission::chain::pod_read_set::{PodReadSet, launch_targets};
use crate::admission::policy::Exemption;
use crate::admission::request::admission_request::{AdmissionRequest, Target};
use crate::admission::{AdmissionResult, Chain, Denial};
use crate::attack::request_options::RequestOptions;
use crate::attack::step_context::StepContext;
use crate::attack::step_targets::StepTargets;
use crate::attack::technique::Variant;
use crate::authz::Verb;
use crate::authz::resource::PODS;
use crate::model::{NamespaceId, Principal};

/// Where guards tell everything apart little is met twice. All is forgotten when this much has been kept.
const MOST_VERDICTS: usize = 500_000;
const MOST_EXAMPLES: usize = 2_048;

/// A launch, without the names of what it is made of.
#[derive(Clone, Hash)]
pub struct Question {
    /// The same for launches whose requests have the same form.
    form: u128,
    /// By viewpoint.
    views: Vec<u64>,
}

impl Question {
    fn add(&mut self, look: &Fingerprint, form: &mut Digest) {
        look.frame.hash(form);
        for (view, more) in self.views.iter_mut().zip(&look.views) {
            *view = (view.rotate_left(23) ^ more).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        }
    }
}

pub enum Lookup {
    Nothing,
    /// The variant has no script in that dress.
    Impossible,
    /// The verdicts of some guards. The others can only hinder it more.
    Partly(RequestShape, AdmissionResult),
    Wholly(RequestShape, AdmissionResult),
}

impl Lookup {
    /// Whether the requests, once they are built, fare as foreseen.
    pub fn agrees_with(&self, attempt: impl FnOnce() -> Option<DryRunResult>) -> bool {
        let refusals = |judgement: &AdmissionResult| -> Vec<_> {
            let hindering = judgement.verdicts.iter().filter(|own| own.denies_or_may_deny());
            hindering.map(|own| (own.guard, own.outcome, own.failed.clone())).collect()
        };
        match self {
            Self::Nothing => true,
            Self::Impossible => attempt().is_none(),
            Self::Partly(gist, known) | Self::Wholly(gist, known) => attempt().is_some_and(|real| {
                let (known, all) = (refusals(known), refusals(&real.judgement));
                let is_enough = matches!(self, Self::Partly(..)) || known.len() == all.len();
                RequestShape::of(&real.script) == *gist && is_enough && known.iter().all(|own| all.contains(own))
            }),
        }
    }
}

/// What is known of the launches of one form.
struct Form {
    gist: RequestShape,
    /// Those of the guards that watch its requests.
    viewpoints: Vec<Viewpoints>,
    /// By a viewpoint and its view. One that hinders nothing has none.
    verdicts: FxHashMap<(usize, u64), Option<Box<AdmissionResult>>>,
    /// Likewise, where no request reaches the policy. What its rules would read is then of no account.
    unreached: FxHashSet<(usize, u64)>,
}

/// One guard's places among the viewpoints.
#[derive(Clone, Copy)]
struct Viewpoints {
    whole: usize,
    /// Of its matching alone.
    reach: usize,
}

#[derive(Default)]
struct Memory {
    forms: FxHashMap<u128, Option<Form>>,
    verdicts: usize,
    /// Of the requests that a guard hinders and cannot tell apart, one stands for all.
    examples: FxHashMap<u128, Arc<AdmissionRequest>>,
}

pub struct PodVerdictCache {
    targets: Vec<Target>,
    ingredients: Fingerprints,
    runs_as_the_identity: RefCell<FxHashMap<&'static Variant, bool>>,
    memory: RefCell<Memory>,
}

/// Whether it changes a controller, which a disguise's name then picks.
pub fn rewrites(context: &StepContext<'_>) -> bool {
    context.uses.first().is_some_and(|used| used.verb != Verb::Create)
}

impl PodVerdictCache {
    pub fn new(chain: &Chain<'_>) -> Self {
        let targets = launch_targets();
        let ingredients = Fingerprints::new(PodReadSet::all(chain.admission, &targets));
        Self { targets, ingredients, runs_as_the_identity: RefCell::default(), memory: RefCell::default() }
    }

    pub fn look(&self, chain: &Chain<'_>, context: &StepContext<'_>, ingredient: KeyPart) -> Arc<Fingerprint> {
        self.ingredients.look(chain, context, ingredient)
    }

    /// The launch, whatever its dress.
    pub fn undressed(
        &self,
        chain: &Chain<'_>,
        context: &StepContext<'_>,
        variant: &'static Variant,
    ) -> Option<Question> {
        let StepTargets { namespace, node, identity, secret, workload, pod, role, object } = context.targets;
        let (namespace, resource) = (namespace?, context.uses.first()?.permission.access.resource);
        let mut form = Digest::of((variant, workload, pod, role, object));
        let mut parts = Vec::new();
        for (index, used) in context.uses.iter().enumerate() {
            let (access, name) = (used.permission.access, &used.permission.name);
            (access, used.verb, name.as_ref().filter(|_| index > 0 || !rewrites(context))).hash(&mut form);
            parts.push(KeyPart::Sender(used.actor, Some(namespace).filter(|_| access.resource.namespaced)));
        }
        let without = StepContext { targets: StepTargets { identity: None, ..context.targets }, ..*context };
        let runs_as = *self
            .runs_as_the_identity
            .borrow_mut()
            .entry(variant)
            .or_insert_with(|| (variant.script)(&without).is_none());
        parts.extend((resource != PODS).then_some(KeyPart::ControllerAccounts(namespace)));
        parts.extend(identity.filter(|_| runs_as).map(KeyPart::Account));
        parts.extend(node.map(KeyPart::Node).into_iter().chain(secret.map(KeyPart::Secret)));
        let mut question = Question { form: 0, views: vec![0; self.ingredients.viewpoints.len()] };
        parts.into_iter().for_each(|part| question.add(&self.look(chain, context, part), &mut form));
        Some(Question { form: form.wide(), ..question })
    }

    /// The launch in the scene's dress.
    pub fn dressed(&self, chain: &Chain<'_>, context: &StepContext<'_>, undressed: &Question) -> Option<Question> {
        let RequestOptions {
            form,
            model,
            with_limits_and_probes,
            no_tolerations,
            aim,
            in_init,
            host_path,
            exemptions,
            token,
            harmless,
            excused: _,
        } = context.options;
        let mut form = Digest::of((
            undressed.form,
            form,
            with_limits_and_probes,
            no_tolerations,
            aim,
            in_init,
            host_path,
            token,
            harmless,
        ));
        let mut parts = Vec::from_iter(model.map(KeyPart::Model));
        for exemption in exemptions {
            match exemption {
                Exemption::Account(name) => {
                    parts.push(KeyPart::Account(
                        context.cluster.identity(&Principal::account(context.namespace()?, name))?,
                    ));
                }
                Exemption::Name(_) if rewrites(context) => {}
                _ => exemption.hash(&mut form),
            }
        }
        if rewrites(context) {
            let (permission, chosen) = (&context.uses.first()?.permission, context.options.name());
            let name = permission.name.as_deref().or(chosen);
            chosen.map(|chosen| Some(chosen) == name).hash(&mut form);
            parts.push(KeyPart::Controller(
                context.targets.namespace?,
                permission.access.resource,
                name.map(str::to_owned),
            ));
        }
        let mut question = undressed.clone();
        parts.into_iter().for_each(|part| question.add(&self.look(chain, context, part), &mut form));
        Some(Question { form: form.wide(), ..question })
    }

    pub fn recall(&self, question: &Question, namespace: Option<NamespaceId>) -> Lookup {
        let memory = self.memory.borrow();
        let Some(form) = memory.forms.get(&question.form) else { return Lookup::Nothing };
        let Some(form) = form else { return Lookup::Impossible };
        let (mut judgement, mut is_whole) = (AdmissionResult::default(), true);
        for &Viewpoints { whole, reach } in &form.viewpoints {
            let known = form.verdicts.get(&(whole, question.views[whole]));
            is_whole &= known.is_some() || form.unreached.contains(&(reach, question.views[reach]));
            known.into_iter().flatten().for_each(|own| judgement.join(own, namespace));
        }
        if is_whole { Lookup::Wholly(form.gist, judgement) } else { Lookup::Partly(form.gist, judgement) }
    }

    pub fn remember(&self, chain: &Chain<'_>, question: &Question, attempt: Option<&DryRunResult>) {
        let memory = &mut *self.memory.borrow_mut();
        if memory.verdicts > MOST_VERDICTS || memory.examples.len() > MOST_EXAMPLES {
            *memory = Memory::default();
        }
        let Some(attempt) = attempt else {
            memory.forms.insert(question.form, None);
            return;
        };
        if !memory.forms.contains_key(&question.form) {
            memory.forms.extend(self.form(chain, attempt).map(|form| (question.form, Some(form))));
        }
        let Some(Some(form)) = memory.forms.get_mut(&question.form) else { return };
        for &Viewpoints { whole: index, reach } in &form.viewpoints {
            let viewpoint = &self.ingredients.viewpoints[index];
            if viewpoint.policy.is_some_and(|policy| !attempt.judgement.reached.contains(&policy)) {
                memory.verdicts += usize::from(form.unreached.insert((reach, question.views[reach])));
                continue;
            }
            form.verdicts.entry((index, question.views[index])).or_insert_with(|| {
                memory.verdicts += 1;
                let mut own = attempt.judgement.hindering(viewpoint.policy)?;
                for Denial { review, .. } in &mut own.denials {
                    let mut digest = Digest::of((index, &review.target));
                    viewpoint.of_review(chain, review, &mut digest);
                    *review = memory.examples.entry(digest.wide()).or_insert_with(|| review.clone()).clone();
                }
                Some(Box::new(own))
            });
        }
    }

    /// Absent if a guard without a viewpoint could watch it.
    fn form(&self, chain: &Chain<'_>, attempt: &DryRunResult) -> Option<Form> {
        let targets: Vec<Target> =
            attempt.script.requests.iter().flat_map(|own| chain.request_builder.targets(own)).collect();
        targets.iter().all(|target| self.targets.contains(target)).then_some(())?;
        let (watchers, all) = (chain.admission.watchers_of_any(&targets), &self.ingredients.viewpoints);
        let places = |policy| {
            let is_own = |viewpoint: &PodReadSet| viewpoint.policy == policy;
            Some(Viewpoints { whole: all.iter().position(is_own)?, reach: all.iter().rposition(is_own)? })
        };
        let viewpoints = [None].into_iter().chain(watchers.into_iter().map(Some)).map(places).collect::<Option<_>>()?;
        let (verdicts, unreached) = Default::default();
        Some(Form { gist: RequestShape::of(&attempt.script), viewpoints, verdicts, unreached })
    }
}
