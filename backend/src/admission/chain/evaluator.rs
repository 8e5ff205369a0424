//! Evaluates one policy on one request. Requests that agree on the policy's read set are evaluated once.

use std::cell::RefCell;
use std::hash::Hash;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::policy_set::PolicySet;
use super::route::Route;
use crate::admission::cache::reads::Digest;
use crate::admission::cache::verdicts::{MatchResult, RuleResults};
use crate::admission::engines;
use crate::admission::guard::PolicyId;
use crate::admission::lang::{bounds, step_budget};
use crate::admission::policy::{Applies, Exemption, Part, RuleResult, RuleStatus};
use crate::admission::request::admission_request::AdmissionRequest;
use crate::admission::webhook;
use crate::admission::webhook::{Delivery, Phase};
use crate::authz::Rbac;
use crate::model::Gap;

/// Each evaluation is bounded, but an analysis makes thousands. Those that take more than `COSTLY_STEPS` may take
/// `STEPS_PER_POLICY` in all.
const COSTLY_STEPS: u64 = 100_000;
const STEPS_PER_POLICY: u64 = 20_000_000;

/// Why the verdict of a policy with `Route::Unseen` is unknown.
pub const UNSEEN: &str = "the snapshot does not show whether its webhook is sent the request";

/// What a chain may take from the cache. Requests that share a verdict may differ in its message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CacheMode {
    /// Every result, since only denials and unknown verdicts count, and not their messages.
    Deciding,
    /// Only `pass` results. A denial is evaluated again for its message.
    Explaining,
    Off,
}

pub struct Evaluation {
    pub matched: MatchResult,
    pub rules: Arc<RuleResults>,
}

/// How a request gets to a policy along its route.
struct Delivered {
    fails_open: bool,
    /// Why the request may not get there after all.
    uncertainty: Option<String>,
}

