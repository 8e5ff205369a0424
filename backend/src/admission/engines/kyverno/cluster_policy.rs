//! A ClusterPolicy or a Policy.

use std::sync::Arc;

use serde_json::Value;

use super::exception::Exception;
use super::installation::Installation;
use super::meter::{Attempt, Fault, Meter};
use super::partial::edit::choose;
use super::partial::selection::PartialMatcher;
use super::query::partial::evaluated::cause_of;
use super::reads::rule::RuleReader;
use super::rule::Rule;
use super::scope::{Frame, Globals};
use super::submission::{Submission, caller_class};
use super::users::Users;
use super::validation::Finding;
use super::{autogen, defects, exception, exemptions, mutation, partial, pod_security, removals, validation};
use crate::admission::cache::reads::Reads;
use crate::admission::lang::cel::Conditions;
use crate::admission::partial::{Formula, Partial, PartialRequest};
use crate::admission::policy::{
    Applies, Engine, Exemption, Mutation, Part, Policy, PolicyMeta, Removal, RuleResult, RuleStatus,
};
use crate::admission::request::admission_request::{AdmissionRequest, Target, UserInfo};
use crate::authz::Rbac;
use crate::model::{Cluster, Key, ObjectId};

pub struct ClusterPolicy {
    about: PolicyMeta,
    key: Key,
    installation: Arc<Installation>,
    /// With the generated ones.
    rules: Vec<Rule>,
    /// Why its rules cannot be read, in which case it has none here.
    unreadable: Option<String>,
    /// All that Kyverno takes, and the places of those that name this policy.
    exceptions: (Arc<[Exception]>, Vec<usize>),
    /// Of its rules and its exceptions, the blocks that ask about the caller.
    users: Vec<Users>,
    /// Those of its own webhook.
    conditions: Conditions,
    at_admission: bool,
    fails_closed: bool,
    /// `applyRules: One`
    stops_at_first: bool,
}

/// What the rules evaluate, and the fields of the request that Kyverno reads on their behalf.
fn logic<'a>(rules: &[Rule], exceptions: impl Iterator<Item = &'a Exception>, conditions: &Value) -> String {
    let mut parts = vec![conditions.to_string()];
    parts.extend(exceptions.map(|exception| format!("{} {:?}", exception.conditions, exception.pod_security)));
    for rule in rules {
        let mut body = rule.body.clone();
        if let Some(fields) = body.as_object_mut() {
            fields.retain(|field, _| !matches!(field.as_str(), "name" | "match" | "exclude"));
        }
        parts.push(body.to_string());
        parts.extend(rule.cel.iter().flat_map(|(rules, parameters)| [rules.logic(), parameters.logic()]));
    }
    let text = parts.join("\n");
    let implied = [
        ("podSecurity", pod_security::FIELDS),
        ("images", "image name"),
        ("verifyImages", "image"),
        ("serviceAccountName", "request.userInfo.username"),
        ("serviceAccountNamespace", "request.userInfo.username"),
        ("request.roles", "request.userInfo.username request.userInfo.groups"),
        ("request.clusterRoles", "request.userInfo.username request.userInfo.groups request.namespace"),
        ("apiCall", "namespaceObject"),
    ];
    // A pod has a field `serviceAccountName` too, which is written after a dot, or as a key.
    let is_variable =
        |before: &str, mention: &str| !mention.starts_with("service") || !before.ends_with(['.', '?', '"', '(']);
    let mentions = |mention: &str| text.match_indices(mention).any(|(at, _)| is_variable(&text[..at], mention));
    let implied = implied.into_iter().filter(|(mention, _)| mentions(mention)).map(|(_, fields)| fields);
    implied.chain([text.as_str()]).collect::<Vec<_>>().join("\n")
}

