//! Each guard's verdicts on launches, by how it sees their ingredients. A verdict that is known needs no request built.

use std::cell::RefCell;
use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::dry_run::{Attempt, Gist};
use super::fingerprints::{Ingredient, Ingredients, Look};
use crate::admission::cache::reads::Digest;
use crate::admission::chain::pod_read_set::{Viewpoint, launch_targets};
use crate::admission::policy::Disguise;
use crate::admission::request::admission_request::{Review, Target};
use crate::admission::{Chain, Hindrance, Judgement};
use crate::attack::request_options::Dress;
use crate::attack::step_context::Scene;
use crate::attack::step_targets::Cast;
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
    fn add(&mut self, look: &Look, form: &mut Digest) {
        look.frame.hash(form);
        for (view, more) in self.views.iter_mut().zip(&look.views) {
            *view = (view.rotate_left(23) ^ more).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        }
    }
}

pub enum Foreseen {
    Nothing,
    /// The variant has no script in that dress.
    Impossible,
    /// The verdicts of some guards. The others can only hinder it more.
    Partly(Gist, Judgement),
    Wholly(Gist, Judgement),
}

impl Foreseen {
    /// Whether the requests, once they are built, fare as foreseen.
    pub fn agrees_with(&self, attempt: impl FnOnce() -> Option<Attempt>) -> bool {
        let refusals = |judgement: &Judgement| -> Vec<_> {
            let hindering = judgement.verdicts.iter().filter(|own| own.hinders());
            hindering.map(|own| (own.guard, own.outcome, own.failed.clone())).collect()
        };
        match self {
            Self::Nothing => true,
            Self::Impossible => attempt().is_none(),
            Self::Partly(gist, known) | Self::Wholly(gist, known) => attempt().is_some_and(|real| {
                let (known, all) = (refusals(known), refusals(&real.judgement));
                let is_enough = matches!(self, Self::Partly(..)) || known.len() == all.len();
                Gist::of(&real.script) == *gist && is_enough && known.iter().all(|own| all.contains(own))
            }),
        }
    }
}

/// What is known of the launches of one form.
struct Form {
    gist: Gist,
    /// Those of the guards that watch its requests.
    viewpoints: Vec<Viewpoints>,
    /// By a viewpoint and its view. One that hinders nothing has none.
    verdicts: FxHashMap<(usize, u64), Option<Box<Judgement>>>,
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
    examples: FxHashMap<u128, Arc<Review>>,
}

pub struct Foresight {
    targets: Vec<Target>,
    ingredients: Ingredients,
    runs_as_the_identity: RefCell<FxHashMap<&'static Variant, bool>>,
    memory: RefCell<Memory>,
}

/// Whether it changes a controller, which a disguise's name then picks.
pub fn rewrites(scene: &Scene<'_>) -> bool {
    scene.uses.first().is_some_and(|used| used.verb != Verb::Create)
}

impl Foresight {
    pub fn new(chain: &Chain<'_>) -> Self {
        let targets = launch_targets();
        let ingredients = Ingredients::new(Viewpoint::all(chain.admission, &targets));
        Self { targets, ingredients, runs_as_the_identity: RefCell::default(), memory: RefCell::default() }
    }

    pub fn look(&self, chain: &Chain<'_>, scene: &Scene<'_>, ingredient: Ingredient) -> Arc<Look> {
        self.ingredients.look(chain, scene, ingredient)
    }

    /// The launch, whatever its dress.
    pub fn undressed(&self, chain: &Chain<'_>, scene: &Scene<'_>, variant: &'static Variant) -> Option<Question> {
        let Cast { namespace, node, identity, secret, workload, pod, role, object } = scene.cast;
        let (namespace, resource) = (namespace?, scene.uses.first()?.permission.access.resource);
        let mut form = Digest::of((variant, workload, pod, role, object));
        let mut parts = Vec::new();
        for (index, used) in scene.uses.iter().enumerate() {
            let (access, name) = (used.permission.access, &used.permission.name);
            (access, used.verb, name.as_ref().filter(|_| index > 0 || !rewrites(scene))).hash(&mut form);
            parts.push(Ingredient::Sender(used.actor, Some(namespace).filter(|_| access.resource.namespaced)));
        }
        let without = Scene { cast: Cast { identity: None, ..scene.cast }, ..*scene };
        let runs_as = *self
            .runs_as_the_identity
            .borrow_mut()
            .entry(variant)
            .or_insert_with(|| (variant.script)(&without).is_none());
        parts.extend((resource != PODS).then_some(Ingredient::Makers(namespace)));
        parts.extend(identity.filter(|_| runs_as).map(Ingredient::Account));
        parts.extend(node.map(Ingredient::Node).into_iter().chain(secret.map(Ingredient::Secret)));
        let mut question = Question { form: 0, views: vec![0; self.ingredients.viewpoints.len()] };
        parts.into_iter().for_each(|part| question.add(&self.look(chain, scene, part), &mut form));
        Some(Question { form: form.wide(), ..question })
    }

