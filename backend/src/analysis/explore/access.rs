//! Who may make a request, in one namespace or in any.

use std::collections::BTreeSet;

use crate::analysis::Analysis;
use crate::authz::{Grant, Question, Target};
use crate::model::{IdentityId, NamespaceId};

pub struct Holder {
    pub identity: IdentityId,
    /// Absent for a grant that holds everywhere.
    pub namespace: Option<NamespaceId>,
    pub grant: Grant,
}

impl Analysis {
    /// As a question's namespace, asks about each one in turn.
    pub const ANY_NAMESPACE: &str = "*";

    /// The subjects that bindings name, those with a cluster-wide grant first. A group stands for all of its members.
    pub fn holders(&self, question: &Question<'_>) -> Vec<Holder> {
        let cluster = &self.cluster;
        let rbac = self.rbac();
        let holder = |identity, question: &Question<'_>| {
            let grant = rbac.review([identity], question)?;
            let namespace = match grant {
                Grant::Rule { binding, .. } => cluster.bindings[binding].namespace,
                _ => None,
            };
            Some(Holder { identity, namespace, grant })
        };
        let mut holders = Vec::new();
        for (identity, known) in cluster.identities.iter() {
            match (holder(identity, question), question.target) {
                (Some(found), _) => holders.push(found),
                (None, Target::Resource { group, resource, subresource, namespace: Self::ANY_NAMESPACE, name }) => {
                    let bound: BTreeSet<_> =
                        known.bindings.iter().filter_map(|&id| cluster.bindings[id].namespace).collect();
                    holders.extend(bound.into_iter().filter_map(|id| {
                        let namespace = &cluster.namespaces[id].name;
                        let target = Target::Resource { group, resource, subresource, namespace, name };
                        holder(identity, &Question { target, ..*question })
                    }));
                }
                (None, _) => {}
            }
        }
        holders.sort_by_key(|holder| holder.namespace.is_some());
        holders
    }
}