impl ClusterPolicy {
    pub fn read(
        cluster: &Cluster,
        object: ObjectId,
        installation: &Arc<Installation>,
        exceptions: &Arc<[Exception]>,
    ) -> Self {
        let (key, policy) = (cluster.objects[object].key.clone(), cluster.objects[object].to_value());
        let spec = &policy["spec"];
        let written = match &spec["rules"] {
            Value::Null => Ok(Vec::new()),
            Value::Array(rules) => rules.iter().map(|rule| Rule::read(rule.clone(), spec, cluster)).collect(),
            _ => Err("its `rules` are not a list".to_owned()),
        };
        let (unreadable, mut rules) = (written.as_ref().err().cloned(), written.unwrap_or_default());
        rules.extend(autogen::generate(&policy, &rules, cluster));
        rules.retain(|rule| rule.validates() || rule.mutates());
        let name = exception::policy_name(&key);
        let own: Vec<_> = (0..exceptions.len()).filter(|&place| exceptions[place].is_for(&name)).collect();
        let (webhook, at_admission) = (&spec["webhookConfiguration"], spec["admission"] != false);
        let may_enforce = unreadable.is_some() && spec.to_string().to_lowercase().contains("\"enforce\"");
        let failure_policy = webhook["failurePolicy"].as_str().or(spec["failurePolicy"].as_str());
        let of_exceptions = own.iter().flat_map(|&place| exceptions[place].selection.blocks());
        let users = rules.iter().flat_map(Rule::blocks).chain(of_exceptions).map(|block| &block.users);
        Self {
            users: users.filter(|users| users.asked() > 0).cloned().collect(),
            about: PolicyMeta {
                engine: Engine::Kyverno,
                object,
                name: key.name.clone(),
                enforced: at_admission && (may_enforce || rules.iter().any(Rule::can_refuse)),
                mutates: at_admission && rules.iter().any(Rule::mutates),
                logic: logic(&rules, own.iter().map(|&place| &exceptions[place]), &webhook["matchConditions"]),
                defects: defects::of_rules(&rules, unreadable.as_deref(), at_admission, &key, installation),
            },
            key,
            installation: installation.clone(),
            rules,
            unreadable,
            exceptions: (exceptions.clone(), own),
            conditions: Conditions::new(&webhook["matchConditions"]),
            at_admission,
            fails_closed: failure_policy != Some("Ignore") && !installation.ignores_failures,
            stops_at_first: spec["applyRules"] == "One",
        }
    }

    fn exceptions(&self) -> impl Iterator<Item = &Exception> {
        let (all, own) = &self.exceptions;
        own.iter().map(|&place| &all[place])
    }

    fn exceptions_to<'a>(&'a self, rule: &'a Rule) -> impl Iterator<Item = &'a Exception> {
        self.exceptions().filter(|exception| exception.names(&exception::policy_name(&self.key), rule))
    }

