//! A request as Kyverno sees it: with its caller's roles.

use std::cell::OnceCell;

use super::installation::Installation;
use super::roles::{Roles, bound_roles};
use crate::admission::request::admission_request::{AdmissionRequest, metadata_map};
use crate::model::{Cluster, Labels};

pub struct KyvernoRequest<'a> {
    pub cluster: &'a Cluster,
    pub installation: &'a Installation,
    pub review: &'a AdmissionRequest,
    roles: OnceCell<Roles>,
}

impl<'a> KyvernoRequest<'a> {
    pub fn new(cluster: &'a Cluster, installation: &'a Installation, review: &'a AdmissionRequest) -> Self {
        Self { cluster, installation, review, roles: OnceCell::new() }
    }

    pub fn roles(&self) -> &Roles {
        self.roles.get_or_init(|| {
            let Some(caller) = &self.review.caller else { return Roles::default() };
            let within = Some(self.review.namespace.as_str());
            bound_roles(self.cluster, caller, within, self.installation.confines_cluster_roles()).into_iter().collect()
        })
    }

    /// The submitted object's own name or `generateName`. An exec has neither.
    pub fn name(&self) -> &'a str {
        let names = ["name", "generateName"].map(|field| self.review.subject()["metadata"][field].as_str());
        names.into_iter().flatten().find(|name| !name.is_empty()).unwrap_or_default()
    }

    pub fn namespace_labels(&self) -> Labels {
        metadata_map(&self.review.namespace_object, "labels")
    }

    /// Why neither the policy nor any of its rules is asked. The namespace is empty for a cluster-wide policy.
    pub fn filter_reason(&self, policy_namespace: &str) -> Option<String> {
        if self.is_outside(policy_namespace) {
            return Some(format!("the policy applies only within the namespace `{policy_namespace}`"));
        }
        match self.installation.filters.matching(self.review) {
            Some(filter) => Some(format!("the resource filter {filter} leaves the request out")),
            None => self.excluded_caller(),
        }
    }

    /// Why no policy sees any request of this caller.
    pub fn excluded_caller(&self) -> Option<String> {
        let caller = self.review.caller.as_ref()?;
        let filters = &self.installation.filters;
        let no_roles = Roles::default();
        filters.excluded_caller(caller, if filters.lists_roles() { self.roles() } else { &no_roles })
    }

    pub fn is_outside(&self, policy_namespace: &str) -> bool {
        !policy_namespace.is_empty() && (policy_namespace != self.review.namespace || !self.review.target.namespaced)
    }
}
