//! An authorization check.

use std::rc::Rc;

use crate::admission::request::admission_request::{AdmissionRequest, UserInfo};

/// Built up by calls such as `authorizer.group("apps").resource("deployments")`.
#[derive(Clone, Debug, Default)]
pub struct Check {
    pub caller: Option<UserInfo>,
    pub path: Option<Rc<str>>,
    pub group: Rc<str>,
    pub resource: Rc<str>,
    pub subresource: Rc<str>,
    pub namespace: Rc<str>,
    pub name: Rc<str>,
    /// The attacker has yet to choose the name.
    pub has_free_name: bool,
}

impl Check {
    pub fn by(caller: Option<UserInfo>) -> Self {
        Self { caller, ..Self::default() }
    }

    /// `authorizer.requestResource`.
    pub fn of_request(request: &AdmissionRequest, has_free_name: bool) -> Self {
        Self {
            group: request.target.parent.group.as_str().into(),
            resource: request.target.resource.as_str().into(),
            subresource: request.target.subresource.as_str().into(),
            namespace: request.namespace.as_str().into(),
            name: if has_free_name { "" } else { request.name.as_str() }.into(),
            has_free_name,
            ..Self::by(request.caller.clone())
        }
    }
}
