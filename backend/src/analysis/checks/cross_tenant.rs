use std::collections::BTreeMap;

use super::prelude::*;
use crate::analysis::{Settings, Subject};
use crate::attack::{Fact, FactId, Status};
use crate::authz::Evidence;
use crate::graph::Search;
use crate::model::{Cluster, IdentityId, NamespaceId};
use crate::path::RawPath;
use crate::path::Renderer;

pub static CHECK: Check = Check {
    id: "cross_tenant",
    severity: Severity::High,
    title: "Reaches another tenant",
    explanation: "An owner or an account of one Capsule tenant has a path to an account, a pod or a Secret of another. \
        A tenant's accounts are listed only where none of its owners has such a path.",
    test: Test::Graph(cross_tenant_paths),
};

fn cross_tenant_paths(renderer: Renderer<'_>, _: &Settings) -> Vec<Found> {
    let Renderer { rbac, graph, .. } = renderer;
    let cluster = rbac.cluster;
    if cluster.tenants.len() < 2 {
        return Vec::new();
    }
    let tenants = cluster.tenants.iter().enumerate();
    let tenant_of: BTreeMap<NamespaceId, usize> =
        tenants.flat_map(|(index, tenant)| tenant.namespaces.iter().map(move |&id| (id, index))).collect();
    let tenant_of_fact =
        graph.facts().filter_map(|(id, fact)| Some((id, *tenant_of.get(&namespace_of(cluster, fact)?)?)));
    let tenant_of_fact: BTreeMap<FactId, usize> = tenant_of_fact.collect();
    let mut search = Search::new(graph, None);

    let mut owned: BTreeMap<IdentityId, Vec<usize>> = BTreeMap::new();
    for (index, tenant) in cluster.tenants.iter().enumerate() {
        for &owner in &tenant.owners {
            owned.entry(owner).or_default().push(index);
        }
    }

    // A tenant's accounts come one after another, and have the same goals, so the last ones are kept.
    let mut excluded = None;
    let mut goals = Vec::new();
    let mut path_to_other_tenant = |identity: IdentityId| {
        let own_tenant = cluster.identities[identity].namespace.and_then(|namespace| tenant_of.get(&namespace));
        let own: Vec<usize> = owned.get(&identity).into_iter().flatten().chain(own_tenant).copied().collect();
        if excluded.as_ref() != Some(&own) {
            goals = tenant_of_fact.iter().filter(|(_, tenant)| !own.contains(tenant)).map(|(&fact, _)| fact).collect();
            excluded = Some(own);
        }
        let subject = Subject::Identity(identity);
        let goal = search.run_to_any(&[graph.find(subject.foothold(graph))?], &goals, &[])?;
        let raw_path = RawPath::new(rbac, &search, goal, &[]).filter(|raw_path| raw_path.status != Status::Blocked)?;
        let other = &cluster.tenants[tenant_of_fact[&goal]];
        let reached = renderer.title(graph.fact(goal));
        let claim =
            format!("{} reaches {reached} in the tenant {} ({})", subject.name(cluster), other.name, raw_path.status);
        let steps = (raw_path.steps.iter().zip(raw_path.rendered_steps(renderer)))
            .flat_map(|(step, rendered)| [Evidence::note(rendered.summary)].into_iter().chain(step.grants(rbac)));
        Some((subject, [Evidence::object(cluster, Some(other.object), claim)].into_iter().chain(steps).collect()))
    };
    let mut found: BTreeMap<Subject, Vec<Evidence>> =
        owned.keys().copied().filter_map(&mut path_to_other_tenant).collect();
    for tenant in &cluster.tenants {
        if !tenant.owners.iter().any(|&owner| found.contains_key(&Subject::Identity(owner))) {
            let accounts = tenant.namespaces.iter().flat_map(|&namespace| &cluster.namespaces[namespace].accounts);
            found.extend(accounts.copied().filter_map(&mut path_to_other_tenant));
        }
    }
    found.into_iter().collect()
}

fn namespace_of(cluster: &Cluster, fact: Fact) -> Option<NamespaceId> {
    match fact {
        Fact::Identity(identity) => cluster.identities[identity].namespace,
        Fact::Pod(pod) => Some(cluster.pods[pod].namespace),
        Fact::Secret(secret) => Some(cluster.secrets[secret].namespace),
        _ => None,
    }
}
