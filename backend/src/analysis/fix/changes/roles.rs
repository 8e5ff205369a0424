//! Changes to bindings and roles.

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::editor::{Editor, target};
use super::{ChangeKind, Draft, listed};
use crate::analysis::fix::measure::Remediation;
use crate::analysis::fix::{grants, measure};
use crate::authz::{Access, Rbac, allowed_verb};
use crate::model::{Cluster, IdentityId, Key, Principal, RBAC_GROUP, Rule};

const SUBJECT: [&str; 3] = ["kind", "name", "namespace"];
const RULE: [&str; 4] = ["apiGroups", "resources", "resourceNames", "verbs"];

fn names(entry: &Value, binding: &Key, subject: &Principal) -> bool {
    let name = entry["name"].as_str().unwrap_or_default();
    let namespace = entry["namespace"].as_str().filter(|own| !own.is_empty()).unwrap_or(&binding.namespace);
    *subject
        == match entry["kind"].as_str() {
            Some("ServiceAccount") => Principal::account(namespace, name),
            Some("Group") => Principal::group(name),
            _ => Principal::from_user_name(name),
        }
}

/// The identity's workloads, or else the identity.
fn users(cluster: &Cluster, id: IdentityId) -> Vec<String> {
    match cluster.identities[id].workloads.as_slice() {
        [] => vec![cluster.identity_name(id).to_string()],
        workloads => workloads.iter().map(|&workload| cluster.workload_title(workload)).collect(),
    }
}

pub fn remove_subjects(draft: &mut Draft, cluster: &Cluster, key: &Key, measures: &[Remediation]) {
    let Some(binding) = measure::binding(cluster, key).map(|id| &cluster.bindings[id]) else { return };
    let (mut editor, role) = (Editor::new(cluster, key), cluster.role_title(binding.role));
    let mut removed = Vec::new();
    for measure in measures {
        let Remediation::RemoveSubject { subject, narrow, .. } = measure else { continue };
        for (index, _) in editor.items("/subjects").iter().filter(|(_, entry)| names(entry, key, subject)) {
            editor.remove("/subjects", *index, &SUBJECT);
        }
        match (subject, cluster.identity(subject)) {
            (Principal::Account { namespace, name }, Some(id)) if *narrow => {
                let mut object = target(&measure::narrowed_binding(cluster, key, namespace, name)).stub();
                object["roleRef"] =
                    json!({"apiGroup": RBAC_GROUP, "kind": "ClusterRole", "name": cluster.roles[binding.role].name});
                object["subjects"] = json!([{"kind": "ServiceAccount", "namespace": namespace, "name": name}]);
                draft.create(object);
                let title = format!("Give {subject} {role} only in {namespace}, and not by {key}");
                let may_break =
                    format!("What {} does with that role outside {namespace}.", listed(&users(cluster, id)));
                draft.say(ChangeKind::NarrowScope, title, may_break);
            }
            (_, id) => removed.extend(id),
        }
    }
    if !removed.is_empty() {
        let subjects: Vec<String> = removed.iter().map(|&id| cluster.identity_name(id).to_string()).collect();
        let existing = removed.iter().filter(|&&id| cluster.identities[id].exists);
        let may_break = match listed(&existing.flat_map(|&id| users(cluster, id)).collect::<Vec<_>>()) {
            none if none.is_empty() => "Nothing today, as no such account exists.".to_owned(),
            users => {
                format!("All that {role} allows is taken from {users}. First bind a role with just what is needed.")
            }
        };
        draft.say(ChangeKind::RemoveSubject, format!("Remove {} from {key}", listed(&subjects)), may_break);
    }
    draft.patch(editor);
}

pub fn revoke(draft: &mut Draft, rbac: Rbac<'_>, key: &Key, measures: &[Remediation]) {
    let cluster = rbac.cluster;
    let Some(role) = measure::role(cluster, key) else { return };
    let (mut editor, mut lost, mut spelt_out) = (Editor::new(cluster, key), Lost::new(), false);
    for (index, rule) in cluster.roles[role].rules.iter().enumerate().rev() {
        let applying = measures.iter().filter_map(|measure| match measure {
            Remediation::Revoke { access, names, .. } if *names == rule.resource_names => Some(*access),
            _ => None,
        });
        let accesses: Vec<Access> = applying.filter(|&access| allowed_verb(rule, access).is_some()).collect();
        accesses.iter().for_each(|&access| note_loss(&mut lost, rule, access));
        spelt_out |= !accesses.is_empty() && rule.verbs.iter().any(|verb| verb == "*");
        let (path, left) = (format!("/rules/{index}"), grants::without(rule, accesses));
        let Some((first, rest)) = left.split_first() else {
            editor.remove("/rules", index, &RULE);
            continue;
        };
        editor.within(&path, &RULE, |editor| {
            for field in ["resources", "verbs"] {
                editor.set(&format!("{path}/{field}"), json!(first).get(field).cloned());
            }
        });
        (index + 1..).zip(rest).for_each(|(index, rule)| editor.insert("/rules", index, &json!(rule), &RULE));
    }
    draft.patch(editor);

    let phrase = |(what, verbs): (&String, &IndexSet<&str>)| {
        format!("`{}` on {what}", Vec::from_iter(verbs.iter().copied()).join(", "))
    };
    let title = format!("Take {} from {key}", listed(&lost.iter().rev().map(phrase).collect::<Vec<_>>()));
    let holders: Vec<String> = measure::holders(rbac, role).into_iter().flat_map(|id| users(cluster, id)).collect();
    let mut may_break = format!("These requests will be refused to {}.", listed(&holders));
    if spelt_out {
        may_break += " The verb `*` is spelt out, which also drops special verbs such as `bind` and `impersonate`.";
    }
    draft.say(ChangeKind::RemovePermission, title, may_break);
}

/// The verbs that each resource loses.
type Lost = IndexMap<String, IndexSet<&'static str>>;

fn note_loss(lost: &mut Lost, rule: &Rule, access: Access) {
    let [_, hit] = grants::split(rule, access);
    let names =
        if hit.resource_names.is_empty() { String::new() } else { format!(" named {}", listed(&hit.resource_names)) };
    let verbs =
        || access.verbs.iter().map(<&str>::from).filter(|&verb| rule.verbs.iter().any(|own| own == verb || own == "*"));
    for resource in &hit.resources {
        let resource = if resource == "*" { "every resource" } else { resource };
        lost.entry(format!("{resource}{names}")).or_default().extend(verbs());
    }
}
