//! Finds the objects that made a difference: of those that a risk rests on, the ones that the other snapshot lacks or
//! has otherwise.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::essence;
use crate::analysis::risk::{Grounds, Source, lasting, object_of};
use crate::analysis::{Analysis, Subject};
use crate::cluster::{Cluster, Collection, Key, Kind, Name, ObjectId, Workload, WorkloadId};
use crate::rbac::{Evidence, Reference};

/// The kinds that come, go and change by themselves.
const RESTLESS: [&str; 6] = ["Event", "Lease", "Endpoints", "EndpointSlice", "ControllerRevision", Collection::KIND];

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, strum::Display, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Deed {
    #[strum(to_string = "was added")]
    Added,
    #[strum(to_string = "was removed")]
    Removed,
    #[strum(to_string = "was changed")]
    Changed,
    #[strum(to_string = "runs on other nodes")]
    Moved,
    /// Only one snapshot has it, but the other has a gap where it would be.
    #[strum(to_string = "lies in a gap of one snapshot")]
    Unseen,
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, utoipa::ToSchema)]
pub struct Culprit {
    pub kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub name: String,
    pub change: Deed,
    /// Its file and line. Exports leave it out, so that the same clusters give the same diff in any form.
    #[serde(skip)]
    pub origin: Option<String>,
}

impl Culprit {
    fn new(cluster: &Cluster, object: ObjectId, change: Deed) -> Self {
        let Reference { kind, namespace, name, origin, .. } = Reference::to(cluster, object);
        Self { kind, namespace, name, change, origin }
    }

    pub fn object(&self) -> Reference {
        Reference { kind: self.kind.clone(), namespace: self.namespace.clone(), name: self.name.clone(), origin: None }
    }

    /// An account or a namespace comes and goes with what is in it, and that is what did it.
    pub fn is_incidental(&self) -> bool {
        self.change != Deed::Changed && matches!(self.kind.parse(), Ok(Kind::ServiceAccount | Kind::Namespace))
    }
}

/// One snapshot, held against the other.
pub struct Viewpoint<'a> {
    pub own: &'a Analysis,
    other: &'a Analysis,
    /// What happened to an object that only this snapshot has.
    alone: Deed,
    other_collection: Collection,
    /// The other's workloads, under `NAMESPACE/LASTING-NAME` and under their roles.
    workloads: OnceCell<FxHashMap<String, Vec<&'a Workload>>>,
}

/// The objects of a risk that differ: those that it needs, and those that might stand in its way.
#[derive(Clone, Default)]
pub struct Differences {
    pub needed: Vec<Culprit>,
    pub guards: Vec<Culprit>,
    pub entry: Option<Culprit>,
}

impl<'a> Viewpoint<'a> {
    pub fn new(own: &'a Analysis, other: &'a Analysis, alone: Deed) -> Self {
        Self { own, other, alone, other_collection: other.cluster.collection(), workloads: OnceCell::new() }
    }

    pub fn differences(&self, grounds: &Grounds) -> Differences {
        let grants = grounds.grants.iter().filter_map(|grant| self.grant(grant)).flatten();
        let workloads = grounds.workloads.iter().filter_map(|&workload| self.workload(workload));
        let objects = |objects: &[ObjectId]| objects.iter().filter_map(|&id| self.object(id)).collect::<Vec<_>>();
        let missing = grounds.missing.iter().filter_map(|(kind, namespace, name)| {
            let change = if self.alone == Deed::Added { Deed::Removed } else { Deed::Added };
            Some(Culprit::new(&self.other.cluster, self.other.cluster.find(*kind, namespace, name)?, change))
        });
        let needed = grants.chain(workloads).chain(objects(&grounds.objects)).chain(missing).collect();
        Differences { needed, guards: objects(&grounds.guards), entry: grounds.entry.and_then(|id| self.object(id)) }
    }

    /// For a node's risk that no edit explains: the node itself if it is in this snapshot alone, or else the workloads
    /// that are on it in this snapshot alone.
    pub fn placement(&self, source: Source<'_>) -> Vec<Culprit> {
        let (own, other) = (&self.own.cluster, &self.other.cluster);
        let node = match source.subject() {
            Subject::Node(node) => Some(node),
            Subject::Identity(identity) => own.node_of(identity),
            _ => None,
        };
        let Some(node) = node.map(|node| &own.nodes[node]) else { return Vec::new() };
        let Some(same) = other.node(&node.name) else {
            return node.object.map(|object| self.culprit(object, self.alone)).into_iter().collect();
        };
        let there = other.nodes[same].pods.iter().map(|&pod| &other.workloads[other.pods[pod].workload]);
        let there: BTreeSet<String> = there.map(|workload| lasting_key(other, workload)).collect();
        let carriers = Grounds::of_subject(self.own, source).workloads.into_iter().map(|id| &own.workloads[id]);
        let moved = carriers.filter(|workload| !there.contains(&lasting_key(own, workload)));
        moved.filter_map(|workload| Some(self.culprit(lasting::object(own, workload)?, Deed::Moved))).collect()
    }

