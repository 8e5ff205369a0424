//! The snapshot's policies and webhooks.

use std::collections::BTreeSet;
use std::hash::Hash;

use xxhash_rust::xxh3::Xxh3Default;

use super::discovery::Discovery;
use super::guard::{Guard, PolicyId};
use super::policy::{About, Change, Engine, Removal};
use super::review::{Caller, Target};
use super::route::{Installed, Route, Setting};
use super::webhook::{self, Hook};
use super::{bounds, capsule, gatekeeper, kyverno, opa, validating_policy};
use crate::cluster::{Cluster, Collection, ObjectId, Table};
use crate::rbac::Rbac;

pub struct Admission {
    pub policies: Table<PolicyId, Installed>,
    pub discovery: Discovery,
    pub(super) hooks: Vec<Hook>,
    /// The words of every policy that could be an object's name.
    spelt: BTreeSet<String>,
}

impl Admission {
    /// `kyverno` overrides the version of Kyverno that the snapshot shows.
    pub fn new(cluster: &Cluster, kyverno: Option<&semver::Version>) -> Self {
        bounds::with_room(|| {
            let (hooks, collection) = (webhook::all(cluster), cluster.collection());
            let engines = [
                validating_policy::load(cluster),
                kyverno::load(cluster, kyverno),
                capsule::load(cluster, &hooks),
                opa::load(cluster),
                gatekeeper::load(cluster),
            ];
            let setting = Setting { cluster, hooks: &hooks, collection: &collection };
            let mut policies: Vec<Installed> =
                engines.into_iter().flatten().map(|policy| setting.install(policy)).collect();
            policies.extend(setting.bare_hooks(&policies));
            policies.extend(setting.gaps());
            let texts = policies
                .iter()
                .map(Installed::about)
                .flat_map(|about| [&*about.logic, &cluster.objects[about.object].json]);
            let words = texts.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && !"-.".contains(c)));
            let spelt = words.map(str::to_owned).collect();
            Self { spelt, policies: policies.into_iter().collect(), discovery: Discovery::new(cluster), hooks }
        })
    }

    pub fn title(&self, cluster: &Cluster, guard: Guard) -> String {
        match guard {
            Guard::Budget(budget) => cluster.objects[cluster.budgets[budget].object].key.to_string(),
            Guard::PodSecurity(namespace) => format!("Pod Security in {}", cluster.namespaces[namespace].name),
            Guard::Policy(policy, _) => {
                let About { engine, object, name, .. } = self.policies[policy].about();
                let key = &cluster.objects[*object].key;
                match engine {
                    _ if &*key.kind == Collection::KIND => format!("Unread {name}"),
                    _ if key.kind.ends_with("WebhookConfiguration") => format!("Webhook {name} of {}", key.name),
                    Engine::ValidatingAdmissionPolicy if key.name == *name => format!("{engine} {name}"),
                    Engine::ValidatingAdmissionPolicy => format!("{engine} {name} with the binding {}", key.name),
                    _ if key.kind.starts_with(&engine.to_string()) => key.to_string(),
                    _ => format!("{engine} {key}"),
                }
            }
        }
    }

    /// Where the guard is written down.
    pub fn object(&self, cluster: &Cluster, guard: Guard) -> Option<ObjectId> {
        match guard {
            Guard::Budget(budget) => Some(cluster.budgets[budget].object),
            Guard::PodSecurity(namespace) => cluster.object("", "Namespace", "", &cluster.namespaces[namespace].name),
            Guard::Policy(policy, _) => Some(self.policies[policy].about().object),
        }
    }

    pub fn engine(&self, guard: Guard) -> Engine {
        match guard {
            Guard::Budget(_) => Engine::DisruptionBudget,
            Guard::PodSecurity(_) => Engine::PodSecurity,
            Guard::Policy(policy, _) => self.policies[policy].about().engine,
        }
    }

    /// The hooks that lead to the policy.
    pub fn hooks(&self, policy: PolicyId) -> impl Iterator<Item = &Hook> + Clone {
        let Installed { mutating, validating, .. } = &self.policies[policy];
        self.along(mutating).chain(self.along(validating))
    }

    pub(super) fn along<'a>(&'a self, route: &'a Route) -> impl Iterator<Item = &'a Hook> + Clone {
        let indexes = if let Route::Hooks(indexes) = route { &indexes[..] } else { &[] };
        indexes.iter().map(|&index| &self.hooks[index])
    }

    /// Whether every hook of the policy lets requests through while its server is down.
    pub fn fails_open(&self, policy: PolicyId) -> bool {
        self.hooks(policy).next().is_some() && self.hooks(policy).all(|hook| hook.fails_open)
    }

    /// Whether the snapshot cannot show the policy's webhook configuration.
    pub fn is_unseen(&self, policy: PolicyId) -> bool {
        self.policies[policy].validating == Route::Unseen
    }

    /// What the verdicts take for granted.
    pub fn assumptions(&self, cluster: &Cluster) -> Vec<String> {
        let mut lines = vec!["Admission engines are healthy, and resource quotas refuse nothing.".to_owned()];
        if !self.hooks.iter().any(|hook| hook.phase == webhook::Phase::Validating) {
            lines.push("The snapshot has no validating webhook, so none counts as refusing a step.".to_owned());
        }
        let unseen = self.policies.iter().filter(|&(id, policy)| policy.matters() && self.is_unseen(id));
        let unseen: BTreeSet<Engine> = unseen.map(|(_, policy)| policy.about().engine).collect();
        lines.extend(unseen.iter().map(|engine| {
            format!("The snapshot does not show the webhooks of {engine}, so a step that its policies refuse is possible, not blocked.")
        }));
        let engines = self
            .hooks
            .iter()
            .map(|hook| hook.engine)
            .filter(|engine| matches!(engine, Engine::Kyverno | Engine::Gatekeeper));
        let idle = engines.filter(|&engine| {
            !self.policies.rows().any(|policy| {
                policy.about().engine == engine && &*cluster.objects[policy.about().object].key.group != webhook::GROUP
            })
        });
        lines.extend(idle.collect::<BTreeSet<_>>().iter().map(|engine| {
            format!(
                "{engine} has webhooks, but the snapshot has none of its policies, so it counts as refusing nothing."
            )
        }));
        lines
    }

    /// Whether the policy is about such requests. A hook that stands alone is about those that it is sent.
    pub(super) fn concerns(&self, policy: PolicyId, target: &Target) -> bool {
        let installed = &self.policies[policy];
        installed.policy.watches(target)
            && (installed.about().engine != Engine::Webhook || self.reaches(policy, target))
    }

    /// Whether such requests can reach the policy.
    pub(super) fn reaches(&self, policy: PolicyId, target: &Target) -> bool {
        let Installed { mutating, validating, .. } = &self.policies[policy];
        [mutating, validating].into_iter().any(|route| match route {
            Route::Direct => true,
            Route::Unseen => target.parent.group != webhook::GROUP,
            Route::Hooks(_) => self.along(route).any(|hook| hook.covers(target)),
        })
    }

    /// The policies that could change the outcome of such a request.
    pub fn watchers<'a>(&'a self, target: &'a Target) -> impl Iterator<Item = PolicyId> {
        let watches = |&id: &PolicyId| {
            self.policies[id].matters() && self.policies[id].policy.watches(target) && self.reaches(id, target)
        };
        self.policies.ids().filter(watches)
    }

    /// Whether the policy's rules have this word, in lower case, anywhere in them.
    pub fn mentions(&self, policy: PolicyId, word: &str) -> bool {
        self.policies[policy].vocabulary.has(word)
    }

    /// Whether any policy spells the name out, in its rules or in what it matches.
    pub fn names(&self, name: &str) -> bool {
        self.spelt.contains(name)
    }

    /// The same for callers that the policy treats alike.
    pub fn caller_class(&self, rbac: Rbac<'_>, policy: PolicyId, caller: &Caller) -> u64 {
        let (installed, mut hasher) = (&self.policies[policy], Xxh3Default::new());
        bounds::contained(|| installed.policy.caller_class(rbac, caller)).hash(&mut hasher);
        installed.vocabulary.tell_apart(caller, &mut hasher);
        hasher.digest()
    }

    /// Whether the policy's rules read the caller, and something in the object that its name could be compared with.
    pub fn compares_caller(&self, policy: PolicyId) -> bool {
        let vocabulary = &self.policies[policy].vocabulary;
        vocabulary.sight.caller
            && ["serviceaccountname", "namespace", "subjects", "labels[", "annotations"]
                .iter()
                .any(|word| vocabulary.has(word))
    }

    /// Each single request that takes the policy out of the way everywhere.
    pub fn removals(&self, rbac: Rbac<'_>, policy: PolicyId) -> Vec<Removal> {
        let installed = &self.policies[policy];
        let mut removals = bounds::contained(|| installed.policy.removals(rbac)).unwrap_or_default();
        let refusing = if self.along(&installed.validating).next().is_some() {
            &installed.validating
        } else {
            &installed.mutating
        };
        let mut configurations: Vec<&Hook> = self.along(refusing).collect();
        configurations.dedup_by_key(|hook| hook.configuration);
        for hook in &configurations {
            let doubt = match hook.engine {
                Engine::Kyverno => Some("Kyverno writes its webhook configuration again at once, so this is a race"),
                _ => (configurations.len() > 1).then_some("another webhook configuration may send the request too"),
            };
            let key = &rbac.cluster.objects[hook.configuration].key;
            let emptied = Change::Edit(hook.configuration, serde_json::json!({"webhooks": null}));
            let changes = [(Change::Delete(hook.configuration), "Delete"), (emptied, "Empty")];
            removals.extend(changes.map(|(change, verb)| Removal {
                resource: hook.phase.resource(),
                change,
                summary: format!("{verb} the {key}"),
                doubt,
            }));
        }
        removals
    }
}
