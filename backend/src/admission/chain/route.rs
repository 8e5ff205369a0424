//! How requests reach each policy: in the API server, through webhooks, or in a way that the snapshot does not show.

use super::webhook;
use super::webhook::{Hook, Phase};
use crate::admission::cache::verdicts::VerdictCache;
use crate::admission::engines::capsule;
use crate::admission::engines::gatekeeper::ignore_label::IgnoreLabel;
use crate::admission::engines::unknown_webhook::UnknownWebhook;
use crate::admission::policy::{Engine, Policy, PolicyMeta};
use crate::model::{Cluster, Collection, Gap};

/// The domain of each engine's API groups, and whether it also decides by ConfigMaps.
const SOURCES: [(Engine, &str, bool); 4] = [
    (Engine::Kyverno, "kyverno.io", true),
    (Engine::Capsule, capsule::GROUP, false),
    (Engine::Gatekeeper, "gatekeeper.sh", false),
    (Engine::Opa, "openpolicyagent.org", true),
];

#[derive(PartialEq)]
pub enum Route {
    /// It runs in the API server.
    Direct,
    /// Indexes of hooks. With none, it is not registered.
    Hooks(Vec<usize>),
    /// The snapshot cannot show its webhook configuration.
    Unseen,
}

pub struct RegisteredPolicy {
    pub policy: Box<dyn Policy>,
    pub mutating: Route,
    pub validating: Route,
    /// A gap that may hide an exception to it, or one of its settings.
    pub gap: Option<Gap>,
    pub cache: VerdictCache,
}

impl RegisteredPolicy {
    pub fn about(&self) -> &PolicyMeta {
        self.policy.about()
    }

    pub fn route(&self, phase: Phase) -> &Route {
        match phase {
            Phase::Mutating => &self.mutating,
            Phase::Validating => &self.validating,
        }
    }

    /// Whether it can change a step's status.
    pub fn matters(&self) -> bool {
        self.about().enforced || self.about().mutates
    }
}

/// What decides how requests reach a policy.
pub struct Router<'a> {
    pub cluster: &'a Cluster,
    pub hooks: &'a [Hook],
    pub collection: &'a Collection,
}

