//! A ClusterPolicy or a Policy.

mod evaluate;
mod evaluate_partial;
mod logic;
mod spec;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::caller_class::caller_class;
use super::exception::Exception;
use super::installation::Installation;
use super::reads::rule::RuleReader;
use super::rule::Rule;
use super::users::Users;
use super::{defects, exemptions, removals, validation};
use crate::admission::cache::reads::{Digest, Reads};
use crate::admission::partial::{Formula, Partial, PartialRequest};
use crate::admission::policy::{Applies, Engine, Exemption, Mutation, Part, Policy, PolicyMeta, Removal, RuleResult};
use crate::admission::request::admission_request::{AdmissionRequest, Target, UserInfo};
use crate::authz::Rbac;
use crate::model::{Cluster, ObjectId};
use spec::Spec;

pub struct ClusterPolicy {
    meta: PolicyMeta,
    spec: Spec,
    /// The conditions on the caller, from all the blocks of its rules and its exceptions.
    users: Vec<Users>,
}

impl ClusterPolicy {
    pub fn read(
        cluster: &Cluster,
        object: ObjectId,
        installation: &Arc<Installation>,
        exceptions: &Arc<[Exception]>,
    ) -> Self {
        let key = &cluster.objects[object].key;
        let policy = cluster.objects[object].to_value();
        let spec = Spec::read(cluster, key.clone(), &policy, installation, exceptions);
        let blocks = spec.rules.iter().flat_map(Rule::blocks).chain(spec.exception_blocks());
        let users = blocks.map(|block| &block.users).filter(|users| users.condition_count() > 0).cloned().collect();
        let conditions = &policy["spec"]["webhookConfiguration"]["matchConditions"];
        let meta = PolicyMeta {
            engine: Engine::Kyverno,
            object,
            name: key.name.clone(),
            enforced: spec.is_enforced,
            mutates: spec.mutates(),
            logic: logic::text(&spec.rules, spec.exceptions(), conditions),
            defects: defects::of_rules(&spec.rules, spec.unreadable.as_deref(), spec.at_admission, key, installation),
        };
        Self { meta, spec, users }
    }

    fn matching_reads(&self, reads: &mut Reads) {
        let spec = &self.spec;
        spec.installation.filters.reads(&spec.key.namespace, reads);
        // A generated rule tests the same as the one that it is made from.
        let written = spec.rules.iter().filter(|rule| rule.controllers.is_none());
        for block in written.clone().flat_map(Rule::blocks).chain(spec.exception_blocks()) {
            block.resources.reads(reads);
        }
        for action_override in written.flat_map(|rule| &rule.overrides) {
            action_override.reads(reads);
        }
    }
}

impl Policy for ClusterPolicy {
    fn meta(&self) -> &PolicyMeta {
        &self.meta
    }

    fn watches(&self, target: &Target) -> bool {
        let spec = &self.spec;
        spec.at_admission && (spec.unreadable.is_some() || spec.rules.iter().any(|rule| rule.watches(target)))
    }

    fn applies(&self, rbac: Rbac<'_>, review: &AdmissionRequest) -> Applies {
        let request = self.spec.request(rbac.cluster, review);
        let rules = match self.spec.matching_rules(&request) {
            Ok(rules) => rules,
            Err(reason) => return Applies::No(reason),
        };
        let mut digest = Digest::of(rules.len());
        for rule in rules {
            let exceptions = self.spec.matching_exceptions(rule, &request);
            rule.name.hash(&mut digest);
            rule.enforces(&request).hash(&mut digest);
            exceptions.iter().map(|exception| exception.object).collect::<Vec<_>>().hash(&mut digest);
            validation::old_request(rule, &request).is_some().hash(&mut digest);
            self.spec.depends_on_redacted(rule, review).hash(&mut digest);
        }
        Applies::Rules(digest.finish())
    }

    fn reads(&self, part: Part, reads: &mut Reads) {
        if part == Part::Matching {
            return self.matching_reads(reads);
        }
        let spec = &self.spec;
        spec.conditions.reads(reads);
        // What a rule writes matters only if something after it reads that, so the last rule comes first.
        for rule in spec.rules.iter().rev() {
            if part == Part::Validation && rule.validates() {
                RuleReader::new(reads, &spec.key.namespace, rule, spec.exceptions_for(rule)).validation();
            } else if part == Part::Mutation && rule.mutates() {
                RuleReader::new(reads, &spec.key.namespace, rule, spec.exceptions_for(rule)).mutation();
            }
        }
    }

    fn caller_class(&self, rbac: Rbac<'_>, caller: &UserInfo, namespace: Option<&str>) -> u64 {
        let installation = &self.spec.installation;
        caller_class(rbac.cluster, installation, &self.users, caller, namespace)
            ^ u64::from(installation.trusts(caller))
    }

    fn validate(&self, rbac: Rbac<'_>, review: &AdmissionRequest) -> Vec<RuleResult> {
        evaluate::validate(&self.spec, rbac, review)
    }

    fn mutate(&self, rbac: Rbac<'_>, review: &AdmissionRequest) -> Vec<Mutation> {
        evaluate::mutate(&self.spec, rbac, review)
    }

    fn admits_if(&self, rbac: Rbac<'_>, request: &PartialRequest<'_>) -> Formula {
        evaluate_partial::admits_if(&self.spec, rbac, request)
    }

    fn mutate_partial(&self, rbac: Rbac<'_>, request: &PartialRequest<'_>) -> Partial {
        evaluate_partial::mutate(&self.spec, rbac, request)
    }

    fn removals(&self, rbac: Rbac<'_>) -> Vec<Removal> {
        removals::of_rules(rbac.cluster, self.meta.object, &self.spec.installation, &self.spec.all_exceptions)
    }

    fn exemptions(&self, rbac: Rbac<'_>, review: &AdmissionRequest) -> Vec<Exemption> {
        let request = self.spec.request(rbac.cluster, review);
        let rules = self.spec.matching_rules(&request).unwrap_or_default();
        let of_rules = rules.into_iter().flat_map(|rule| exemptions::of_rule(rule, self.spec.exceptions_for(rule)));
        exemptions::with_filter_names(of_rules, &request)
    }
}
