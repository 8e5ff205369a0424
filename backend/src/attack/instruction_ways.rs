//! Who may give each instruction to an operator: the ways to write its object, and what else it needs.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::fact::{Fact, FactId, Scope, WayId};
use super::instruction_guards::InstructionGuards;
use super::instruction_ref::{InstructionRef, InstructionWay};
use super::offers::Offers;
use super::operator_pod;
use crate::admission::request::admission_request::{Operation, Target};
use crate::authz::resource::{RELABEL_NAMESPACE, SECRETS, intern};
use crate::authz::{Access, Resource, Verb};
use crate::model::{Cluster, Id, Kind, NamespaceId, ObjectId};
use crate::operators::rule::CustomKind;
use crate::operators::{Case, Effect, Gain, Instruction, Need, Reconfiguration, Template, Written, is_listed};

/// A controller that is built into the platform has no pod of its own, and does its work in Jobs.
const GUARDED_JOB: &str = "admission must accept the Job that does the work, and its pod";

/// A way to write the object.
struct Write {
    can: FactId,
    object: Option<ObjectId>,
    is_change: bool,
    /// The permission to delete the object first.
    deletion: Option<FactId>,
    precondition: Option<String>,
}

impl Write {
    fn creation(can: FactId) -> Self {
        Self { can, object: None, is_change: false, deletion: None, precondition: None }
    }

    fn change(can: FactId, object: Option<ObjectId>) -> Self {
        Self { object, is_change: true, ..Self::creation(can) }
    }
}

/// One way to meet all of an instruction's needs.
#[derive(Clone, Default)]
struct Needs {
    facts: Vec<FactId>,
    preconditions: Vec<String>,
}

/// Fills in `Offers::instruction_ways`.
pub fn steps(offers: &mut Offers<'_>) {
    let operators = offers.operators;
    for instruction in operators.instructions() {
        let Some(kind) = instruction.case.kind() else { continue };
        let resource = kind.resource();
        let of_effect = OnceCell::new();
        for namespace in namespaces(offers, instruction, kind) {
            let writes = Place { kind, resource, namespace }.writes(offers, &instruction.case);
            if writes.is_empty() {
                continue;
            }
            let of_effect = *of_effect.get_or_init(|| precondition_of_effect(offers, instruction));
            for mut needs in ways_to_meet_needs(offers, instruction) {
                needs.preconditions.extend(of_effect.map(str::to_owned));
                for write in &writes {
                    add_way(offers, instruction, namespace, write, &needs);
                }
            }
        }
    }
}

fn precondition_of_effect(offers: &Offers<'_>, instruction: &Instruction) -> Option<&'static str> {
    match &instruction.effect {
        Effect::RunsPod(pod) => operator_pod::precondition(offers.cluster, pod),
        _ => (instruction.case.controller.workload.is_none() && has_guarded_jobs(offers)).then_some(GUARDED_JOB),
    }
}

fn add_way(offers: &mut Offers<'_>, instruction: &Arc<Instruction>, namespace: Scope, write: &Write, needs: &Needs) {
    let clauses = instruction.depends_on.iter().chain(&write.precondition).chain(&needs.preconditions);
    let clauses: Vec<&str> = clauses.map(String::as_str).collect();
    let fact = Fact::Instructs(WayId::new(offers.instruction_ways.len()), write.can);
    offers.imply(&[write.can], [fact]);
    let way = InstructionWay {
        fact: offers.fact(fact),
        instruction: InstructionRef { instruction: instruction.clone(), namespace, object: write.object },
        is_change: write.is_change,
        further_needs: write.deletion.iter().chain(&needs.facts).copied().collect(),
        precondition: (!clauses.is_empty()).then(|| intern(&clauses.join("; "))),
    };
    offers.instruction_ways.push(way);
}

/// Where the object is written. An instruction that holds in any namespace is given in each that a RoleBinding allows,
/// and in a few that stand for all the others, unless a policy could tell them apart.
fn namespaces(offers: &mut Offers<'_>, instruction: &Instruction, kind: CustomKind<'_>) -> BTreeSet<Scope> {
    let case = &instruction.case;
    if case.namespace.is_some() || !kind.is_namespaced() {
        return [case.namespace].into();
    }
    let cluster = offers.cluster;
    let resource = kind.resource();
    let accesses = [resource.create(), resource.create_by_apply(), resource.modify()];
    let mut scopes: BTreeSet<Scope> = accesses.into_iter().flat_map(|access| offers.scopes(access)).collect();
    if !scopes.remove(&None) {
        return scopes;
    }
    if guards(offers, case).watch(kind, &[Operation::Create, Operation::Update]) {
        scopes.extend(cluster.namespaces.ids().map(Some));
    } else {
        let with_objects = cluster.all(kind.group, kind.name).map(|(_, own)| cluster.namespace(&own.key.namespace));
        let controllers = case.controller.workload.map(|workload| cluster.workloads[workload].namespace);
        scopes.extend(with_objects.chain([ordinary_namespace(cluster), controllers]).flatten().map(Some));
    }
    scopes
}

fn ordinary_namespace(cluster: &Cluster) -> Option<NamespaceId> {
    let is_built_in = |name: &str| name == "default" || name.starts_with("kube-");
    cluster.namespaces.ids().min_by_key(|&id| is_built_in(&cluster.namespaces[id].name))
}

/// The objects of one kind in one namespace.
#[derive(Clone, Copy)]
struct Place<'a> {
    kind: CustomKind<'a>,
    resource: Resource,
    namespace: Scope,
}

