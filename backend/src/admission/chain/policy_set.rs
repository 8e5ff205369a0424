//! The snapshot's policies and webhooks.

use std::collections::BTreeSet;
use std::hash::Hasher;
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::route::{RegisteredPolicy, Route, Router};
use super::webhook;
use super::webhook::Hook;
use crate::admission::cache::policy_text::Mentions;
use crate::admission::cache::reads::{Digest, Reads};
use crate::admission::engines::{capsule, gatekeeper, kyverno, opa, validating_policy};
use crate::admission::guard::{Guard, PolicyId};
use crate::admission::lang::bounds;
use crate::admission::policy::{Change, Engine, Part, PolicyMeta, Removal};
use crate::admission::request::admission_request::{AdmissionRequest, Target, UserInfo};
use crate::admission::request::discovery::Discovery;
use crate::authz::Rbac;
use crate::model::{Cluster, Collection, ObjectId, Table};

pub struct PolicySet {
    pub policies: Table<PolicyId, RegisteredPolicy>,
    pub discovery: Discovery,
    pub hooks: Vec<Hook>,
    /// The words of every policy that could be an object's name.
    spelt: BTreeSet<String>,
    concerned: Mutex<FxHashMap<Target, Arc<[PolicyId]>>>,
}

impl PolicySet {
    /// `kyverno` overrides the version of Kyverno that the snapshot shows.
    pub fn new(cluster: &Cluster, kyverno: Option<&semver::Version>) -> Self {
        bounds::with_large_stack(|| {
            let (hooks, collection) = (webhook::all(cluster), cluster.collection());
            let engines = [
                validating_policy::load(cluster),
                kyverno::load(cluster, kyverno),
                capsule::load(cluster, &hooks),
                opa::load(cluster),
                gatekeeper::load(cluster),
            ];
            let setting = Router { cluster, hooks: &hooks, collection: &collection };
            let mut policies: Vec<RegisteredPolicy> =
                engines.into_iter().flatten().map(|policy| setting.install(policy)).collect();
            policies.extend(setting.bare_hooks(&policies));
            policies.extend(setting.gaps());
            let texts = policies
                .iter()
                .map(RegisteredPolicy::about)
                .flat_map(|about| [&*about.logic, &cluster.objects[about.object].json]);
            let words = texts.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && !"-.".contains(c)));
            let spelt = words.map(str::to_owned).collect();
            let (policies, discovery) = (policies.into_iter().collect(), Discovery::new(cluster));
            Self { policies, discovery, hooks, spelt, concerned: Mutex::default() }
        })
    }

    pub fn title(&self, cluster: &Cluster, guard: Guard) -> String {
        match guard {
            Guard::Budget(budget) => cluster.objects[cluster.budgets[budget].object].key.to_string(),
            Guard::PodSecurity(namespace) => format!("Pod Security in {}", cluster.namespaces[namespace].name),
            Guard::Policy(policy, _) => {
                let PolicyMeta { engine, object, name, .. } = self.policies[policy].about();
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
        let RegisteredPolicy { mutating, validating, .. } = &self.policies[policy];
        self.along(mutating).chain(self.along(validating))
    }

    pub fn along<'a>(&'a self, route: &'a Route) -> impl Iterator<Item = &'a Hook> + Clone {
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

    /// The policies that are about such requests. A hook that stands alone is about those that it is sent.
    pub fn concerned(&self, target: &Target) -> Arc<[PolicyId]> {
        let mut known = self.concerned.lock().unwrap_or_else(PoisonError::into_inner);
        known.get(target).cloned().unwrap_or_else(|| {
            let concerned = self.policies.iter().filter(|&(id, installed)| {
                installed.policy.watches(target)
                    && (installed.about().engine != Engine::Webhook || self.reaches(id, target))
            });
            known.entry(target.clone()).or_insert(concerned.map(|(id, _)| id).collect()).clone()
        })
    }

    /// Whether such requests can reach the policy.
    pub fn reaches(&self, policy: PolicyId, target: &Target) -> bool {
        let RegisteredPolicy { mutating, validating, .. } = &self.policies[policy];
        [mutating, validating].into_iter().any(|route| match route {
            Route::Direct => true,
            Route::Unseen => target.parent.group != webhook::GROUP,
            Route::Hooks(_) => self.along(route).any(|hook| hook.covers(target)),
        })
    }

    /// The policies that could change the outcome of such a request.
    pub fn watchers(&self, target: &Target) -> impl Iterator<Item = PolicyId> + use<> {
        let watches = |&id: &PolicyId| self.policies[id].matters() && self.reaches(id, target);
        self.concerned(target).iter().copied().filter(watches).collect::<Vec<_>>().into_iter()
    }

    /// Those of any of the targets, in order.
    pub fn watchers_of_any(&self, targets: &[Target]) -> Vec<PolicyId> {
        targets.iter().flat_map(|target| self.watchers(target)).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Notes what the part of the policy may read. Its webhooks' selectors and conditions are part of its matching.
    pub fn reads(&self, policy: PolicyId, part: Part, reads: &mut Reads) {
        let installed = &self.policies[policy];
        reads.mentions = if part == Part::Matching { Mentions::ALL } else { installed.vocabulary.mentions };
        let follow = || {
            self.hooks(policy).filter(|_| part == Part::Matching).for_each(|hook| hook.reads(reads));
            installed.policy.reads(part, reads);
        };
        bounds::catch_panic(follow).unwrap_or_else(|_| reads.everything());
    }

    /// The same for callers that the policy matches alike, in the request's namespace.
    pub fn standing(&self, rbac: Rbac<'_>, policy: PolicyId, review: &AdmissionRequest) -> Option<u64> {
        Some(self.policies[policy].policy.caller_class(rbac, review.caller.as_ref()?, Some(&review.namespace)))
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
    pub fn caller_class(&self, rbac: Rbac<'_>, policy: PolicyId, caller: &UserInfo) -> u64 {
        let installed = &self.policies[policy];
        let mut digest = Digest::of(installed.policy.caller_class(rbac, caller, None));
        installed.vocabulary.tell_apart(caller, &mut digest);
        digest.finish()
    }

    /// Whether the policy's rules read the caller, and something in the object that its name could be compared with.
    pub fn compares_caller(&self, policy: PolicyId) -> bool {
        let vocabulary = &self.policies[policy].vocabulary;
        vocabulary.mentions.caller
            && ["serviceaccountname", "namespace", "subjects", "labels[", "annotations"]
                .iter()
                .any(|word| vocabulary.has(word))
    }

    /// Each single request that takes the policy out of the way everywhere.
    pub fn removals(&self, rbac: Rbac<'_>, policy: PolicyId) -> Vec<Removal> {
        let installed = &self.policies[policy];
        let mut removals = bounds::catch_panic(|| installed.policy.removals(rbac)).unwrap_or_default();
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
