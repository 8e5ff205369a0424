//! Finds the object that a piece of evidence refers to.

use crate::authz::Reference;
use crate::model::{Cluster, ObjectId};

pub fn object_of(cluster: &Cluster, reference: &Reference) -> Option<ObjectId> {
    let Reference { kind, namespace, name, .. } = reference;
    // A reference has no API group. Objects are sorted by kind, and those of one kind nearly always share a group.
    let group =
        cluster.objects.search(kind.as_str(), |object| &*object.key.kind).map(|id| &*cluster.objects[id].key.group);
    let typed = kind.parse().ok().and_then(|kind| cluster.find(kind, namespace, name));
    typed.or_else(|| cluster.object(group?, kind, namespace, name))
}