    fn exceptions_taking<'a>(&'a self, rule: &'a Rule, submission: &Submission<'_>) -> Vec<&'a Exception> {
        self.exceptions_to(rule).filter(|exception| exception.takes(submission)).collect()
    }

    /// Whether the rule's match, exclude or exceptions go by an annotation whose value was redacted.
    fn may_match(&self, rule: &Rule, review: &AdmissionRequest) -> bool {
        let of_exceptions = self.exceptions_to(rule).flat_map(|exception| exception.selection.blocks());
        let mut blocks = rule.blocks().chain(of_exceptions);
        blocks.any(|block| block.resources.tests_redacted_annotation(review.subject())) && rule.watches(&review.target)
    }

    /// The rules that match or may match, or why none does.
    fn matching(&self, submission: &Submission<'_>) -> Result<Vec<&Rule>, String> {
        if !self.at_admission {
            return Err("it has `admission: false`".to_owned());
        }
        submission.passes_by(&self.key.namespace).map_or(Ok(()), Err)?;
        let (mut matching, mut reasons) = (Vec::new(), Vec::new());
        for rule in self.rules.iter().filter(|rule| rule.is_made_for(&submission.review.target)) {
            match rule.mismatch(submission) {
                Some(reason) if !self.may_match(rule, submission.review) => {
                    reasons.push(format!("rule `{}`: {reason}", rule.name));
                }
                _ => matching.push(rule),
            }
        }
        match reasons.is_empty() {
            _ if !matching.is_empty() || self.unreadable.is_some() => Ok(matching),
            true => Err("it has no rule that validates or mutates a request".to_owned()),
            false => Err(reasons.join("; ")),
        }
    }

    fn result(&self, rule: &Rule, enforced: bool, finding: Attempt<Finding>) -> RuleResult {
        let if_closed = enforced && self.fails_closed;
        let (ruling, enforced, message) = match finding {
            Ok(Finding::Pass) => (RuleStatus::Pass, enforced, String::new()),
            Ok(Finding::Idle) => {
                (RuleStatus::Skip, enforced, "the request has nothing that the rule checks".to_owned())
            }
            Ok(Finding::Skip(message)) => (RuleStatus::Skip, enforced, message),
            Ok(Finding::Fail(message)) => (RuleStatus::Fail, enforced, message),
            Ok(Finding::Erred(message)) => (RuleStatus::Fail, if_closed, message),
            Err(fault) if fault.is_unknown() => (RuleStatus::Unknown, enforced, fault.cause()),
            Err(fault) => {
                let effect = if if_closed { "refuse the request" } else { "let the request through" };
                (
                    RuleStatus::Unknown,
                    if_closed,
                    format!("Kyverno should meet an error too, and {effect}: {}", fault.cause()),
                )
            }
        };
        RuleResult { rule: Some(rule.name.clone()), enforced, ruling, message }
    }

    /// Whether the request gets past the match conditions of the policy's own webhook. If one fails, the API server
    /// refuses the request or leaves the webhook out.
    fn is_sent(&self, rbac: Rbac<'_>, request: &PartialRequest<'_>) -> Formula {
        let conditions = self.conditions.evaluate_partial(rbac, request);
        if self.fails_closed { !conditions.is_false } else { conditions.is_true }
    }

    /// [`Policy::admits_if`] for a request whose object leaves the attacker no choice.
    fn admits_known(&self, rbac: Rbac<'_>, request: &PartialRequest<'_>, object: &Value) -> Formula {
        let Some(name) = request.name.known().and_then(Value::as_str) else {
            return Formula::unknown("the name in the request");
        };
        let review =
            AdmissionRequest { object: object.clone().into(), name: name.to_owned(), ..request.example.clone() };
        let enforced = self.validate(rbac, &review).into_iter().filter(|result| result.enforced);
        Formula::all(enforced.map(|result| match result.ruling {
            RuleStatus::Pass | RuleStatus::Skip => Formula::TRUE,
            RuleStatus::Fail => Formula::FALSE,
            RuleStatus::Unknown => Formula::unknown(cause_of(Fault::Unknown(result.message))),
        }))
    }

    fn mutated(&self, rule: &Rule, submission: &Submission<'_>, meter: &Meter) -> Attempt<Value> {
        let globals = Globals::new(submission, &self.key.namespace, meter);
        let frame = Frame::new(&globals, &rule.body["context"]);
        let mut object = meter.copy(&submission.review.object)?;
        if validation::spared(rule, &self.exceptions_taking(rule, submission), frame.scope())?.is_ok() {
            mutation::apply(&mut object, &rule.body["mutate"], frame.scope())?;
        }
        meter.weigh(&object).map(|()| object)
    }
}

impl Policy for ClusterPolicy {
    fn about(&self) -> &PolicyMeta {
        &self.about
    }

    fn watches(&self, target: &Target) -> bool {
        self.at_admission && (self.unreadable.is_some() || self.rules.iter().any(|rule| rule.watches(target)))
    }

    fn applies(&self, rbac: Rbac<'_>, review: &AdmissionRequest) -> Applies {
        let submission = Submission::new(rbac.cluster, &self.installation, review);
        let standing = |rule: &Rule| {
            let exceptions: Vec<_> = self.exceptions_taking(rule, &submission).iter().map(|each| each.object).collect();
            let forgives = validation::existing(rule, &submission).is_some();
            super::hash((&rule.name, rule.enforces(&submission), exceptions, forgives, self.may_match(rule, review)))
        };
        let rules = self.matching(&submission).map(|rules| rules.into_iter().map(standing).collect::<Vec<_>>());
        rules.map_or_else(Applies::No, |rules| Applies::Rules(super::hash(rules)))
    }

    fn reads(&self, part: Part, reads: &mut Reads) {
        if part == Part::Matching {
            self.installation.filters.reads(&self.key.namespace, reads);
            let of_exceptions = self.exceptions().flat_map(|exception| exception.selection.blocks());
            // A generated rule asks the same as the one that it is made from.
            let written = self.rules.iter().filter(|rule| rule.controllers.is_none());
            written.clone().flat_map(Rule::blocks).chain(of_exceptions).for_each(|block| block.resources.reads(reads));
            return written.flat_map(|rule| &rule.overrides).for_each(|each| each.reads(reads));
        }
        self.conditions.reads(reads);
        // What a rule writes matters only if something after it reads that.
        for rule in self.rules.iter().rev() {
            if part == Part::Validation && rule.validates() {
                RuleReader::new(reads, &self.key.namespace, rule, self.exceptions_to(rule)).validation();
            } else if part == Part::Mutation && rule.mutates() {
                RuleReader::new(reads, &self.key.namespace, rule, self.exceptions_to(rule)).mutation();
            }
        }
    }

