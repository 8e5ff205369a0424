//! An object that made a difference, and what happened to it.

use crate::authz::Reference;
use crate::model::{Cluster, Kind, ObjectId};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, strum::Display)]
pub enum ObjectChange {
    #[strum(to_string = "was added")]
    Added,
    #[strum(to_string = "was removed")]
    Removed,
    #[strum(to_string = "was changed")]
    Changed,
    #[strum(to_string = "runs on other nodes")]
    Moved,
    /// One snapshot is partial, and would not show it as the other does even if nothing had changed.
    #[strum(to_string = "lies in a gap of one snapshot")]
    Unseen,
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ChangedObject {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub change: ObjectChange,
    /// Its file and line. Exports leave it out, so that the same clusters give the same diff in any form.
    pub origin: Option<String>,
}

impl ChangedObject {
    pub(super) fn new(cluster: &Cluster, object: ObjectId, change: ObjectChange) -> Self {
        let Reference { kind, namespace, name, origin, .. } = Reference::to(cluster, object);
        Self { kind, namespace, name, change, origin }
    }

    pub fn object(&self) -> Reference {
        Reference { kind: self.kind.clone(), namespace: self.namespace.clone(), name: self.name.clone(), origin: None }
    }

    /// A ServiceAccount or a namespace is added and removed along with other objects, which are the real cause.
    pub fn is_incidental(&self) -> bool {
        match (self.kind.parse(), self.change) {
            // A namespace's labels configure Pod Security, so an unseen namespace may be the cause.
            (Ok(Kind::Namespace), ObjectChange::Unseen) | (_, ObjectChange::Changed) => false,
            (kind, _) => matches!(kind, Ok(Kind::ServiceAccount | Kind::Namespace)),
        }
    }

    pub fn is_unseen(&self) -> bool {
        self.change == ObjectChange::Unseen
    }
}
