//! Names the root cause of a path: the first thing on it that is more than picking up a token.

use crate::attack::Fact;
use crate::authz::{Grant, Rbac};
use crate::model::Name;
use crate::path::{RawPath, RawStep};

/// The moves that escalate, and that rest on no other such move.
pub fn roots(raw_path: &RawPath) -> Vec<&RawStep> {
    let mut escalated = Vec::with_capacity(raw_path.moves.len());
    let mut roots = Vec::new();
    for step in &raw_path.moves {
        let (own, before) = (!step.variant.technique.is_passive, step.needs.iter().any(|&need| escalated[need]));
        escalated.push(own || before);
        roots.extend((own && !before).then_some(step));
    }
    roots
}

/// The same words for every foothold that the same change would help.
pub fn title(rbac: Rbac<'_>, roots: &[&RawStep]) -> String {
    let mut clauses: Vec<(String, Vec<String>)> = Vec::new();
    for (who, what) in roots.iter().flat_map(|root| clauses_of(rbac, root)) {
        match clauses.iter_mut().find(|(known, _)| *known == who) {
            Some((_, powers)) if powers.contains(&what) => {}
            Some((_, powers)) => powers.push(what),
            None => clauses.push((who, vec![what])),
        }
    }
    let mut title = clauses
        .iter()
        .map(|(who, powers)| format!("{who} {}", powers.join(" and ")))
        .collect::<Vec<_>>()
        .join(", and ");
    // A name keeps its case.
    if !title.split(' ').next().is_some_and(|word| word.contains(':')) {
        title.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    }
    title
}

fn clauses_of(rbac: Rbac<'_>, root: &RawStep) -> Vec<(String, String)> {
    let cluster = rbac.cluster;
    let granted = root.uses.iter().filter_map(|used| {
        let (verb, permission) = (used.verb, &used.permission);
        let (who, scope, named) = match used.grant(rbac)? {
            Grant::Rule { binding, subject, rule } => {
                let binding = &cluster.bindings[binding];
                let who = match binding.subjects.len() {
                    1 => cluster.identity_name(subject).to_string(),
                    _ => format!("each subject of {}", cluster.objects[binding.object].key),
                };
                (who, binding.namespace, !rule.rule(cluster).resource_names.is_empty())
            }
            Grant::NodeAuthorizer | Grant::Masters => ("every kubelet".to_owned(), None, false),
        };
        let name = permission.name.as_ref().filter(|_| named).map(|name| format!(" `{name}`")).unwrap_or_default();
        let within = scope.map(|scope| format!(" in {}", cluster.namespaces[scope].name)).unwrap_or_default();
        Some((who, format!("may {verb} {}{name}{within}", permission.access.resource)))
    });
    let granted: Vec<_> = granted.collect();
    if !granted.is_empty() {
        return granted;
    }
    let workload = root.targets.workload.map(|workload| cluster.workload_title(workload));
    let what = root.variant.technique.title;
    vec![match (&root.actor, workload) {
        (Name::Pod { .. }, Some(workload)) => (workload, "can break out onto its node".to_owned()),
        (Name::Node(_), _) => ("a control-plane node".to_owned(), "holds the cluster's keys".to_owned()),
        (Name::Identity(kubelet), Some(workload)) if kubelet.is_kubelet() => {
            ("a node".to_owned(), format!("can attract a pod of {workload} by itself"))
        }
        _ if root.targets.secret.is_some() => (
            root.targets.secret.map(|secret| cluster.secret_title(secret)).unwrap_or_default(),
            "holds a token".to_owned(),
        ),
        (actor, _) if root.gives == Fact::ClusterAdmin => (actor.to_string(), "is cluster admin".to_owned()),
        (actor, _) => (actor.to_string(), format!("can {}{}", what[..1].to_lowercase(), &what[1..])),
    }]
}