impl Router<'_> {
    pub fn install(&self, policy: Box<dyn Policy>) -> RegisteredPolicy {
        let about = policy.about();
        let route = |phase| match about.engine {
            Engine::ValidatingAdmissionPolicy => Route::Direct,
            _ => self.route(about, phase),
        };
        // OPA's one answer may both patch and refuse, whichever kind of hook asks for it.
        let answers = about.engine == Engine::Opa && self.hooks.iter().any(|hook| hook.engine == Engine::Opa);
        let [mutating, validating] = [Phase::Mutating, Phase::Validating].map(|phase| match route(phase) {
            Route::Unseen if answers => Route::Hooks(Vec::new()),
            _ if phase == Phase::Mutating && !about.mutates => Route::Hooks(Vec::new()),
            route => route,
        });
        let gap = self.gaps_of(about.engine).next().cloned();
        RegisteredPolicy { gap, ..self.routed(policy, mutating, validating) }
    }

    fn routed(&self, policy: Box<dyn Policy>, mutating: Route, validating: Route) -> RegisteredPolicy {
        RegisteredPolicy { policy, mutating, validating, gap: None, cache: VerdictCache::default() }
    }

    fn route(&self, about: &PolicyMeta, phase: Phase) -> Route {
        let of_engine = |&index: &usize| {
            let hook = &self.hooks[index];
            hook.engine == about.engine && hook.phase == phase && !IgnoreLabel::serves(hook)
        };
        let mut indexes: Vec<usize> = (0..self.hooks.len()).filter(of_engine).collect();
        if about.engine == Engine::Kyverno {
            self.narrow_to_kyverno_policy(&mut indexes, about);
        }
        let shown = self.cluster.all(webhook::GROUP, phase.kind()).next().is_some()
            && self.collection.gap(webhook::GROUP, phase.kind()).is_none();
        if indexes.is_empty() && !shown { Route::Unseen } else { Route::Hooks(indexes) }
    }

    /// Kyverno has a path for each family of policy, for each failure policy, and for each policy with match conditions.
    fn narrow_to_kyverno_policy(&self, indexes: &mut Vec<usize>, about: &PolicyMeta) {
        let object = &self.cluster.objects[about.object];
        let parts = |index: usize| self.hooks[index].path.split('/').filter(|part| !part.is_empty());
        let family = |index: usize| parts(index).find(|part| *part != "policies").unwrap_or("validate");
        let is_cel = |index: usize| family(index).ends_with("pol");
        let names_others = |index: usize| {
            let per_policy = parts(index).any(|part| part == "finegrained");
            per_policy && parts(index).next_back() != Some(&about.name)
        };
        // Its other paths check Kyverno's own objects.
        indexes.retain(|&index| {
            (is_cel(index) || ["validate", "mutate"].contains(&family(index))) && !names_others(index)
        });
        let mut prefer = |wanted: &dyn Fn(usize) -> bool| {
            if indexes.iter().any(|&index| wanted(index)) {
                indexes.retain(|&index| wanted(index));
            }
        };
        let spec = &object.to_value()["spec"];
        let fails_open =
            [&spec["failurePolicy"], &spec["webhookConfiguration"]["failurePolicy"]].contains(&&"Ignore".into());
        prefer(&|index| is_cel(index) == (&*object.key.group == "policies.kyverno.io"));
        prefer(&|index| parts(index).skip(1).any(|part| part == about.name));
        prefer(&|index| self.hooks[index].fails_open == fails_open);
    }

    /// The hooks that are guards of their own. An OPA without modules in the snapshot gets its policy from elsewhere.
    pub fn bare_hooks(&self, policies: &[RegisteredPolicy]) -> Vec<RegisteredPolicy> {
        let has_modules = policies.iter().any(|installed| installed.about().engine == Engine::Opa);
        let bare = self.hooks.iter().enumerate().filter_map(|(index, hook)| {
            let policy: Box<dyn Policy> = match hook.engine {
                _ if IgnoreLabel::serves(hook) => Box::new(IgnoreLabel::new(self.cluster, hook)),
                Engine::Opa if !has_modules => Box::new(UnknownWebhook::webhook(hook)),
                Engine::Webhook => Box::new(UnknownWebhook::webhook(hook)),
                _ => return None,
            };
            Some(self.routed(policy, Route::Hooks(Vec::new()), Route::Hooks(vec![index])))
        });
        bare.collect()
    }

    fn gaps_of(&self, engine: Engine) -> impl Iterator<Item = &Gap> {
        let source = SOURCES.iter().find(|(known, ..)| *known == engine);
        self.collection.gaps.iter().filter(move |gap| {
            let by_namespace = gap.group.is_empty() && gap.kind == "Namespace";
            let by_config_map = gap.group.is_empty() && gap.kind == "ConfigMap";
            by_namespace
                || source.is_some_and(|&(_, group, maps)| gap.group.ends_with(group) || (maps && by_config_map))
        })
    }

    pub fn gaps(&self) -> Vec<RegisteredPolicy> {
        let Some((record, _)) = self.cluster.all("kubereach", Collection::KIND).next() else { return Vec::new() };
        let none = || Route::Hooks(Vec::new());
        let direct = self.collection.gaps.iter().filter_map(|gap| UnknownWebhook::gap(record, gap));
        let mut hidden: Vec<RegisteredPolicy> =
            direct.map(|gap| self.routed(Box::new(gap), none(), Route::Direct)).collect();
        for (engine, group, _) in SOURCES {
            let Some(gap) = self.collection.gaps.iter().find(|gap| gap.group.ends_with(group)) else { continue };
            let sends =
                |&index: &usize| self.hooks[index].engine == engine && self.hooks[index].phase == Phase::Validating;
            let route = Route::Hooks((0..self.hooks.len()).filter(sends).collect());
            hidden.push(self.routed(Box::new(UnknownWebhook::hidden(record, gap)), none(), route));
        }
        hidden
    }
}