impl Place<'_> {
    fn writes(self, offers: &mut Offers<'_>, case: &Case) -> Vec<Write> {
        match &case.written {
            Written::Any => {
                // Where the rule gives the object's name, and that is taken, no other object will do.
                if let Some(object) = self.named_by_example(offers, case) {
                    let mut writes = self.writes_of(offers, object);
                    writes.retain(|write| !self.kind.rule.immutable || write.deletion.is_some());
                    return writes;
                }
                let mut writes: Vec<Write> = self.creations(offers).into_iter().map(Write::creation).collect();
                if !self.kind.rule.immutable {
                    writes.extend(self.changes(offers, case));
                }
                writes
            }
            Written::Existing(object) => self.writes_of(offers, *object),
            Written::Absent(name) => {
                let precondition = (!self.is_listed(offers.cluster)).then(|| {
                    format!(
                        "the {} {name} must not exist yet, and the snapshot does not show that kind",
                        self.kind.name
                    )
                });
                let write = |can| Write { precondition: precondition.clone(), ..Write::creation(can) };
                self.creations_of(offers, name).into_iter().map(write).collect()
            }
        }
    }

    fn named_by_example(self, offers: &Offers<'_>, case: &Case) -> Option<ObjectId> {
        let template = field(field(&case.power().example, "metadata")?, "name")?;
        // A name that is made from the step's target differs from step to step, and has no value here.
        let name = case.fill(offers.rbac, template, &Gain::default()).ok()?;
        self.object(offers.cluster, name.as_str()?)
    }

    fn creations(self, offers: &mut Offers<'_>) -> Vec<FactId> {
        let mut ways = Vec::from_iter(offers.can(self.resource.create(), self.namespace));
        for name in offers.names(self.resource.create_by_apply(), self.namespace) {
            if self.object(offers.cluster, &name).is_none() {
                ways.extend(self.can_apply(offers, &name));
            }
        }
        ways
    }

    fn creations_of(self, offers: &mut Offers<'_>, name: &str) -> Vec<FactId> {
        let mut ways = Vec::from_iter(offers.can(self.resource.create(), self.namespace));
        if offers.names(self.resource.create_by_apply(), self.namespace).iter().any(|own| own == name) {
            ways.extend(self.can_apply(offers, name));
        }
        ways
    }

    /// A POST has no name for a rule to match, but a server-side apply has.
    fn can_apply(self, offers: &mut Offers<'_>, name: &str) -> Option<FactId> {
        let patch = self.resource.to(&[Verb::Patch]);
        offers.can_both(self.namespace, (self.resource.create_by_apply(), Some(name)), (patch, Some(name)))
    }

    /// The ways to change any object that exists.
    fn changes(self, offers: &mut Offers<'_>, case: &Case) -> Vec<Write> {
        let cluster = offers.cluster;
        let modify = self.resource.modify();
        let on_named = offers.can_on_each(modify, self.namespace);
        if !self.is_listed(cluster) {
            let precondition =
                format!("such an object must exist, and the snapshot does not show the kind {}", self.kind.name);
            let ways = offers.can(modify, self.namespace).into_iter().chain(on_named.into_iter().map(|(_, can)| can));
            return ways
                .map(|can| Write { precondition: Some(precondition.clone()), ..Write::change(can, None) })
                .collect();
        }
        let mut writes = Vec::new();
        let mut objects = cluster.all_in(self.kind.group, self.kind.name, self.namespace_name(cluster)).peekable();
        if objects.peek().is_some()
            && let Some(can) = offers.can(modify, self.namespace)
        {
            // A policy may protect one object and not another.
            let count = if guards(offers, case).watch(self.kind, &[Operation::Update]) { usize::MAX } else { 1 };
            writes.extend(objects.take(count).map(|object| Write::change(can, Some(object))));
        }
        for (name, can) in on_named {
            writes.extend(self.object(cluster, &name).map(|object| Write::change(can, Some(object))));
        }
        writes
    }

    /// The ways to change the object, or to delete it and create another of its name.
    fn writes_of(self, offers: &mut Offers<'_>, object: ObjectId) -> Vec<Write> {
        let cluster = offers.cluster;
        let name = &cluster.objects[object].key.name;
        let changes = offers.can_on(self.resource.modify(), self.namespace, name);
        let mut writes = Vec::from_iter(changes.map(|can| Write::change(can, Some(object))));
        for access in [self.resource.delete(), self.resource.to(&[Verb::DeleteCollection])] {
            if let deletion @ Some(_) = offers.can_on(access, self.namespace, name) {
                let replacement = |can| Write { deletion, ..Write::change(can, Some(object)) };
                writes.extend(self.creations_of(offers, name).into_iter().map(replacement));
            }
        }
        writes
    }

    fn is_listed(self, cluster: &Cluster) -> bool {
        is_listed(cluster, self.kind.group, self.kind.name)
    }

    fn object(self, cluster: &Cluster, name: &str) -> Option<ObjectId> {
        cluster.object(self.kind.group, self.kind.name, self.namespace_name(cluster), name)
    }

    fn namespace_name(self, cluster: &Cluster) -> &str {
        self.namespace.map_or("", |namespace| &cluster.namespaces[namespace].name)
    }
}