    fn caller_class(&self, rbac: Rbac<'_>, caller: &UserInfo, namespace: Option<&str>) -> u64 {
        let trusted = !self.installation.since(10, 0) && self.installation.filters.trust(caller);
        caller_class(rbac.cluster, &self.installation, &self.users, caller, namespace) ^ u64::from(trusted)
    }

    fn validate(&self, rbac: Rbac<'_>, review: &AdmissionRequest) -> Vec<RuleResult> {
        let submission = Submission::new(rbac.cluster, &self.installation, review);
        let (Ok(rules), sent @ (Ok(None) | Err(_))) = (self.matching(&submission), self.conditions.unmet(rbac, review))
        else {
            return Vec::new();
        };
        if let Some(cause) = &self.unreadable {
            return vec![RuleResult {
                rule: None,
                enforced: self.about.enforced,
                ruling: RuleStatus::Unknown,
                message: cause.clone(),
            }];
        }
        let meter = Meter::default();
        let globals = Globals::new(&submission, &self.key.namespace, &meter);
        // Enforced and audited rules are run apart, so `applyRules: One` stops each of the two on its own.
        let (mut results, mut stopped, mut doubts) = (Vec::new(), Vec::new(), [sent.clone().err(), sent.err()]);
        for rule in rules.into_iter().filter(|rule| rule.validates()) {
            let enforced = rule.enforces(&submission);
            if stopped.contains(&enforced) {
                continue;
            }
            if self.may_match(rule, review) {
                results.push(self.result(
                    rule,
                    enforced,
                    Err(Fault::unknown("it matches by a value that was redacted")),
                ));
                continue;
            }
            let doubt = &mut doubts[usize::from(enforced)];
            let finding =
                match (validation::judge(rule, &self.exceptions_taking(rule, &submission), &globals, rbac), &doubt) {
                    (Ok(Finding::Fail(_) | Finding::Erred(_)), Some(cause)) => Err(Fault::unknown(cause)),
                    (finding, _) => finding,
                };
            match &finding {
                Ok(Finding::Pass | Finding::Fail(_)) if self.stops_at_first => stopped.push(enforced),
                Err(_) if self.stops_at_first => {
                    *doubt = Some(format!("it runs only if the rule `{}` does not", rule.name))
                }
                _ => {}
            }
            results.push(self.result(rule, enforced, finding));
        }
        results
    }

    fn mutate(&self, rbac: Rbac<'_>, review: &AdmissionRequest) -> Vec<Mutation> {
        let (meter, mut review, mut mutations) = (Meter::default(), review.clone(), Vec::new());
        let sent = self.conditions.unmet(rbac, &review);
        let passed_by =
            Submission::new(rbac.cluster, &self.installation, &review).passes_by(&self.key.namespace).is_some();
        if !self.about.mutates || passed_by || review.object.is_null() || matches!(sent, Ok(Some(_))) {
            return mutations;
        }
        for rule in self.rules.iter().filter(|rule| rule.mutates()) {
            let submission = Submission::new(rbac.cluster, &self.installation, &review);
            let may_match = self.may_match(rule, &review);
            if !may_match && (!rule.is_made_for(&review.target) || rule.mismatch(&submission).is_some()) {
                continue;
            }
            match self.mutated(rule, &submission, &meter) {
                Ok(object) if object == *review.object => {}
                Ok(object) if sent.is_ok() && !may_match => {
                    mutations.push(Mutation::Patch(json_patch::diff(&review.object, &object)));
                    review.object = Arc::new(object);
                    if self.stops_at_first {
                        break;
                    }
                }
                _ => mutations.push(Mutation::Unknown {
                    rule: rule.name.clone(),
                    fields: mutation::fields(&rule.body["mutate"]),
                }),
            }
        }
        mutations
    }

