//! Capsule: the node labels and annotations that its users may not touch, and the limits of each tenant.

mod forbidden;
mod tenant;
mod users;

use std::sync::Arc;

use serde_json::{Value, json};

use crate::admission::cache::reads::Reads;
use crate::admission::chain::webhook::Hook;
use crate::admission::partial::{Formula, PartialRequest};
use crate::admission::policy::{
    Applies, Change, Defect, DefectKind, Engine, Part, Policy, PolicyMeta, Removal, RuleResult, RuleStatus,
};
use crate::admission::request::admission_request::{AdmissionRequest, Operation, Target, UserInfo};
use crate::authz::{Rbac, Resource};
use crate::model::{Cluster, ObjectId, Version};
use forbidden::Forbidden;
use users::{Membership, Users};

pub const GROUP: &str = "capsule.clastix.io";
const CONFIGURATIONS: Resource = Resource::global(GROUP, "capsuleconfigurations");

/// Capsule's list of releases names patches of 1.18 to 1.20 too, but its comparison lets none of them pass.
const FIRST_SUPPORTED: Version = Version(21);

pub fn load(cluster: &Cluster, hooks: &[Hook]) -> Vec<Box<dyn Policy>> {
    let servers = hooks.iter().filter(|hook| hook.engine == Engine::Capsule).flat_map(|hook| &hook.servers);
    let servers = servers.map(|&server| &cluster.workloads[server]);
    let mut arguments =
        servers.clone().flat_map(|server| &server.spec.containers).flat_map(|container| &container.args);
    let name = arguments.find_map(|argument| argument.strip_prefix("--configuration-name=")).unwrap_or("default");
    let only = || cluster.all(GROUP, "CapsuleConfiguration").next().map(|(id, _)| id);
    let object = cluster.object(GROUP, "CapsuleConfiguration", "", name).or_else(only);
    let configuration = object.map(|object| cluster.objects[object].to_value()).unwrap_or_default();
    let own = servers.map(|server| cluster.identities[server.account].principal.clone());
    let users = Arc::new(Users::new(&configuration, own.collect()));

    let nodes = object.and_then(|object| NodeMetadata::new(cluster, object, &configuration, users.clone()));
    let tenants = cluster.tenants.iter().filter_map(|tenant| tenant::Limits::new(cluster, tenant, users.clone()));
    let tenants = tenants.map(|limits| Box::new(limits) as Box<dyn Policy>);
    nodes.map(|nodes| Box::new(nodes) as Box<dyn Policy>).into_iter().chain(tenants).collect()
}

impl Users {
    /// With no caller given, the request is judged as one of a user's.
    fn of(&self, rbac: Rbac<'_>, review: &AdmissionRequest) -> Membership {
        review.caller.as_ref().map_or(Membership::Yes, |caller| self.membership(rbac.cluster, caller))
    }

    fn applies(&self, rbac: Rbac<'_>, review: &AdmissionRequest) -> Applies {
        match self.of(rbac, review) {
            Membership::No => Applies::No("the caller is not one of Capsule's users".to_owned()),
            membership => Applies::Rules(membership as u64),
        }
    }

    /// The condition under which the rules for Capsule's users do not bind the caller.
    fn is_exempt_if(&self, rbac: Rbac<'_>, request: &AdmissionRequest) -> Formula {
        match self.of(rbac, request) {
            Membership::No => Formula::TRUE,
            Membership::Yes => Formula::FALSE,
            Membership::Likely => Formula::unknown("whether the tenant's owner is one of Capsule's users"),
        }
    }

    /// The result of a rule that binds only Capsule's users.
    fn result(
        &self,
        rbac: Rbac<'_>,
        review: &AdmissionRequest,
        rule: &str,
        found: Result<Option<String>, String>,
    ) -> RuleResult {
        let (ruling, message) = match found {
            Ok(None) => (RuleStatus::Pass, String::new()),
            Ok(Some(violation)) if self.of(rbac, review) == Membership::Likely => {
                (RuleStatus::Unknown, format!("{violation}, and the snapshot does not show whether this owner is one"))
            }
            Ok(Some(violation)) => (RuleStatus::Fail, violation),
            Err(cause) => (RuleStatus::Unknown, cause),
        };
        RuleResult { rule: Some(rule.to_owned()), enforced: true, ruling, message }
    }
}

struct NodeMetadata {
    about: PolicyMeta,
    lists: Vec<Forbidden>,
    users: Arc<Users>,
    /// The cluster's version, if the hook does nothing there.
    too_old: Option<Version>,
}

impl NodeMetadata {
    fn new(cluster: &Cluster, object: ObjectId, configuration: &Value, users: Arc<Users>) -> Option<Self> {
        let lists = Some(Forbidden::both(&configuration["spec"]["nodeMetadata"])).filter(|lists| !lists.is_empty())?;
        let too_old = cluster.control_plane.version.filter(|&version| version < FIRST_SUPPORTED);
        let defects = too_old.map(|version| Defect { kind: DefectKind::NotRegistered, message: unsupported(version) });
        let name = cluster.objects[object].key.name.clone();
        let about =
            PolicyMeta { defects: defects.into_iter().collect(), ..PolicyMeta::new(Engine::Capsule, object, name) };
        Some(Self { about, lists, users, too_old })
    }
}

fn unsupported(version: Version) -> String {
    format!("Capsule's node hook allows everything before Kubernetes {FIRST_SUPPORTED}, and this is {version}")
}

impl Policy for NodeMetadata {
    fn about(&self) -> &PolicyMeta {
        &self.about
    }

    fn watches(&self, target: &Target) -> bool {
        target.submitted.kind == "Node" && target.operation == Operation::Update
    }

    fn applies(&self, rbac: Rbac<'_>, review: &AdmissionRequest) -> Applies {
        self.too_old.map_or_else(|| self.users.applies(rbac, review), |version| Applies::No(unsupported(version)))
    }

    fn reads(&self, part: Part, reads: &mut Reads) {
        if part == Part::Validation {
            self.lists.iter().for_each(|list| list.reads(reads));
        }
    }

    fn caller_class(&self, rbac: Rbac<'_>, caller: &UserInfo, _: Option<&str>) -> u64 {
        self.users.membership(rbac.cluster, caller) as u64
    }

    fn validate(&self, rbac: Rbac<'_>, review: &AdmissionRequest) -> Vec<RuleResult> {
        let result = |list: &Forbidden| self.users.result(rbac, review, list.field, list.violation(review));
        self.lists.iter().map(result).collect()
    }

    fn admits_if(&self, rbac: Rbac<'_>, request: &PartialRequest<'_>) -> Formula {
        if self.too_old.is_some() || !self.watches(&request.example.target) {
            return Formula::TRUE;
        }
        let respects_lists = Formula::all(self.lists.iter().map(|list| list.is_respected_if(request)));
        self.users.is_exempt_if(rbac, request.example).or(respects_lists)
    }

    fn removals(&self, _: Rbac<'_>) -> Vec<Removal> {
        let change = Change::Edit(self.about.object, json!({"spec": {"nodeMetadata": null}}));
        let summary = format!("Drop the forbidden node metadata from the CapsuleConfiguration {}", self.about.name);
        vec![Removal { resource: CONFIGURATIONS, change, summary, doubt: None }]
    }
}
