//! `authorizer`, answered from the snapshot's RBAC.

use std::rc::Rc;

use crate::admission::lang::cel::budget::Budget;
use crate::admission::lang::cel::error::EvalError;
use crate::admission::lang::cel::types::Check;
use crate::admission::lang::cel::value::{Evaluated, Val};
use crate::admission::request::admission_request::UserInfo;
use crate::authz::{Question, Rbac, Target};
use crate::model::Principal;
use crate::model::name::{MASTERS, NODES};

const STEPS_PER_CHECK: usize = 1_000;

fn authorize(check: &Check, rbac: Rbac<'_>, verb: &str) -> Evaluated {
    let unknown = |cause: &str| EvalError::Unknown(cause.to_owned());
    let caller = check.caller.as_ref().ok_or_else(|| unknown("it depends on who sends the request"))?;
    let subjects: Vec<_> = caller.principals().filter_map(|principal| rbac.cluster.identity(&principal)).collect();
    let is_master = caller.groups.iter().any(|group| group == MASTERS);
    let allows = |name: &str| {
        let Check { group, resource, subresource, namespace, .. } = check;
        let resource = Target::Resource { group, resource, subresource, namespace, name };
        let question = Question { verb, target: check.path.as_deref().map_or(resource, Target::Path) };
        is_master || rbac.review(subjects.iter().copied(), &question).is_some()
    };
    let allowed = allows(&check.name);
    if check.has_free_name && !allowed {
        let rules = subjects.iter().flat_map(|&subject| rbac.own_rules(subject));
        if rules.flat_map(|held| &held.rule.resource_names).any(|name| allows(name)) {
            return Err(unknown("it depends on the name that the attacker chooses"));
        }
    }
    if !allowed && rbac.nodes.authorizer && caller.groups.iter().any(|group| group == NODES) {
        return Err(unknown("it asks what the Node authorizer allows"));
    }
    Ok(Val::Decision(allowed))
}

pub fn call(name: &str, values: &[Val], rbac: Rbac<'_>, budget: &mut Budget) -> Option<Evaluated> {
    let check = match (name, values) {
        ("allowed", [Val::Decision(allowed)]) => return Some(Ok(Val::Bool(*allowed))),
        ("errored", [Val::Decision(_)]) => return Some(Ok(Val::Bool(false))),
        ("error", [Val::Decision(_)]) => return Some(Ok(Val::text(""))),
        ("check", [Val::Check(check), Val::Text(verb)]) => {
            return Some(budget.charge(STEPS_PER_CHECK).and_then(|()| authorize(check, rbac, verb)));
        }
        ("serviceAccount", [Val::Check(_), Val::Text(namespace), Val::Text(name)]) => {
            let account = Principal::from_user_name(&format!("system:serviceaccount:{namespace}:{name}"));
            // The API server gives it the groups of service accounts, and not `system:authenticated`.
            let mut caller = UserInfo::of(&account);
            caller.groups.retain(|group| group.starts_with("system:serviceaccounts"));
            Check::by(Some(caller))
        }
        (_, [Val::Check(check), Val::Text(text)]) => {
            let mut check = Check::clone(check);
            let text = text.clone();
            match name {
                "path" => check.path = Some(text),
                "group" => check.group = text,
                "resource" => check.resource = text,
                "subresource" => check.subresource = text,
                "namespace" => check.namespace = text,
                "name" => {
                    check.name = text;
                    check.has_free_name = false;
                }
                // RBAC does not look at selectors.
                "fieldSelector" | "labelSelector" => {}
                _ => return None,
            }
            check
        }
        _ => return None,
    };
    Some(Ok(Val::Check(Rc::new(check))))
}