    /// Every object that differs, whatever rests on it.
    pub fn all(&self) -> impl Iterator<Item = Culprit> {
        let own = &self.own.cluster;
        let objects = own.objects.iter().filter(|(_, object)| !RESTLESS.contains(&&*object.key.kind));
        let objects = objects.filter_map(|(id, _)| self.object(id));
        objects.chain(own.workloads.ids().filter_map(|workload| self.workload(workload)))
    }

    /// The binding if it does not give the role to the subject there, and the role if it does not have the rule there.
    fn grant(&self, grant: &Evidence) -> Option<Vec<Culprit>> {
        let (own, other) = (&self.own.cluster, &self.other.cluster);
        let (Name::Identity(subject), role) = (grant.subject.as_ref()?, grant.role.as_ref()?) else { return None };
        let binding = object_of(own, grant.binding.as_ref()?)?;
        let scope = other.namespace(&role.namespace).filter(|_| !role.namespace.is_empty());
        let same_role = other.role(scope, &role.name).filter(|_| scope.is_some() || role.namespace.is_empty());

        let same_binding = counterpart(other, &own.objects[binding].key);
        let bindings = other.identity(subject).into_iter().flat_map(|id| &other.identities[id].bindings);
        let mut bindings = bindings.map(|&id| &other.bindings[id]);
        let is_bound = bindings.any(|known| Some(known.object) == same_binding && Some(known.role) == same_role);
        let by_binding = (!is_bound).then(|| self.differing(binding));

        let mut rules = same_role.into_iter().flat_map(|role| self.other.rbac().rules(role));
        let has_rule = rules.any(|(_, rule)| Some(rule) == grant.rule.as_ref());
        let mut roles = grant.aggregated_from.iter().chain([role]).filter(|_| !has_rule);
        let by_role = roles.find_map(|role| self.object(object_of(own, role)?));
        Some(by_binding.into_iter().chain(by_role).collect())
    }

    /// Workloads are compared apart, and a node that comes or goes is no edit.
    fn object(&self, id: ObjectId) -> Option<Culprit> {
        let (object, other) = (&self.own.cluster.objects[id], &self.other.cluster);
        let differs = match (object.key.typed_kind(), counterpart(other, &object.key)) {
            (Some(kind), _) if kind == Kind::Pod || Kind::CONTROLLERS.contains(&kind) => false,
            (_, Some(same)) => !essence::objects_agree(object, &other.objects[same]),
            (kind, None) => kind != Some(Kind::Node),
        };
        differs.then(|| self.differing(id))
    }

    fn workload(&self, id: WorkloadId) -> Option<Culprit> {
        let (own, other) = (&self.own.cluster, &self.other.cluster);
        let (workload, object) = (&own.workloads[id], lasting::object(own, &own.workloads[id])?);
        if counterpart(other, &own.objects[object].key)
            .is_some_and(|same| essence::is_copy(&own.objects[object], &other.objects[same]))
        {
            return None;
        }
        let keys =
            |cluster, workload| [Some(lasting_key(cluster, workload)), lasting::workload_role(cluster, workload)];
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
        if by_name.or(by_role).into_iter().flatten().any(|same| essence::workloads_agree(workload, same)) {
            return None;
        }
        Some(if by_name.is_some() { self.culprit(object, Deed::Changed) } else { self.differing(object) })
    }

    fn differing(&self, id: ObjectId) -> Culprit {
        let key = &self.own.cluster.objects[id].key;
        match counterpart(&self.other.cluster, key) {
            Some(_) => self.culprit(id, Deed::Changed),
            None if self.other_collection.gap(&key.group, &key.kind).is_some() => self.culprit(id, Deed::Unseen),
            None => self.culprit(id, self.alone),
        }
    }

    /// An object that both snapshots have is shown where the newer one has it.
    fn culprit(&self, id: ObjectId, change: Deed) -> Culprit {
        let (own, other) = (&self.own.cluster, &self.other.cluster);
        let newer = counterpart(other, &own.objects[id].key).filter(|_| self.alone == Deed::Removed);
        newer.map_or_else(|| Culprit::new(own, id, change), |same| Culprit::new(other, same, change))
    }
}

fn counterpart(cluster: &Cluster, key: &Key) -> Option<ObjectId> {
    cluster.object(&key.group, &key.kind, &key.namespace, &key.name)
}

fn lasting_key(cluster: &Cluster, workload: &Workload) -> String {
    format!("{}/{}", cluster.namespaces[workload.namespace].name, lasting::workload_name(cluster, workload))
}
