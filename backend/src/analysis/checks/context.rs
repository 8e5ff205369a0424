//! What checks look up about the cluster.

use crate::analysis::Settings;
use crate::authz::Rbac;
use crate::model::{Cluster, NamespaceId, Principal, SecretCredential};

pub struct Context<'a> {
    pub rbac: Rbac<'a>,
    pub cluster: &'a Cluster,
    pub(super) privileged: Vec<NamespaceId>,
    /// The namespaces that have a Secret with a token in it.
    with_tokens: Vec<NamespaceId>,
}

impl<'a> Context<'a> {
    pub fn new(rbac: Rbac<'a>, settings: &Settings) -> Self {
        let cluster = rbac.cluster;
        let mut with_tokens: Vec<_> =
            cluster.secrets.rows().filter(|s| s.credential.is_some()).map(|s| s.namespace).collect();
        with_tokens.dedup();
        Self { rbac, cluster, privileged: settings.privileged_ids(cluster), with_tokens }
    }

    /// Whether any Secret in the scope holds a token. Before 1.24 every account had one.
    pub fn has_tokens(&self, scope: Option<NamespaceId>) -> bool {
        let old = self.cluster.control_plane.version.is_some() && !self.cluster.control_plane.is_at_least(24);
        old || scope
            .map_or(!self.with_tokens.is_empty(), |namespace| self.with_tokens.binary_search(&namespace).is_ok())
    }

    pub fn is_token_secret(&self, scope: Option<NamespaceId>, name: &str) -> bool {
        let secrets = self.namespaces(scope).filter_map(|namespace| self.cluster.secret(namespace, name));
        secrets
            .filter_map(|secret| self.cluster.secrets[secret].credential)
            .any(|held| held != SecretCredential::Bootstrap)
    }

    pub fn is_admin(&self, principal: &Principal) -> bool {
        let subjects = self.cluster.identity(principal).into_iter().flat_map(|identity| self.rbac.subjects(identity));
        subjects.into_iter().any(|subject| self.rbac.admin_grant(subject).is_some())
    }

    pub fn is_admin_account(&self, scope: Option<NamespaceId>, name: &str) -> bool {
        self.namespaces(scope)
            .any(|namespace| self.is_admin(&Principal::account(&self.cluster.namespaces[namespace].name, name)))
    }

    /// The one namespace of the scope, or all of them for a cluster-wide scope.
    fn namespaces(&self, scope: Option<NamespaceId>) -> impl Iterator<Item = NamespaceId> {
        let all = scope.is_none().then(|| self.cluster.namespaces.ids());
        all.into_iter().flatten().chain(scope)
    }
}
