//! Finds the objects that made a difference: of those that a risk rests on, the ones that the other snapshot lacks or
//! has otherwise.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::blind_spots::BlindSpots;
use super::changed_object::{ChangedObject, ObjectChange};
use super::normalize;
use crate::analysis::risk::{Dependencies, Source, object_of, stable_id};
use crate::analysis::{Analysis, Subject};
use crate::authz::Evidence;
use crate::model::{Cluster, Collection, IdentityId, Key, Kind, Name, ObjectId, Phase, Pod, Workload, WorkloadId};

/// The kinds that come, go and change by themselves.
const VOLATILE_KINDS: [&str; 6] =
    ["Event", "Lease", "Endpoints", "EndpointSlice", "ControllerRevision", Collection::KIND];

/// One snapshot, held against the other.
pub struct ObjectDiff<'a> {
    pub own: &'a Analysis,
    other: &'a Analysis,
    /// What happened to an object that only this snapshot has.
    alone: ObjectChange,
    own_spots: BlindSpots<'a>,
    other_spots: BlindSpots<'a>,
    /// The other's workloads, under `KIND NAMESPACE/LASTING-NAME` and under their roles.
    workloads: OnceCell<FxHashMap<String, Vec<&'a Workload>>>,
}

/// The objects of a risk that differ: those that it needs, and those that might stand in its way.
#[derive(Clone, Default)]
pub struct Differences {
    pub needed: Vec<ChangedObject>,
    pub guards: Vec<ChangedObject>,
    pub entry: Option<ChangedObject>,
}

impl<'a> ObjectDiff<'a> {
    pub fn new(own: &'a Analysis, other: &'a Analysis, alone: ObjectChange) -> Self {
        let own_spots = BlindSpots::of(&own.cluster, &other.cluster);
        let other_spots = BlindSpots::of(&other.cluster, &own.cluster);
        Self { own, other, alone, own_spots, other_spots, workloads: OnceCell::new() }
    }

    pub fn differences(&self, dependencies: &Dependencies) -> Differences {
        let grants = dependencies.grants.iter().filter_map(|grant| self.grant(grant)).flatten();
        let workloads = dependencies.workloads.iter().filter_map(|&workload| self.workload(workload));
        let objects = |objects: &[ObjectId]| objects.iter().filter_map(|&id| self.object(id)).collect::<Vec<_>>();
        let missing = dependencies.missing.iter().filter_map(|(kind, namespace, name)| {
            let (other, object) = (&self.other.cluster, self.other.cluster.find(*kind, namespace, name)?);
            let change = match self.alone {
                _ if self.own_spots.hides(&other.objects[object].key) => ObjectChange::Unseen,
                ObjectChange::Added => ObjectChange::Removed,
                _ => ObjectChange::Added,
            };
            Some(ChangedObject::new(other, object, change))
        });
        let needed = grants.chain(workloads).chain(objects(&dependencies.objects)).chain(missing).collect();
        Differences {
            needed,
            guards: objects(&dependencies.guards),
            entry: dependencies.entry.and_then(|id| self.object(id)),
        }
    }

    /// For a node's risk that no edit explains: the node itself if it is in this snapshot alone, or else the workloads
    /// that are on it in this snapshot alone.
    pub fn placement(&self, source: Source<'_>) -> Vec<ChangedObject> {
        let (own, other) = (&self.own.cluster, &self.other.cluster);
        let node = match source.subject() {
            Subject::Node(node) => Some(node),
            Subject::Identity(identity) => own.node_of(identity),
            _ => None,
        };
        let Some(node) = node.map(|node| &own.nodes[node]) else { return Vec::new() };
        let Some(same) = other.node(&node.name) else {
            return node.object.map(|object| self.differing(object)).into_iter().collect();
        };
        let there = other.nodes[same].pods.iter().map(|&pod| &other.workloads[other.pods[pod].workload]);
        let there: BTreeSet<String> = there.map(|workload| stable_key(other, workload)).collect();
        let token_workloads =
            Dependencies::of_subject(self.own, source).workloads.into_iter().map(|id| &own.workloads[id]);
        let moved =
            token_workloads.filter(|workload| !there.contains(&stable_key(own, workload)) && !self.is_hidden(workload));
        moved
            .filter_map(|workload| Some(self.changed_object(stable_id::object(own, workload)?, ObjectChange::Moved)))
            .collect()
    }

