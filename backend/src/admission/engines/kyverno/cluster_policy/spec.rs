//! A policy's rules and settings, and which of the rules match a request.

use std::sync::Arc;

use serde_json::Value;

use crate::admission::engines::kyverno::exception::{self, Exception};
use crate::admission::engines::kyverno::installation::Installation;
use crate::admission::engines::kyverno::request::KyvernoRequest;
use crate::admission::engines::kyverno::rule::Rule;
use crate::admission::engines::kyverno::scope::Globals;
use crate::admission::engines::kyverno::selection::Block;
use crate::admission::engines::kyverno::{autogen, context};
use crate::admission::lang::cel::Conditions;
use crate::admission::lang::jmespath::budget::Budget;
use crate::admission::request::admission_request::AdmissionRequest;
use crate::model::{Cluster, Key};

pub struct Spec {
    pub key: Key,
    pub installation: Arc<Installation>,
    /// With the generated ones.
    pub rules: Vec<Rule>,
    /// Why its rules cannot be read, in which case it has none here.
    pub unreadable: Option<String>,
    /// All that Kyverno accepts, for any policy.
    pub all_exceptions: Arc<[Exception]>,
    /// The indexes of those that name this policy.
    own_exceptions: Vec<usize>,
    /// The match conditions of its own webhook.
    pub conditions: Conditions,
    pub at_admission: bool,
    /// Whether a failure of any of its rules can refuse a request.
    pub is_enforced: bool,
    pub fails_closed: bool,
    /// `applyRules: One`
    pub applies_one_rule: bool,
}

fn written_rules(spec: &Value, cluster: &Cluster) -> Result<Vec<Rule>, String> {
    match &spec["rules"] {
        Value::Null => Ok(Vec::new()),
        Value::Array(rules) => rules.iter().map(|rule| Rule::read(rule.clone(), spec, cluster)).collect(),
        _ => Err("its `rules` are not a list".to_owned()),
    }
}

impl Spec {
    pub fn read(
        cluster: &Cluster,
        key: Key,
        policy: &Value,
        installation: &Arc<Installation>,
        exceptions: &Arc<[Exception]>,
    ) -> Self {
        let spec = &policy["spec"];
        let (mut rules, unreadable) = match written_rules(spec, cluster) {
            Ok(rules) => (rules, None),
            Err(cause) => (Vec::new(), Some(cause)),
        };
        rules.extend(autogen::generate(policy, &rules, cluster));
        rules.retain(|rule| rule.validates() || rule.mutates());
        let name = exception::policy_name(&key);
        let webhook = &spec["webhookConfiguration"];
        let at_admission = spec["admission"] != false;
        let may_enforce = unreadable.is_some() && spec.to_string().to_lowercase().contains("\"enforce\"");
        let failure_policy = webhook["failurePolicy"].as_str().or(spec["failurePolicy"].as_str());
        Self {
            key,
            installation: installation.clone(),
            is_enforced: at_admission && (may_enforce || rules.iter().any(Rule::can_refuse)),
            rules,
            unreadable,
            all_exceptions: exceptions.clone(),
            own_exceptions: (0..exceptions.len()).filter(|&index| exceptions[index].is_for(&name)).collect(),
            conditions: Conditions::new(&webhook["matchConditions"]),
            at_admission,
            fails_closed: failure_policy != Some("Ignore") && !installation.ignores_failures,
            applies_one_rule: spec["applyRules"] == "One",
        }
    }

    pub fn mutates(&self) -> bool {
        self.at_admission && self.rules.iter().any(Rule::mutates)
    }

    pub fn request<'a>(&'a self, cluster: &'a Cluster, review: &'a AdmissionRequest) -> KyvernoRequest<'a> {
        KyvernoRequest::new(cluster, &self.installation, review)
    }

    pub fn globals<'a>(&'a self, request: &'a KyvernoRequest<'a>, budget: &'a Budget) -> Globals<'a> {
        Globals::new(request, &self.key.namespace, budget, context::load)
    }

    pub fn exceptions(&self) -> impl Iterator<Item = &Exception> {
        self.own_exceptions.iter().map(|&index| &self.all_exceptions[index])
    }

    /// The blocks of the `match` of each of its exceptions.
    pub fn exception_blocks(&self) -> impl Iterator<Item = &Block> {
        self.exceptions().flat_map(|exception| exception.selection.blocks())
    }

    pub fn exceptions_for<'a>(&'a self, rule: &'a Rule) -> impl Iterator<Item = &'a Exception> {
        self.exceptions().filter(|exception| exception.names(&exception::policy_name(&self.key), rule))
    }

    pub fn matching_exceptions<'a>(&'a self, rule: &'a Rule, request: &KyvernoRequest<'_>) -> Vec<&'a Exception> {
        self.exceptions_for(rule).filter(|exception| exception.matches(request)).collect()
    }

    /// Whether the rule's match, exclude or exceptions go by an annotation whose value was redacted.
    pub fn depends_on_redacted(&self, rule: &Rule, review: &AdmissionRequest) -> bool {
        let of_exceptions = self.exceptions_for(rule).flat_map(|exception| exception.selection.blocks());
        let mut blocks = rule.blocks().chain(of_exceptions);
        blocks.any(|block| block.resources.tests_redacted_annotation(review.subject())) && rule.watches(&review.target)
    }

    /// The rules that match or may match, or why none does.
    pub fn matching_rules(&self, request: &KyvernoRequest<'_>) -> Result<Vec<&Rule>, String> {
        if !self.at_admission {
            return Err("it has `admission: false`".to_owned());
        }
        if let Some(reason) = request.filter_reason(&self.key.namespace) {
            return Err(reason);
        }
        let mut matching = Vec::new();
        let mut reasons = Vec::new();
        for rule in self.rules.iter().filter(|rule| rule.applies_to_kind(&request.review.target)) {
            match rule.mismatch(request) {
                Some(reason) if !self.depends_on_redacted(rule, request.review) => {
                    reasons.push(format!("rule `{}`: {reason}", rule.name));
                }
                _ => matching.push(rule),
            }
        }
        if !matching.is_empty() || self.unreadable.is_some() {
            Ok(matching)
        } else if reasons.is_empty() {
            Err("it has no rule that validates or mutates a request".to_owned())
        } else {
            Err(reasons.join("; "))
        }
    }
}
