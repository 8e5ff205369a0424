//! Puts one request to one policy, if the request reaches it. Requests that it cannot tell apart are heard once.

use std::cell::RefCell;
use std::hash::Hash;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::policy_set::PolicySet;
use super::route::Route;
use super::webhook;
use super::webhook::{Delivery, Phase};
use crate::admission::cache::reads::{Digest, Reads};
use crate::admission::guard::PolicyId;
use crate::admission::lang::bounds;
use crate::admission::policy::{Applies, Engine, Exemption, Mutation, Part, RuleResult, RuleStatus};
use crate::admission::request::admission_request::AdmissionRequest;
use crate::authz::Rbac;

/// Each evaluation is bounded, but an analysis makes thousands. Those that take long may take this much in all.
const SLOW: Duration = Duration::from_millis(50);
const ALLOWANCE: Duration = Duration::from_secs(10);

pub const UNSEEN: &str = "the snapshot does not show whether its webhook is sent the request";

/// What a chain is for, which decides what it may take from like requests, whose messages may differ.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CacheMode {
    /// Only refusals and doubts count, without their messages.
    Deciding,
    /// Only a pass is taken over.
    Explaining,
    /// Nothing is.
    Admitting,
}

/// How a request reaches a policy.
#[derive(Clone)]
pub struct MatchResult {
    /// See [`Applies::Rules`]. The error is why that is unknown.
    rules: Result<u64, String>,
    pub fails_open: bool,
    /// Why the results may not hold.
    pub doubt: Option<Arc<str>>,
}

#[derive(Default)]
pub struct RuleResults {
    pub results: Vec<RuleResult>,
    pub mutations: Vec<Mutation>,
}

pub struct Evaluation {
    pub reception: MatchResult,
    pub ruled: Arc<RuleResults>,
}

/// Answers by the digests of their questions.
struct Answers<T>(Mutex<FxHashMap<u128, T>>);

impl<T> Default for Answers<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Answers<T> {
    fn get(&self, question: &Digest) -> Option<T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get(&question.wide()).cloned()
    }

    fn keep(&self, question: &Digest, answer: T) -> T {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(question.wide(), answer.clone());
        answer
    }
}

/// What one policy has said so far, which every chain shares.
#[derive(Default)]
pub struct VerdictCache {
    /// By [`Part`].
    reads: [OnceLock<Reads>; 3],
    receptions: Answers<Option<MatchResult>>,
    rulings: Answers<Arc<RuleResults>>,
    exemptions: Answers<Arc<[Exemption]>>,
}

