//! The `roles`, `clusterRoles` and `subjects` of a block, which Kyverno's releases have combined in three ways.

use serde::Deserialize;

use super::installation::Installation;
use super::request::KyvernoRequest;
use crate::admission::lang::jmespath::wildcard;
use crate::admission::request::admission_request::UserInfo;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Users {
    roles: Option<Vec<String>>,
    cluster_roles: Option<Vec<String>>,
    subjects: Option<Vec<Subject>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Subject {
    kind: String,
    name: String,
    namespace: Option<String>,
}

/// An absent list and an empty one ask for nothing.
pub fn listed<T>(list: &Option<Vec<T>>) -> Option<&[T]> {
    list.as_deref().filter(|list| !list.is_empty())
}

impl Subject {
    /// Wildcards count from 1.11. Before 1.10 a User could name a group, and a Group a user.
    fn is(&self, caller: &UserInfo, installation: &Installation) -> bool {
        let same = |own: &str, name: &String| {
            if installation.since(11, 0) { wildcard::matches(own, name) } else { own == name }
        };
        let as_user = || same(&self.name, &caller.username);
        let as_group = || caller.groups.iter().any(|group| same(&self.name, group));
        match self.kind.as_str() {
            "ServiceAccount" => {
                let namespace = self.namespace.as_deref().unwrap_or_default();
                same(&format!("system:serviceaccount:{namespace}:{}", self.name), &caller.username)
            }
            "User" | "Group" if !installation.since(10, 0) => as_user() || as_group(),
            "User" => as_user(),
            "Group" => as_group(),
            _ => false,
        }
    }
}

impl Users {
    /// How many of the three lists ask for something.
    pub fn condition_count(&self) -> usize {
        let roles = [&self.roles, &self.cluster_roles].into_iter().filter_map(listed).count();
        roles + usize::from(listed(&self.subjects).is_some())
    }

    pub fn has_lists(&self) -> bool {
        self.roles.is_some() || self.cluster_roles.is_some() || self.subjects.is_some()
    }

    pub fn lists_roles(&self) -> bool {
        listed(&self.roles).or(listed(&self.cluster_roles)).is_some()
    }

    pub fn lists_role(&self, name: &str) -> bool {
        self.roles.iter().chain(&self.cluster_roles).flatten().any(|role| role == name)
    }

    pub fn has_subject(&self, caller: &UserInfo, installation: &Installation) -> bool {
        self.subjects.iter().flatten().any(|subject| subject.is(caller, installation))
    }

    /// A reason for each list that has nothing of the caller's.
    pub fn unmet(&self, request: &KyvernoRequest<'_>) -> Vec<String> {
        let lacking = |what: &str, wanted: &[String], held: &[String]| {
            let lacks = !wanted.iter().any(|role| held.contains(role));
            lacks.then(|| format!("the caller has none of the {what} {}", wanted.join(", ")))
        };
        let is_named = |caller| self.has_subject(caller, request.installation);
        let unnamed = if request.review.caller.as_ref().is_some_and(is_named) { None } else { listed(&self.subjects) };
        let reasons = [
            listed(&self.roles).and_then(|roles| lacking("roles", roles, &request.roles().roles)),
            listed(&self.cluster_roles)
                .and_then(|roles| lacking("cluster roles", roles, &request.roles().cluster_roles)),
            unnamed.map(|subjects| {
                let names: Vec<_> =
                    subjects.iter().map(|subject| format!("{} {}", subject.kind, subject.name)).collect();
                format!("the caller is none of the subjects {}", names.join(", "))
            }),
        ];
        reasons.into_iter().flatten().collect()
    }

    /// Every list must be met, except from 1.1.7 to 1.7, when one was enough.
    pub fn mismatches(&self, request: &KyvernoRequest<'_>) -> Vec<String> {
        let unmet = self.unmet(request);
        let installation = request.installation;
        let needs_one = installation.since(1, 7) && !installation.since(8, 0);
        if needs_one && unmet.len() < self.condition_count() { Vec::new() } else { unmet }
    }
}
