//! What a plan must leave alone: what the user pins, the administrators, and what the cluster would put back.

use std::fmt;

use rustc_hash::{FxHashMap, FxHashSet};
use wildmatch::WildMatch;

use super::FixError;
use super::measure::{self, Measure, TemplateEdit};
use crate::analysis::standing::Judge;
use crate::analysis::{Settings, Standing, Subject};
use crate::cluster::name::NODES;
use crate::cluster::{BOOTSTRAPPING, Binding, IdentityId, Key, Kind, ObjectId, Principal, Role};
use crate::rbac::Rbac;

const ADD_ONS: &str = "add-ons";

/// Why something stays.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Why {
    Pinned(String),
    Expected,
    LastAdmin,
    Reconciled,
    /// Kubelets have no other way to do their work, until the API server is started with this.
    Flag(&'static str),
}

impl fmt::Display for Why {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pinned(pin) => write!(f, "pinned by `{pin}`"),
            Self::Expected => f.write_str("the control plane or a declared admin has it"),
            Self::LastAdmin => f.write_str("it is the last human admin; declare it with `--admin`"),
            Self::Reconciled => f.write_str("the API server or the installer would put it back"),
            Self::Flag(flag) => write!(f, "only the API server's flag `{flag}` can close it"),
        }
    }
}

#[derive(Default)]
pub struct Pins {
    objects: FxHashMap<Key, Why>,
    /// These keep every role that they have.
    subjects: FxHashMap<Principal, Why>,
    /// The pods of these accounts keep their tokens and their privileges.
    working: FxHashMap<Principal, Why>,
    /// These accounts are not held to their own nodes.
    roaming: FxHashMap<Principal, Why>,
    /// The subjects that built-in bindings come with.
    defaults: FxHashMap<(Key, Principal), Why>,
}

/// The pin that keeps the measure out of a plan.
pub fn against(measure: &Measure) -> String {
    match measure {
        Measure::OwnNode(account) => own_node_pin(account),
        other => other.object().map(pin_of).unwrap_or_default(),
    }
}

fn own_node_pin(account: &Principal) -> String {
    account.to_string().replacen("sa:", "own-node:", 1)
}

fn pin_of(key: &Key) -> String {
    let prefix = match key.typed_kind() {
        Some(Kind::Namespace) => "ns".to_owned(),
        Some(kind) if Kind::CONTROLLERS.contains(&kind) => "workload".to_owned(),
        _ => key.kind.to_lowercase(),
    };
    let slash = if key.namespace.is_empty() { "" } else { "/" };
    format!("{prefix}:{}{slash}{}", key.namespace, key.name)
}

/// The control plane and the installers name their own users, groups and roles so.
fn is_system(name: &str) -> bool {
    ["system:", "kubeadm:", "eks:"].iter().any(|prefix| name.starts_with(prefix))
}

fn is_reconciled(role: &Role) -> bool {
    role.labels.contains_key(BOOTSTRAPPING)
        || role.labels.get("addonmanager.kubernetes.io/mode").is_some_and(|mode| mode == "Reconcile")
        || role.name.starts_with("kubeadm:")
        || role.name.starts_with("eks:")
}

impl Pins {
    pub fn new(rbac: Rbac<'_>, settings: &Settings, given: &[String]) -> Result<Self, FixError> {
        let (cluster, judge, mut pins) = (rbac.cluster, Judge::new(rbac.cluster, settings), Self::default());
        let standing = |id: IdentityId| judge.standing(Subject::Identity(id));
        for pin in given {
            let why = Why::Pinned(pin.clone());
            if pin == ADD_ONS {
                let privileged = settings.privileged_ids(cluster);
                let is_system = |id| cluster.identities[id].namespace.is_some_and(|home| privileged.contains(&home));
                let add_ons = cluster.identities.ids().filter(|&id| standing(id) == Standing::AddOn || is_system(id));
                add_ons.for_each(|id| pins.keep_subject(rbac, id, &why));
            } else if pins.keep_matching(rbac, &WildMatch::new(pin), &why) == 0 {
                return Err(FixError::UnknownPin(pin.clone()));
            }
        }
        for id in cluster.identities.ids().filter(|&id| standing(id) == Standing::Expected) {
            pins.keep_subject(rbac, id, &Why::Expected);
        }
        if let Some(kubelets) = cluster.group(NODES).filter(|_| !rbac.nodes.authorizer) {
            pins.keep_subject(rbac, kubelets, &Why::Flag("--authorization-mode=Node,RBAC"));
        }
        pins.keep_an_admin(rbac);
        pins.keep_built_ins(rbac);
        Ok(pins)
    }

