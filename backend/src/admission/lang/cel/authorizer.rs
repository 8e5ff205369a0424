//! `authorizer`, answered from the snapshot's RBAC.

use std::rc::Rc;

use super::bounds::{Evaluated, Fault, Meter};
use super::value::Val;
use crate::admission::request::admission_request::{AdmissionRequest, UserInfo};
use crate::authz::{Question, Rbac, Target};
use crate::model::Principal;
use crate::model::name::{MASTERS, NODES};

const STEPS_PER_CHECK: usize = 1_000;

/// A question that is being put together.
#[derive(Clone, Debug, Default)]
pub struct Check {
    caller: Option<UserInfo>,
    path: Option<Rc<str>>,
    group: Rc<str>,
    resource: Rc<str>,
    subresource: Rc<str>,
    namespace: Rc<str>,
    name: Rc<str>,
    /// The attacker has yet to choose the name.
    has_free_name: bool,
}

impl Check {
    pub fn by(caller: Option<UserInfo>) -> Self {
        Self { caller, ..Self::default() }
    }

    /// `authorizer.requestResource`.
    pub fn of_request(review: &AdmissionRequest, has_free_name: bool) -> Self {
        Self {
            group: review.target.parent.group.as_str().into(),
            resource: review.target.resource.as_str().into(),
            subresource: review.target.subresource.as_str().into(),
            namespace: review.namespace.as_str().into(),
            name: if has_free_name { "" } else { review.name.as_str() }.into(),
            has_free_name,
            ..Self::by(review.caller.clone())
        }
    }

    fn decide(&self, rbac: Rbac<'_>, verb: &str) -> Evaluated {
        let gap = |cause: &str| Fault::Gap(cause.to_owned());
        let caller = self.caller.as_ref().ok_or_else(|| gap("it depends on who sends the request"))?;
        let subjects: Vec<_> = caller.principals().filter_map(|principal| rbac.cluster.identity(&principal)).collect();
        let is_master = caller.groups.iter().any(|group| group == MASTERS);
        let allows = |name: &str| {
            let Self { group, resource, subresource, namespace, .. } = self;
            let resource = Target::Resource { group, resource, subresource, namespace, name };
            let question = Question { verb, target: self.path.as_deref().map_or(resource, Target::Path) };
            is_master || rbac.review(subjects.iter().copied(), &question).is_some()
        };
        let allowed = allows(&self.name);
        if self.has_free_name && !allowed {
            let rules = subjects.iter().flat_map(|&subject| rbac.own_rules(subject));
            if rules.flat_map(|held| &held.rule.resource_names).any(|name| allows(name)) {
                return Err(gap("it depends on the name that the attacker chooses"));
            }
        }
        if !allowed && rbac.nodes.authorizer && caller.groups.iter().any(|group| group == NODES) {
            return Err(gap("it asks what the Node authorizer allows"));
        }
        Ok(Val::Decision(allowed))
    }
}

pub fn call(name: &str, values: &[Val], rbac: Rbac<'_>, meter: &mut Meter) -> Option<Evaluated> {
    let check = match (name, values) {
        ("allowed", [Val::Decision(allowed)]) => return Some(Ok(Val::Bool(*allowed))),
        ("errored", [Val::Decision(_)]) => return Some(Ok(Val::Bool(false))),
        ("error", [Val::Decision(_)]) => return Some(Ok(Val::text(""))),
        ("check", [Val::Check(check), Val::Text(verb)]) => {
            return Some(meter.charge(STEPS_PER_CHECK).and_then(|()| check.decide(rbac, verb)));
        }
        ("serviceAccount", [Val::Check(_), Val::Text(namespace), Val::Text(name)]) => {
            let account = Principal::from_user_name(&format!("system:serviceaccount:{namespace}:{name}"));
            // The API server gives it the groups of service accounts, and not `system:authenticated`.
            let mut caller = UserInfo::of(&account);
            caller.groups.retain(|group| group.starts_with("system:serviceaccounts"));
            Check::by(Some(caller))
        }
        (_, [Val::Check(check), Val::Text(text)]) => {
            let (mut check, text) = (Check::clone(check), text.clone());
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
