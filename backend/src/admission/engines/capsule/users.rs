//! Whom Capsule counts as its users. Its hooks admit everyone else.

use serde_json::Value;

use crate::admission::partial::Formula;
use crate::admission::policy::{Applies, RuleResult, RuleStatus};
use crate::admission::request::admission_request::{AdmissionRequest, UserInfo};
use crate::authz::Rbac;
use crate::model::{Cluster, Principal};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Membership {
    No,
    Yes,
    /// A tenant's owner whose groups the snapshot does not show.
    Likely,
}

pub struct Users {
    listed: Vec<Principal>,
    ignored_groups: Vec<String>,
    /// The ServiceAccounts that Capsule runs under.
    own_accounts: Vec<Principal>,
}

impl Users {
    pub fn new(configuration: &Value, own_accounts: Vec<Principal>) -> Self {
        let spec = &configuration["spec"];
        let texts = |list: &Value| -> Vec<String> {
            list.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
        };
        let entries = [&spec["users"], &configuration["status"]["users"]].into_iter().filter_map(Value::as_array);
        let entries = entries.flatten().filter_map(|entry| match entry["name"].as_str()? {
            name if entry["kind"] == "Group" => Some(Principal::group(name)),
            name => Some(Principal::from_user_name(name)),
        });
        let groups = texts(&spec["userGroups"]).into_iter().map(Principal::Group);
        let names = texts(&spec["userNames"]).into_iter().map(|name| Principal::from_user_name(&name));
        let mut listed: Vec<Principal> = entries.chain(groups).chain(names).collect();
        if listed.is_empty() && spec["userGroups"].is_null() {
            listed.extend(["capsule.clastix.io", "projectcapsule.dev"].map(Principal::group));
        }
        Self { listed, ignored_groups: texts(&spec["ignoreUserWithGroups"]), own_accounts }
    }

    pub fn membership(&self, cluster: &Cluster, caller: &UserInfo) -> Membership {
        let user = Principal::from_user_name(&caller.username);
        if let Principal::Account { namespace, .. } = &user {
            let home = cluster.namespace(namespace);
            if namespace == "kube-system" || self.own_accounts.contains(&user) {
                return Membership::No;
            }
            let mut tenants = cluster.tenants.iter();
            if self.listed.contains(&user)
                || tenants.any(|tenant| home.is_some_and(|id| tenant.namespaces.contains(&id)))
            {
                return Membership::Yes;
            }
        }
        if caller.groups.iter().any(|group| self.listed.contains(&Principal::group(group))) {
            let is_ignored = caller.groups.iter().any(|group| self.ignored_groups.contains(group));
            return if is_ignored { Membership::No } else { Membership::Yes };
        }
        let owns = |principal: Principal| {
            cluster
                .identity(&principal)
                .is_some_and(|id| cluster.tenants.iter().any(|tenant| tenant.owners.contains(&id)))
        };
        if self.listed.contains(&user) {
            Membership::Yes
        } else if !matches!(user, Principal::Account { .. }) && caller.principals().any(owns) {
            Membership::Likely
        } else {
            Membership::No
        }
    }

    /// A request without a caller is taken to come from one of Capsule's users.
    pub fn membership_of_caller(&self, rbac: Rbac<'_>, request: &AdmissionRequest) -> Membership {
        request.caller.as_ref().map_or(Membership::Yes, |caller| self.membership(rbac.cluster, caller))
    }

    pub fn applies(&self, rbac: Rbac<'_>, request: &AdmissionRequest) -> Applies {
        match self.membership_of_caller(rbac, request) {
            Membership::No => Applies::No("the caller is not one of Capsule's users".to_owned()),
            membership => Applies::Rules(membership as u64),
        }
    }

    /// The condition under which the rules for Capsule's users do not bind the caller.
    pub fn is_exempt_if(&self, rbac: Rbac<'_>, request: &AdmissionRequest) -> Formula {
        match self.membership_of_caller(rbac, request) {
            Membership::No => Formula::TRUE,
            Membership::Yes => Formula::FALSE,
            Membership::Likely => Formula::unknown("whether the tenant's owner is one of Capsule's users"),
        }
    }

    /// The result of a rule that binds only Capsule's users.
    pub fn rule_result(
        &self,
        rbac: Rbac<'_>,
        request: &AdmissionRequest,
        rule: &str,
        found: Result<Option<String>, String>,
    ) -> RuleResult {
        let (status, message) = match found {
            Ok(None) => (RuleStatus::Pass, String::new()),
            Ok(Some(violation)) if self.membership_of_caller(rbac, request) == Membership::Likely => {
                (RuleStatus::Unknown, format!("{violation}, and the snapshot does not show whether this owner is one"))
            }
            Ok(Some(violation)) => (RuleStatus::Fail, violation),
            Err(cause) => (RuleStatus::Unknown, cause),
        };
        RuleResult { rule: Some(rule.to_owned()), enforced: true, status, message }
    }
}
