//! Capsule's Tenant.

use serde::Deserialize;

use super::access::SubjectKind;
use super::meta::nullable;
use crate::model::name::Principal;

const USUAL_ROLES: [&str; 2] = ["admin", "capsule-namespace-deleter"];

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Tenant {
    #[serde(deserialize_with = "nullable")]
    spec: Members,
    #[serde(deserialize_with = "nullable")]
    status: Members,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Members {
    #[serde(deserialize_with = "nullable")]
    owners: Vec<TenantOwner>,
    #[serde(deserialize_with = "nullable")]
    namespaces: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TenantOwner {
    kind: SubjectKind,
    name: String,
    cluster_roles: Option<Vec<String>>,
}

impl Tenant {
    pub fn owners(&self) -> impl Iterator<Item = &TenantOwner> {
        self.spec.owners.iter().chain(&self.status.owners)
    }

    pub fn namespaces(&self) -> &[String] {
        &self.status.namespaces
    }

    /// Its own namespaces, and those of the accounts that own it.
    pub fn named_namespaces(&self) -> impl Iterator<Item = &str> {
        let owner_namespaces =
            self.owners().filter_map(|owner| owner.name.strip_prefix("system:serviceaccount:")?.split(':').next());
        self.status.namespaces.iter().map(String::as_str).chain(owner_namespaces)
    }
}

impl TenantOwner {
    /// An account goes by its user name.
    pub fn principal(&self) -> Principal {
        match self.kind {
            SubjectKind::Group => Principal::group(&self.name),
            SubjectKind::User | SubjectKind::ServiceAccount => Principal::from_user_name(&self.name),
        }
    }

    pub fn roles(&self) -> Vec<&str> {
        self.cluster_roles.as_ref().map_or(USUAL_ROLES.into(), |roles| roles.iter().map(String::as_str).collect())
    }
}