fn field<'a>(template: &'a Template, name: &str) -> Option<&'a Template> {
    let Template::Map(entries) = template else { return None };
    entries.iter().find(|(key, _)| matches!(key, Template::Literal(key) if key == name)).map(|(_, value)| value)
}

fn has_guarded_jobs(offers: &Offers<'_>) -> bool {
    !offers.policies.watchers_of_any(&[Kind::Job, Kind::Pod].map(|kind| Target::of(Operation::Create, kind))).is_empty()
}

fn guards<'a>(offers: &Offers<'a>, case: &'a Case) -> InstructionGuards<'a> {
    InstructionGuards { cluster: offers.cluster, policies: offers.policies, case }
}

fn ways_to_meet_needs(offers: &mut Offers<'_>, instruction: &Instruction) -> Vec<Needs> {
    let mut all = vec![Needs::default()];
    for &need in &instruction.needs {
        let ways = match need {
            Need::Permission(access, scope) => {
                let precondition = unjudged_write(offers, instruction, access);
                Vec::from_iter(offers.can(access, scope).map(|can| (can, precondition)))
            }
            Need::NewSecretIn(namespace) => ways_to_read_a_new_secret(offers, namespace),
            Need::Reconfiguration(change) => ways_to_make(offers, change).into_iter().map(|can| (can, None)).collect(),
        };
        let with_way = |needs: &Needs, (fact, precondition): &(FactId, Option<String>)| {
            let mut needs = needs.clone();
            needs.facts.push(*fact);
            needs.preconditions.extend(precondition.clone());
            needs
        };
        all = all.iter().flat_map(|needs| ways.iter().map(move |way| with_way(needs, way))).collect();
    }
    all
}

/// A rule has no example of the request that a need is for, so no policy can be asked about it.
fn unjudged_write(offers: &Offers<'_>, instruction: &Instruction, access: Access) -> Option<String> {
    let operation = match access.verbs {
        _ if !offers.has_policies => return None,
        [Verb::Create] => Operation::Create,
        [Verb::Patch | Verb::Update] => Operation::Update,
        [Verb::Delete] => Operation::Delete,
        _ => return None,
    };
    let resource = access.resource;
    let (version, kind) = match instruction.case.rule.all_kinds().find(|kind| kind.resource() == resource.sub("")) {
        Some(kind) => (kind.version(), kind.name),
        None => ("v1", offers.policies.discovery.kind(resource).unwrap_or_default()),
    };
    let watchers = guards(offers, &instruction.case).watchers(&[Target::new(operation, resource, version, kind)]);
    (!watchers.is_empty()).then(|| format!("the policies on {resource} must admit the request to {access}"))
}

fn ways_to_make(offers: &mut Offers<'_>, change: Reconfiguration) -> Vec<FactId> {
    let cluster = offers.cluster;
    match change {
        Reconfiguration::Labels(namespace) => {
            let name = &cluster.namespaces[namespace].name;
            RELABEL_NAMESPACE.into_iter().filter_map(|access| offers.can_on(access, Some(namespace), name)).collect()
        }
        Reconfiguration::ConfigMap(object) => {
            let key = &cluster.objects[object].key;
            let modify = Resource::of(Kind::ConfigMap).modify();
            Vec::from_iter(offers.can_on(modify, cluster.namespace(&key.namespace), &key.name))
        }
    }
}

fn ways_to_read_a_new_secret(offers: &mut Offers<'_>, namespace: NamespaceId) -> Vec<(FactId, Option<String>)> {
    let mut ways = vec![(offers.fact(Fact::AnySecret(Some(namespace))), None)];
    let named = offers.can_on_each(SECRETS.to(&[Verb::Get, Verb::List, Verb::Watch]), Some(namespace));
    let precondition = "the operator must write the Secret under a name that the attacker may read";
    ways.extend(named.into_iter().map(|(_, can)| (can, Some(precondition.to_owned()))));
    ways
}