pub struct Evaluator<'a> {
    pub rbac: Rbac<'a>,
    pub admission: &'a PolicySet,
    pub purpose: CacheMode,
    spent: RefCell<FxHashMap<PolicyId, Duration>>,
    examples: RefCell<FxHashMap<u128, Arc<AdmissionRequest>>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(rbac: Rbac<'a>, admission: &'a PolicySet, purpose: CacheMode) -> Self {
        Self { rbac, admission, purpose, spent: RefCell::default(), examples: RefCell::default() }
    }

    /// The error is the reason why the policy does not take the request.
    pub fn hear(&self, id: PolicyId, phase: Phase, review: &AdmissionRequest) -> Result<Evaluation, String> {
        let reception = self.receive(id, phase, review)?;
        let ruled = match &reception.rules {
            Ok(rules) => self.recall(id, phase, *rules, review),
            Err(cause) => self.unknown(id, cause.clone()),
        };
        Ok(Evaluation { reception, ruled })
    }

    /// What the policy, or its webhooks, might let the request by under.
    pub fn exemptions(&self, id: PolicyId, review: &AdmissionRequest) -> Arc<[Exemption]> {
        let (installed, question) = (&self.admission.policies[id], self.matched(id, Phase::Validating, review));
        installed.precedents.exemptions.get(&question).unwrap_or_else(|| {
            let own = bounds::catch_panic(|| installed.policy.exemptions(self.rbac, review));
            let hooks = self.admission.hooks(id).filter(|hook| hook.covers(&review.target));
            let all = hooks.flat_map(|hook| hook.matching.exemptions()).chain(own.unwrap_or_default());
            installed
                .precedents
                .exemptions
                .keep(&question, all.collect::<indexmap::IndexSet<_>>().into_iter().collect())
        })
    }

    /// The first request that these parts of the policy could not tell from this one.
    pub fn example(&self, id: PolicyId, parts: &[Part], review: &Arc<AdmissionRequest>) -> Arc<AdmissionRequest> {
        let mut digest = Digest::of((id, self.admission.standing(self.rbac, id, review)));
        parts.iter().for_each(|&part| self.question(id, part, review, part as usize).wide().hash(&mut digest));
        self.examples.borrow_mut().entry(digest.wide()).or_insert_with(|| review.clone()).clone()
    }

    /// The digest of what one part of the policy reads of the request, and of all else that the answer depends on.
    fn question(&self, id: PolicyId, part: Part, review: &AdmissionRequest, besides: impl Hash) -> Digest {
        let reads = self.admission.policies[id].precedents.reads[part as usize].get_or_init(|| {
            let mut reads = Reads::default();
            reads.wants_patch = true;
            self.admission.reads(id, part, &mut reads);
            reads
        });
        let mut digest = Digest::of((&review.target, besides));
        reads.digest(review, &mut digest);
        digest
    }

    fn matched(&self, id: PolicyId, phase: Phase, review: &AdmissionRequest) -> Digest {
        self.question(id, Part::Matching, review, (phase, self.admission.standing(self.rbac, id, review)))
    }

    fn receive(&self, id: PolicyId, phase: Phase, review: &AdmissionRequest) -> Result<MatchResult, String> {
        if self.purpose == CacheMode::Admitting {
            return self.match_afresh(id, phase, review);
        }
        let (known, question) = (&self.admission.policies[id].precedents.receptions, self.matched(id, phase, review));
        match (known.get(&question), self.purpose) {
            (Some(reception), CacheMode::Deciding) => reception.ok_or_else(String::new),
            (Some(Some(reception)), _) if reception.doubt.is_none() => Ok(reception),
            _ => {
                let reception = self.match_afresh(id, phase, review);
                known.keep(&question, reception.as_ref().ok().cloned());
                reception
            }
        }
    }

    fn match_afresh(&self, id: PolicyId, phase: Phase, review: &AdmissionRequest) -> Result<MatchResult, String> {
        let installed = &self.admission.policies[id];
        let (fails_open, doubt) =
            self.deliver(if phase == Phase::Mutating { &installed.mutating } else { &installed.validating }, review)?;
        let gap =
            installed.gap.as_ref().map(|gap| format!("the snapshot has a gap in {}, by which it may decide", gap.kind));
        let rules = match bounds::catch_panic(|| installed.policy.applies(self.rbac, review)) {
            Ok(Applies::No(reason)) => return Err(reason),
            Ok(Applies::Rules(rules)) => Ok(rules),
            Err(cause) => Err(cause),
        };
        Ok(MatchResult { rules, fails_open, doubt: doubt.or(gap).map(Arc::from) })
    }

    /// Whether the route fails open for the request, and why it may not be sent along it.
    fn deliver(&self, route: &Route, review: &AdmissionRequest) -> Result<(bool, Option<String>), String> {
        match route {
            Route::Direct => return Ok((false, None)),
            Route::Unseen if review.target.parent.group != webhook::GROUP => {
                return Ok((false, Some(UNSEEN.to_owned())));
            }
            _ => {}
        }
        let (mut sent, mut doubt, mut reason) = (None, None, "no webhook of its engine is registered".to_owned());
        let covering = self.admission.along(route).filter(|hook| hook.covers(&review.target));
        // The reason of a hook that covers the request says more, so those come last.
        for hook in self.admission.along(route).take(1).chain(covering) {
            match bounds::catch_panic(|| hook.delivery(self.rbac, review)).unwrap_or_else(Delivery::Unknown) {
                Delivery::Sent => sent = Some(sent.unwrap_or(true) && hook.fails_open),
                Delivery::Unknown(cause) => doubt = Some((hook.fails_open, Some(cause))),
                Delivery::Withheld(why) => reason = why,
            }
        }
        sent.map(|fails_open| (fails_open, None)).or(doubt).ok_or(reason)
    }

    fn recall(&self, id: PolicyId, phase: Phase, rules: u64, review: &AdmissionRequest) -> Arc<RuleResults> {
        if self.purpose == CacheMode::Admitting {
            return self.rule(id, phase, review);
        }
        let question = match phase {
            Phase::Validating => self.question(id, Part::Validation, review, (phase, rules)),
            // One rule's patch may make a later rule match.
            Phase::Mutating => self.question(id, Part::Mutation, review, self.matched(id, phase, review).wide()),
        };
        let known = &self.admission.policies[id].precedents.rulings;
        let passes = |ruled: &RuleResults| ruled.results.iter().all(|result| result.ruling == RuleStatus::Pass);
        match known.get(&question) {
            Some(ruled) if self.purpose == CacheMode::Deciding || passes(&ruled) => ruled,
            Some(_) => self.rule(id, phase, review),
            None if self.spent.borrow().get(&id).is_some_and(|&spent| spent > ALLOWANCE) => {
                self.unknown(id, format!("it has used up the {} seconds that one policy is given", ALLOWANCE.as_secs()))
            }
            None => known.keep(&question, self.rule(id, phase, review)),
        }
    }

    fn rule(&self, id: PolicyId, phase: Phase, review: &AdmissionRequest) -> Arc<RuleResults> {
        let (policy, start) = (&self.admission.policies[id].policy, Instant::now());
        // OPA's one answer may both patch and refuse.
        let validates = phase == Phase::Validating || policy.about().engine == Engine::Opa;
        let ruled = bounds::catch_panic(|| RuleResults {
            results: if validates { policy.validate(self.rbac, review) } else { Vec::new() },
            mutations: if phase == Phase::Mutating { policy.mutate(self.rbac, review) } else { Vec::new() },
        });
        if self.purpose == CacheMode::Deciding && start.elapsed() > SLOW {
            *self.spent.borrow_mut().entry(id).or_default() += start.elapsed();
        }
        ruled.map_or_else(|cause| self.unknown(id, cause), Arc::new)
    }

    fn unknown(&self, id: PolicyId, message: String) -> Arc<RuleResults> {
        let enforced = self.admission.policies[id].matters();
        let results = vec![RuleResult { rule: None, enforced, ruling: RuleStatus::Unknown, message }];
        Arc::new(RuleResults { results, ..RuleResults::default() })
    }
}
