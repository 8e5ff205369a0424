//! Whom Capsule counts as its users. Its hooks let everyone else by.

use serde_json::Value;

use crate::admission::request::admission_request::UserInfo;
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
    /// The account that Capsule runs under.
    own: Vec<Principal>,
}

impl Users {
    pub fn new(configuration: &Value, own: Vec<Principal>) -> Self {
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
        Self { listed, ignored_groups: texts(&spec["ignoreUserWithGroups"]), own }
    }

    pub fn membership(&self, cluster: &Cluster, caller: &UserInfo) -> Membership {
        let answer = |is: bool| if is { Membership::Yes } else { Membership::No };
        let user = Principal::from_user_name(&caller.username);
        if let Principal::Account { namespace, .. } = &user {
            let home = cluster.namespace(namespace);
            if namespace == "kube-system" || self.own.contains(&user) {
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
            return answer(!caller.groups.iter().any(|group| self.ignored_groups.contains(group)));
        }
        let owns = |principal: Principal| {
            let external = cluster.identity(&principal).filter(|_| !matches!(user, Principal::Account { .. }));
            external.is_some_and(|id| cluster.tenants.iter().any(|tenant| tenant.owners.contains(&id)))
        };
        match self.listed.contains(&user) {
            false if caller.principals().any(owns) => Membership::Likely,
            listed => answer(listed),
        }
    }
}