    /// Every object that differs, whatever rests on it.
    pub fn all(&self) -> impl Iterator<Item = ChangedObject> {
        let own = &self.own.cluster;
        let objects = own.objects.iter().filter(|(_, object)| !VOLATILE_KINDS.contains(&&*object.key.kind));
        let objects = objects.filter_map(|(id, _)| self.object(id));
        objects.chain(own.workloads.ids().filter_map(|workload| self.workload(workload)))
    }

    /// The binding if it does not give the role to the subject there, and the role if it does not have the rule there.
    fn grant(&self, grant: &Evidence) -> Option<Vec<ChangedObject>> {
        let (own, other) = (&self.own.cluster, &self.other.cluster);
        let (Name::Identity(subject), role) = (grant.subject.as_ref()?, grant.role.as_ref()?) else { return None };
        let binding = object_of(own, grant.binding.as_ref()?)?;
        let scope = other.namespace(&role.namespace).filter(|_| !role.namespace.is_empty());
        let same_role = other.role(scope, &role.name).filter(|_| scope.is_some() || role.namespace.is_empty());

        let same_binding = counterpart(other, &own.objects[binding].key);
        let (rbac, scope) = (self.other.rbac(), &*own.objects[binding].key.namespace);
        let is_bound = |holder: IdentityId| {
            let mut bindings = other.identities[holder].bindings.iter().map(|&id| &other.bindings[id]);
            bindings.any(|known| {
                // A binding that a dump makes up is known only by what it gives.
                let is_like = self.is_approximate(binding) && *other.objects[known.object].key.namespace == *scope;
                Some(known.role) == same_role && (Some(known.object) == same_binding || is_like)
            })
        };
        let is_bound = other.identity(subject).is_some_and(|id| match self.is_approximate(binding) {
            true => rbac.subjects(id).any(is_bound),
            false => is_bound(id),
        });
        let by_binding = (!is_bound).then(|| self.differing(binding));

        let mut rules = same_role.into_iter().flat_map(|role| rbac.rules(role));
        let has_rule = rules.any(|(_, rule)| Some(rule) == grant.rule.as_ref());
        let roles = grant.aggregated_from.iter().chain([role]).filter(|_| !has_rule);
        let by_role = roles.filter_map(|role| object_of(own, role)).find(|&id| self.differs(id));
        Some(by_binding.into_iter().chain(by_role.map(|role| self.differing(role))).collect())
    }

    fn object(&self, id: ObjectId) -> Option<ChangedObject> {
        self.differs(id).then(|| {
            if self.is_approximate(id) { self.changed_object(id, ObjectChange::Unseen) } else { self.differing(id) }
        })
    }

    /// Workloads are compared apart, and a node that comes or goes is no edit.
    fn differs(&self, id: ObjectId) -> bool {
        let (object, other) = (&self.own.cluster.objects[id], &self.other.cluster);
        match (object.key.typed_kind(), counterpart(other, &object.key)) {
            (Some(kind), _) if kind == Kind::Pod || Kind::CONTROLLERS.contains(&kind) => false,
            (_, Some(same)) => !normalize::objects_agree(object, &other.objects[same]),
            (kind, None) => kind != Some(Kind::Node),
        }
    }