    /// The launch in the scene's dress.
    pub fn dressed(&self, chain: &Chain<'_>, scene: &Scene<'_>, undressed: &Question) -> Option<Question> {
        let Dress { form, model, fitted, intolerant, aim, in_init, host_path, disguises, token, harmless, excused: _ } =
            scene.dress;
        let mut form = Digest::of((undressed.form, form, fitted, intolerant, aim, in_init, host_path, token, harmless));
        let mut parts = Vec::from_iter(model.map(Ingredient::Model));
        for disguise in disguises {
            match disguise {
                Disguise::Account(name) => {
                    parts.push(Ingredient::Account(
                        scene.cluster.identity(&Principal::account(scene.namespace()?, name))?,
                    ));
                }
                Disguise::Name(_) if rewrites(scene) => {}
                _ => disguise.hash(&mut form),
            }
        }
        if rewrites(scene) {
            let (permission, chosen) = (&scene.uses.first()?.permission, scene.dress.name());
            let name = permission.name.as_deref().or(chosen);
            chosen.map(|chosen| Some(chosen) == name).hash(&mut form);
            parts.push(Ingredient::Controller(
                scene.cast.namespace?,
                permission.access.resource,
                name.map(str::to_owned),
            ));
        }
        let mut question = undressed.clone();
        parts.into_iter().for_each(|part| question.add(&self.look(chain, scene, part), &mut form));
        Some(Question { form: form.wide(), ..question })
    }

    pub fn recall(&self, question: &Question, namespace: Option<NamespaceId>) -> Foreseen {
        let memory = self.memory.borrow();
        let Some(form) = memory.forms.get(&question.form) else { return Foreseen::Nothing };
        let Some(form) = form else { return Foreseen::Impossible };
        let (mut judgement, mut is_whole) = (Judgement::default(), true);
        for &Viewpoints { whole, reach } in &form.viewpoints {
            let known = form.verdicts.get(&(whole, question.views[whole]));
            is_whole &= known.is_some() || form.unreached.contains(&(reach, question.views[reach]));
            known.into_iter().flatten().for_each(|own| judgement.join(own, namespace));
        }
        if is_whole { Foreseen::Wholly(form.gist, judgement) } else { Foreseen::Partly(form.gist, judgement) }
    }

    pub fn remember(&self, chain: &Chain<'_>, question: &Question, attempt: Option<&Attempt>) {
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
                for Hindrance { review, .. } in &mut own.hindered {
                    let mut digest = Digest::of((index, &review.target));
                    viewpoint.of_review(chain, review, &mut digest);
                    *review = memory.examples.entry(digest.wide()).or_insert_with(|| review.clone()).clone();
                }
                Some(Box::new(own))
            });
        }
    }

    /// Absent if a guard without a viewpoint could watch it.
    fn form(&self, chain: &Chain<'_>, attempt: &Attempt) -> Option<Form> {
        let targets: Vec<Target> =
            attempt.script.requests.iter().flat_map(|own| chain.submitter.targets(own)).collect();
        targets.iter().all(|target| self.targets.contains(target)).then_some(())?;
        let (watchers, all) = (chain.admission.watchers_of_any(&targets), &self.ingredients.viewpoints);
        let places = |policy| {
            let is_own = |viewpoint: &Viewpoint| viewpoint.policy == policy;
            Some(Viewpoints { whole: all.iter().position(is_own)?, reach: all.iter().rposition(is_own)? })
        };
        let viewpoints = [None].into_iter().chain(watchers.into_iter().map(Some)).map(places).collect::<Option<_>>()?;
        let (verdicts, unreached) = Default::default();
        Some(Form { gist: Gist::of(&attempt.script), viewpoints, verdicts, unreached })
    }
}