pub struct Evaluator<'a> {
    pub rbac: Rbac<'a>,
    pub policies: &'a PolicySet,
    pub mode: CacheMode,
    /// The steps that each policy's costly evaluations have taken so far.
    costly_steps: RefCell<FxHashMap<PolicyId, u64>>,
    /// The first request with each digest. See [`Self::representative`].
    representatives: RefCell<FxHashMap<u128, Arc<AdmissionRequest>>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(rbac: Rbac<'a>, policies: &'a PolicySet, mode: CacheMode) -> Self {
        Self { rbac, policies, mode, costly_steps: RefCell::default(), representatives: RefCell::default() }
    }

    pub fn uses_cache(&self) -> bool {
        self.mode != CacheMode::Off && !self.policies.is_reference
    }

    /// The error is the reason why the policy does not match the request.
    pub fn evaluate(&self, id: PolicyId, phase: Phase, request: &AdmissionRequest) -> Result<Evaluation, String> {
        let matched = self.cached_match(id, phase, request)?;
        let rules = match &matched.rules {
            Ok(rules) => self.cached_results(id, phase, *rules, request),
            Err(cause) => self.unknown(id, cause.clone()),
        };
        Ok(Evaluation { matched, rules })
    }

    /// The exemptions that the policy and its webhooks suggest for the request.
    pub fn exemptions(&self, id: PolicyId, request: &AdmissionRequest) -> Arc<[Exemption]> {
        let registered = &self.policies.policies[id];
        let suggest = || {
            let own = bounds::catch_panic(|| registered.policy.exemptions(self.rbac, request));
            let hooks = self.policies.hooks(id).filter(|hook| hook.covers(&request.target));
            let all = hooks.flat_map(|hook| hook.matching.exemptions()).chain(own.unwrap_or_default());
            all.collect::<IndexSet<_>>().into_iter().collect()
        };
        if !self.uses_cache() {
            return suggest();
        }
        registered.cache.exemptions.get_or_insert_with(&self.match_key(id, Phase::Validating, request), suggest)
    }

    /// The first request that the policy's matching and validation could not tell from this one.
    pub fn representative(&self, id: PolicyId, request: &Arc<AdmissionRequest>) -> Arc<AdmissionRequest> {
        let mut key = self.match_key(id, Phase::Validating, request);
        id.hash(&mut key);
        self.policies.read_set(id, Part::Validation).digest(request, &mut key);
        self.representatives.borrow_mut().entry(key.wide()).or_insert_with(|| request.clone()).clone()
    }

    /// Runs one call on the policy within its step budget. The error is why its result is unknown.
    pub fn within_budget<T>(&self, id: PolicyId, call: impl FnOnce() -> T) -> Result<T, String> {
        let (result, steps) = step_budget::count(|| bounds::catch_panic(call));
        if self.mode == CacheMode::Deciding && steps > COSTLY_STEPS {
            *self.costly_steps.borrow_mut().entry(id).or_default() += steps;
        }
        result
    }

    pub fn is_out_of_steps(&self, id: PolicyId) -> bool {
        self.costly_steps.borrow().get(&id).is_some_and(|&steps| steps > STEPS_PER_POLICY)
    }

    /// The digest of what one part of the policy reads of the request, and of whatever `context` the result depends on.
    fn key(&self, id: PolicyId, part: Part, request: &AdmissionRequest, context: impl Hash) -> Digest {
        let mut key = Digest::of((&request.target, context));
        self.policies.read_set(id, part).digest(request, &mut key);
        key
    }

    fn match_key(&self, id: PolicyId, phase: Phase, request: &AdmissionRequest) -> Digest {
        self.key(id, Part::Matching, request, (phase, self.policies.matched_caller(self.rbac, id, request)))
    }

    fn cached_match(&self, id: PolicyId, phase: Phase, request: &AdmissionRequest) -> Result<MatchResult, String> {
        if !self.uses_cache() {
            return self.match_request(id, phase, request);
        }
        let cache = &self.policies.policies[id].cache.matches;
        let key = self.match_key(id, phase, request);
        match (cache.get(&key), self.mode) {
            (Some(matched), CacheMode::Deciding) => matched.ok_or_else(String::new),
            // The text of a mismatch or of an uncertainty may differ between requests, so those are matched again.
            (Some(Some(matched)), _) if matched.uncertainty.is_none() => Ok(matched),
            _ => {
                let matched = self.match_request(id, phase, request);
                cache.insert(&key, matched.as_ref().ok().cloned());
                matched
            }
        }
    }

    fn match_request(&self, id: PolicyId, phase: Phase, request: &AdmissionRequest) -> Result<MatchResult, String> {
        let registered = &self.policies.policies[id];
        let Delivered { fails_open, uncertainty } = self.deliver(registered.route(phase), request)?;
        let describe = |gap: &Gap| format!("the snapshot has a gap in {}, by which it may decide", gap.kind);
        let gap = registered.gap.as_ref().map(describe);
        let rules = match bounds::catch_panic(|| registered.policy.applies(self.rbac, request)) {
            Ok(Applies::No(reason)) => return Err(reason),
            Ok(Applies::Rules(rules)) => Ok(rules),
            Err(cause) => Err(cause),
        };
        Ok(MatchResult { rules, fails_open, uncertainty: uncertainty.or(gap).map(Arc::from) })
    }

    /// The error is why the request is not sent along the route.
    fn deliver(&self, route: &Route, request: &AdmissionRequest) -> Result<Delivered, String> {
        match route {
            Route::Direct => return Ok(Delivered { fails_open: false, uncertainty: None }),
            Route::Unseen if request.target.parent.group != webhook::GROUP => {
                return Ok(Delivered { fails_open: false, uncertainty: Some(UNSEEN.to_owned()) });
            }
            _ => {}
        }
        let mut is_sent = false;
        let mut all_fail_open = true;
        let mut undecided = None;
        let mut reason = "no webhook of its engine is registered".to_owned();
        let covering = self.policies.along(route).filter(|hook| hook.covers(&request.target));
        // The first hook gives a reason in case none covers the request. One that does gives a better one, so comes
        // later.
        for hook in self.policies.along(route).take(1).chain(covering) {
            match bounds::catch_panic(|| hook.delivery(self.rbac, request)).unwrap_or_else(Delivery::Unknown) {
                Delivery::Sent => {
                    is_sent = true;
                    all_fail_open &= hook.fails_open;
                }
                Delivery::Unknown(cause) => {
                    undecided = Some(Delivered { fails_open: hook.fails_open, uncertainty: Some(cause) });
                }
                Delivery::Withheld(why) => reason = why,
            }
        }
        if is_sent {
            return Ok(Delivered { fails_open: all_fail_open, uncertainty: None });
        }
        undecided.ok_or(reason)
    }

    fn cached_results(&self, id: PolicyId, phase: Phase, rules: u64, request: &AdmissionRequest) -> Arc<RuleResults> {
        if !self.uses_cache() {
            return self.run_rules(id, phase, request);
        }
        let key = match phase {
            Phase::Validating => self.key(id, Part::Validation, request, (phase, rules)),
            // One rule's patch may make a later rule match.
            Phase::Mutating => self.key(id, Part::Mutation, request, self.match_key(id, phase, request).wide()),
        };
        let cache = &self.policies.policies[id].cache.results;
        let all_pass = |rules: &RuleResults| rules.results.iter().all(|result| result.status == RuleStatus::Pass);
        match cache.get(&key) {
            Some(rules) if self.mode == CacheMode::Deciding || all_pass(&rules) => rules,
            Some(_) => self.run_rules(id, phase, request),
            None if self.is_out_of_steps(id) => {
                self.unknown(id, format!("it has used up the {STEPS_PER_POLICY} steps that one policy is given"))
            }
            None => cache.insert(&key, self.run_rules(id, phase, request)),
        }
    }

    fn run_rules(&self, id: PolicyId, phase: Phase, request: &AdmissionRequest) -> Arc<RuleResults> {
        let policy = &self.policies.policies[id].policy;
        let answers_once = engines::server(policy.meta().engine).is_some_and(|server| server.answers_once);
        let validates = phase == Phase::Validating || answers_once;
        let rules = self.within_budget(id, || RuleResults {
            results: if validates { policy.validate(self.rbac, request) } else { Vec::new() },
            mutations: if phase == Phase::Mutating { policy.mutate(self.rbac, request) } else { Vec::new() },
        });
        rules.map_or_else(|cause| self.unknown(id, cause), Arc::new)
    }

    fn unknown(&self, id: PolicyId, message: String) -> Arc<RuleResults> {
        let enforced = self.policies.policies[id].matters();
        let results = vec![RuleResult { rule: None, enforced, status: RuleStatus::Unknown, message }];
        Arc::new(RuleResults { results, ..RuleResults::default() })
    }
}