    fn workload(&self, id: WorkloadId) -> Option<ChangedObject> {
        let (own, other) = (&self.own.cluster, &self.other.cluster);
        let (workload, object) = (&own.workloads[id], stable_id::object(own, &own.workloads[id])?);
        let same = counterpart(other, &own.objects[object].key);
        if same.is_some_and(|same| normalize::is_copy(&own.objects[object], &other.objects[same])) {
            return None;
        }
        let keys =
            |cluster, workload| [Some(stable_key(cluster, workload)), stable_id::workload_role(cluster, workload)];
        let known = self.workloads.get_or_init(|| {
            let mut known: FxHashMap<_, Vec<_>> = FxHashMap::default();
            for workload in other.workloads.rows() {
                keys(other, workload)
                    .into_iter()
                    .flatten()
                    .for_each(|key| known.entry(key).or_default().push(workload));
            }
            known
        });

        let [by_name, by_role] = keys(own, workload).map(|key| key.and_then(|key| known.get(&key)));
        let twins = by_name.or(by_role).map_or(&[][..], Vec::as_slice);
        if twins.iter().any(|twin| normalize::workloads_agree(workload, twin)) {
            return None;
        }
        let change = if by_name.is_some() || same.is_some() { ObjectChange::Changed } else { self.alone };
        let unseen = self.is_hidden(workload).then(|| self.changed_object(object, ObjectChange::Unseen));
        let unseen = unseen.or_else(|| twins.iter().find_map(|twin| self.hidden_controller(workload, twin)));
        unseen.or_else(|| Some(self.changed_object(object, change)))
    }

    /// Whether the other snapshot would have nothing to compare the workload with, even if nothing had changed.
    fn is_hidden(&self, workload: &Workload) -> bool {
        let own = &self.own.cluster;
        let is_hidden = |id: ObjectId| self.other_spots.hides(&own.objects[id].key) || self.is_approximate(id);
        let is_idle = |pod: &Pod| pod.phase != Phase::Running && self.other_spots.hides_idle_pods();
        workload.object.is_none_or(is_hidden)
            && pods(own, workload).all(|pod| is_idle(pod) || pod.object.is_some_and(is_hidden))
    }

    /// The controller that one of the two lacks only as its snapshot hides it, if the pods show no change.
    fn hidden_controller(&self, workload: &Workload, twin: &Workload) -> Option<ChangedObject> {
        let (own, other) = ((&self.own.cluster, workload), (&self.other.cluster, twin));
        let ((whole, known), (partial, inferred), spots) =
            if twin.object.is_none() { (own, other, &self.other_spots) } else { (other, own, &self.own_spots) };
        let controller = known.object.filter(|&id| inferred.object.is_none() && spots.hides(&whole.objects[id].key))?;
        let pod = pods(partial, inferred).next()?;
        let agree = pods(whole, known).any(|same| normalize::pods_agree(pod, same));
        agree.then(|| ChangedObject::new(whole, controller, ObjectChange::Unseen))
    }

    fn is_approximate(&self, id: ObjectId) -> bool {
        let key = &self.own.cluster.objects[id].key;
        self.own_spots.approximates(key) || self.other_spots.approximates(key)
    }

    fn differing(&self, id: ObjectId) -> ChangedObject {
        let key = &self.own.cluster.objects[id].key;
        match counterpart(&self.other.cluster, key) {
            Some(_) => self.changed_object(id, ObjectChange::Changed),
            None if self.other_spots.hides(key) => self.changed_object(id, ObjectChange::Unseen),
            None => self.changed_object(id, self.alone),
        }
    }

    /// An object that both snapshots have is shown where the newer one has it.
    fn changed_object(&self, id: ObjectId, change: ObjectChange) -> ChangedObject {
        let (own, other) = (&self.own.cluster, &self.other.cluster);
        let newer = counterpart(other, &own.objects[id].key).filter(|_| self.alone == ObjectChange::Removed);
        newer.map_or_else(|| ChangedObject::new(own, id, change), |same| ChangedObject::new(other, same, change))
    }
}

fn counterpart(cluster: &Cluster, key: &Key) -> Option<ObjectId> {
    cluster.object(&key.group, &key.kind, &key.namespace, &key.name)
}

/// Without stand-ins.
fn pods<'a>(cluster: &'a Cluster, workload: &'a Workload) -> impl Iterator<Item = &'a Pod> {
    workload.pods.iter().map(|&pod| &cluster.pods[pod]).filter(|pod| pod.object.is_some())
}

fn stable_key(cluster: &Cluster, workload: &Workload) -> String {
    let kind = stable_id::workload_kind(cluster, workload);
    format!("{kind} {}/{}", cluster.namespaces[workload.namespace].name, stable_id::workload_name(cluster, workload))
}
