//! Why a policy cannot refuse what its author meant it to.

use std::collections::BTreeSet;

use super::filters::Filter;
use super::installation::Installation;
use super::rule::Rule;
use super::users::listed;
use crate::admission::lang::jmespath::wildcard::matches;
use crate::admission::policy::{Defect, DefectKind};
use crate::admission::request::discovery::plural_of;
use crate::admission::request::matching::Matching;
use crate::model::Key;

const NOT_AT_ADMISSION: &str = "It is turned off at admission, so it only reports";

fn defect(kind: DefectKind, message: impl ToString) -> Defect {
    Defect { kind, message: message.to_string() }
}

/// A filter that leaves out every such request in all those namespaces.
fn filter_over<'a>(
    installation: &'a Installation,
    policy: &Key,
    namespaces: Option<&[String]>,
    is_kind: impl Fn(&Filter) -> bool,
) -> Option<&'a Filter> {
    let own = [if policy.namespace.is_empty() { "*" } else { &*policy.namespace }.to_owned()];
    let over = |namespace: &String| {
        let mut filters = installation.filters.resources.iter();
        filters.find(|filter| filter.name == "*" && is_kind(filter) && matches(&filter.namespace, namespace))
    };
    namespaces.unwrap_or(&own).iter().map(over).collect::<Option<Vec<_>>>()?.pop()
}

pub fn of_rules(
    rules: &[Rule],
    unreadable: Option<&str>,
    at_admission: bool,
    policy: &Key,
    installation: &Installation,
) -> Vec<Defect> {
    let mut defects: Vec<_> = unreadable
        .map(|cause| defect(DefectKind::Unreadable, format!("It is not evaluated, as {cause}")))
        .into_iter()
        .collect();
    let written: Vec<_> = rules.iter().filter(|rule| rule.controllers.is_none()).collect();
    let validating = || written.iter().filter(|rule| rule.validates());
    let audited: Vec<_> =
        validating().filter(|rule| !rule.can_refuse()).map(|rule| format!("`{}`", rule.name)).collect();
    match audited.as_slice() {
        _ if !at_admission && validating().next().is_some() => {
            defects.push(defect(DefectKind::AuditOnly, NOT_AT_ADMISSION))
        }
        [] => {}
        [one] => defects
            .push(defect(DefectKind::AuditOnly, format!("The rule {one} is set to Audit, so it refuses nothing"))),
        many => {
            let message = format!("The rules {} are set to Audit, so they refuse nothing", many.join(", "));
            defects.push(defect(DefectKind::AuditOnly, message));
        }
    }
    for rule in &written {
        let name = &rule.name;
        let broken = rule.cel.as_ref().and_then(|(rules, _)| rules.syntax_error());
        defects.extend(
            broken.map(|cause| defect(DefectKind::Unreadable, format!("The rule `{name}` is not evaluated: {cause}"))),
        );
        let mut filtered = BTreeSet::new();
        let mut some_pass = false;
        for resources in rule.selection.blocks().iter().map(|block| &block.resources) {
            for kind in resources.kinds() {
                let is_kind = |filter: &Filter| filter.kind.is(&kind.parent, &kind.subresource);
                match filter_over(installation, policy, listed(&resources.namespaces), is_kind) {
                    Some(filter) => {
                        filtered.extend([(kind.parent.kind == "ReplicaSet", format!("{kind}"), filter.to_string())])
                    }
                    None => some_pass = true,
                }
            }
        }
        // A rule that lists ReplicaSets among other workloads does its work on those.
        for (_, kind, filter) in filtered.into_iter().filter(|(replica_set, ..)| !(*replica_set && some_pass)) {
            let message = format!("The rule `{name}` never sees a {kind}: the resource filter {filter} leaves it out");
            defects.push(defect(DefectKind::FilteredOut, message));
        }
    }
    defects
}

pub fn of_constraints(
    matching: &Matching,
    unreadable: Option<&str>,
    at_admission: bool,
    audits: bool,
    policy: &Key,
    installation: &Installation,
) -> Vec<Defect> {
    let mut defects: Vec<_> = unreadable
        .map(|cause| defect(DefectKind::Unreadable, format!("It is not evaluated: {cause}")))
        .into_iter()
        .collect();
    if !at_admission {
        defects.push(defect(DefectKind::AuditOnly, NOT_AT_ADMISSION));
    } else if audits {
        defects.push(defect(DefectKind::AuditOnly, "Its actions do not include Deny, so it refuses nothing"));
    }
    let resources: BTreeSet<_> = matching.resource_rules.iter().flat_map(|rule| &rule.resources).collect();
    for resource in resources.iter().filter(|resource| resources.len() == 1 || **resource != "replicasets") {
        let (plural, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let is_kind = |filter: &Filter| {
            let kind = &filter.kind;
            (kind.parent.kind == "*" || plural_of(&kind.parent.kind) == plural)
                && matches(&kind.subresource, subresource)
        };
        defects.extend(filter_over(installation, policy, None, is_kind).map(|filter| {
            defect(
                DefectKind::FilteredOut,
                format!("It never sees {resource}: the resource filter {filter} leaves them out"),
            )
        }));
    }
    defects
}
