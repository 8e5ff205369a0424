use super::prelude::*;
use crate::cluster::{BindingId, Cluster, IdentityId};

pub static CHECK: Check = Check {
    id: "dangling_binding",
    severity: Severity::Medium,
    title: "Is in a binding to something absent",
    explanation: "A binding to a role or an account that does not exist takes effect for whoever creates one of that \
        name.",
    test: Test::Binding(dangles),
};

fn dangles(cluster: &Cluster, id: BindingId, subject: IdentityId) -> Option<String> {
    let binding = Some(&cluster.bindings[id]).filter(|binding| !binding.built_in)?;
    let (key, role) = (&cluster.objects[binding.object].key, &cluster.roles[binding.role]);
    // A snapshot that has none of the API server's own roles cannot show that one of them is absent.
    let listed =
        cluster.has(role.kind()) && (role.namespace.is_some() || cluster.find(Kind::ClusterRole, "", "view").is_some());
    if role.is_absent() && listed {
        return Some(format!("{key} names {}, which does not exist", cluster.role_title(binding.role)));
    }
    let identity = &cluster.identities[subject];
    (!identity.exists).then(|| format!("{key} names {}, which does not exist", identity.principal))
}