    /// Keeps all that the pattern names, and says how many things that is.
    fn keep_matching(&mut self, rbac: Rbac<'_>, pattern: &WildMatch, why: &Why) -> usize {
        let (cluster, mut count) = (rbac.cluster, 0);
        for (id, identity) in cluster.identities.iter() {
            if pattern.matches(&identity.principal.to_string()) {
                self.keep_subject(rbac, id, why);
                count += 1;
            } else if identity.namespace.is_some() && pattern.matches(&own_node_pin(&identity.principal)) {
                self.roaming.insert(identity.principal.clone(), why.clone());
                count += 1;
            }
        }
        let namespaces = cluster.namespaces.ids().map(|id| measure::namespace_key(cluster, id));
        let objects = cluster.objects.rows().map(|object| object.key.clone());
        // An account is pinned as `sa:`, with its grants.
        let keys = objects.chain(namespaces).filter(|key| key.typed_kind() != Some(Kind::ServiceAccount));
        let keys: FxHashSet<Key> = keys.filter(|key| pattern.matches(&pin_of(key))).collect();
        let is_named = |object: ObjectId| keys.contains(&cluster.objects[object].key);
        // A pinned role is of no use without its bindings.
        for binding in cluster.bindings.rows() {
            let roles = rbac.rules(binding.role).map(|(rule, _)| rule.role).chain([binding.role]);
            if is_named(binding.object) || roles.filter_map(|role| cluster.roles[role].object).any(is_named) {
                self.keep_binding(rbac, binding, why);
            }
        }
        count += keys.len();
        keys.into_iter().for_each(|key| _ = self.objects.entry(key).or_insert_with(|| why.clone()));
        count
    }

    fn keep_subject(&mut self, rbac: Rbac<'_>, id: IdentityId, why: &Why) {
        let identity = &rbac.cluster.identities[id];
        for kept in [&mut self.subjects, &mut self.working] {
            kept.entry(identity.principal.clone()).or_insert_with(|| why.clone());
        }
        identity.bindings.iter().for_each(|&binding| self.keep_rules(rbac, &rbac.cluster.bindings[binding], why));
    }

    fn keep_binding(&mut self, rbac: Rbac<'_>, binding: &Binding, why: &Why) {
        self.objects.entry(rbac.cluster.objects[binding.object].key.clone()).or_insert_with(|| why.clone());
        for &subject in &binding.subjects {
            self.working.entry(rbac.cluster.identities[subject].principal.clone()).or_insert_with(|| why.clone());
        }
        self.keep_rules(rbac, binding, why);
    }

    /// An aggregated role has its rules from others.
    fn keep_rules(&mut self, rbac: Rbac<'_>, binding: &Binding, why: &Why) {
        for source in rbac.rules(binding.role).filter_map(|(rule, _)| rbac.cluster.roles[rule.role].object) {
            self.objects.entry(rbac.cluster.objects[source].key.clone()).or_insert_with(|| why.clone());
        }
    }

    /// The certificates of `system:masters` are for emergencies, so they do not count. A group outlasts a user.
    fn keep_an_admin(&mut self, rbac: Rbac<'_>) {
        let humans = rbac.cluster.identities.iter().filter(|&(id, identity)| {
            matches!(&identity.principal, Principal::User(name) | Principal::Group(name) if !is_system(name))
                && rbac.admin_grant(id).is_some()
        });
        let rank =
            |principal: &Principal| (!self.working.contains_key(principal), matches!(principal, Principal::User(_)));
        if let Some((id, _)) = humans.min_by_key(|(_, identity)| rank(&identity.principal)) {
            self.keep_subject(rbac, id, &Why::LastAdmin);
        }
    }

    fn keep_built_ins(&mut self, rbac: Rbac<'_>) {
        let cluster = rbac.cluster;
        for object in cluster.roles.rows().filter(|role| is_reconciled(role)).filter_map(|role| role.object) {
            self.objects.entry(cluster.objects[object].key.clone()).or_insert(Why::Reconciled);
        }
        // Reconciling puts back a binding's own subjects, but none that someone has added to it.
        let is_default = |principal: &&Principal| match principal {
            Principal::Account { namespace, .. } => namespace == "kube-system",
            other => is_system(other.short_name()),
        };
        for binding in cluster.bindings.rows().filter(|binding| binding.built_in) {
            for subject in binding.subjects.iter().map(|&id| &cluster.identities[id].principal).filter(is_default) {
                self.defaults.insert((cluster.objects[binding.object].key.clone(), subject.clone()), Why::Reconciled);
            }
        }
    }

    pub fn forbid(&self, rbac: Rbac<'_>, measure: &Measure) -> Option<&Why> {
        let cluster = rbac.cluster;
        let working = |key: &Key| {
            let account = cluster.workloads[measure::workload(cluster, key)?].account;
            self.working.get(&cluster.identities[account].principal)
        };
        let own = measure.object().and_then(|key| self.objects.get(key));
        own.or_else(|| match measure {
            Measure::RemoveSubject { binding, subject, .. } => {
                self.subjects.get(subject).or_else(|| self.defaults.get(&(binding.clone(), subject.clone())))
            }
            Measure::OwnNode(account) => self.roaming.get(account),
            Measure::Template(_, TemplateEdit::Dedicate(nodes)) => {
                nodes.iter().find_map(|node| self.objects.get(&measure::key(Kind::Node, "", node)))
            }
            Measure::Template(key, _) | Measure::DeletePod(key) => working(key),
            Measure::DeleteSecret(_) | Measure::Revoke { .. } | Measure::PodSecurity(_) => None,
        })
    }
}