    fn admits_if(&self, rbac: Rbac<'_>, request: &PartialRequest<'_>) -> Formula {
        if !self.about.enforced {
            return Formula::TRUE;
        }
        if self.unreadable.is_some() {
            return Formula::unknown("rules that cannot be read");
        }
        if let Some(object) = request.object.known() {
            return self.admits_known(rbac, request, object);
        }
        let submission = Submission::new(rbac.cluster, &self.installation, request.example);
        let meter = Meter::default();
        let globals = Globals::new(&submission, &self.key.namespace, &meter);
        let matcher = PartialMatcher { request, submission: &submission, meter: &meter };
        let is_filtered_out = matcher.is_filtered_out(&self.key.namespace);
        if is_filtered_out == Formula::TRUE {
            return Formula::TRUE;
        }
        let mut all_rules_admit = Formula::TRUE;
        // Under `applyRules: One`, whether an earlier rule has given a result.
        let mut has_stopped = Formula::FALSE;
        for rule in self.rules.iter().filter(|rule| rule.validates() && rule.enforces(&submission)) {
            let matches = matcher.rule_matches(rule);
            if matches == Formula::FALSE {
                continue;
            }
            let exceptions: Vec<_> =
                self.exceptions_to(rule).map(|exception| (matcher.exception_matches(exception), exception)).collect();
            let finding = partial::validation::evaluate(rule, &exceptions, request, &globals, rbac);
            let admits = Formula::any([!matches.clone(), has_stopped.clone(), !finding.refuses(self.fails_closed)]);
            // The solver has a limit, which one rule's formula is less likely to reach than that of them all.
            if !admits.is_satisfiable() {
                all_rules_admit = Formula::FALSE;
                break;
            }
            all_rules_admit = all_rules_admit.and(admits);
            if self.stops_at_first {
                has_stopped = has_stopped.or(matches.and(Formula::unknown("whether an earlier rule applies")));
            }
        }
        Formula::any([is_filtered_out, !self.is_sent(rbac, request), all_rules_admit])
    }

    fn mutate_partial(&self, rbac: Rbac<'_>, request: &PartialRequest<'_>) -> Partial {
        if self.unreadable.is_some() && self.at_admission {
            return Partial::unknown("rules that cannot be read");
        }
        let mut object = request.object.clone();
        if !self.about.mutates || request.example.object.is_null() {
            return object;
        }
        let submission = Submission::new(rbac.cluster, &self.installation, request.example);
        let meter = Meter::default();
        let globals = Globals::new(&submission, &self.key.namespace, &meter);
        let matcher = PartialMatcher { request, submission: &submission, meter: &meter };
        let mut is_reached = self.is_sent(rbac, request).and(!matcher.is_filtered_out(&self.key.namespace));
        for rule in self.rules.iter().filter(|rule| rule.mutates()) {
            let request = &PartialRequest { object: object.clone(), name: request.name.clone(), ..*request };
            let matcher = PartialMatcher { request, ..matcher };
            let mut applies = is_reached.clone().and(matcher.rule_matches(rule));
            if applies == Formula::FALSE {
                continue;
            }
            let exceptions: Vec<_> =
                self.exceptions_to(rule).map(|exception| (matcher.exception_matches(exception), exception)).collect();
            let mutated = partial::mutation::apply(rule, &exceptions, request, &globals);
            // Otherwise an error refuses the request, and no object comes of it.
            if !self.fails_closed {
                applies = applies.and(!mutated.error);
            }
            object = choose(&applies, mutated.object, object);
            if self.stops_at_first {
                is_reached = is_reached.and(Formula::unknown("whether an earlier rule applies"));
            }
        }
        object
    }

    fn removals(&self, rbac: Rbac<'_>) -> Vec<Removal> {
        removals::of_rules(rbac.cluster, self.about.object, &self.installation, &self.exceptions.0)
    }

    fn exemptions(&self, rbac: Rbac<'_>, review: &AdmissionRequest) -> Vec<Exemption> {
        let submission = Submission::new(rbac.cluster, &self.installation, review);
        let rules = self.matching(&submission).unwrap_or_default();
        let of_rules = rules.into_iter().flat_map(|rule| exemptions::of_rule(rule, self.exceptions_to(rule)));
        exemptions::gather(of_rules, &submission)
    }
}
