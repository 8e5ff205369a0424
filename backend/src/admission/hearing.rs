//! Puts one request to one policy, if the request reaches it.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::bounds;
use super::guard::PolicyId;
use super::installed::Admission;
use super::policy::{Applies, Mutation, RuleResult, Ruling};
use super::review::Review;
use super::route::Route;
use super::vocabulary::Sight;
use super::webhook::{self, Delivery, Phase};
use crate::rbac::Rbac;

/// Each evaluation is bounded, but an analysis makes thousands. Those that take long may take this much in all.
const SLOW: Duration = Duration::from_millis(50);
const ALLOWANCE: Duration = Duration::from_secs(10);

pub const UNSEEN: &str = "the snapshot does not show whether its webhook is sent the request";

pub struct Hearing {
    pub results: Vec<RuleResult>,
    pub mutations: Vec<Mutation>,
    pub fails_open: bool,
    /// Why its results may not hold.
    pub doubt: Option<String>,
}

/// A policy, its rules that apply, and the digest of what it sees of a request.
type Question = (PolicyId, Phase, u64, u128);
type Ruled = (Vec<RuleResult>, Vec<Mutation>);

/// What has been worked out of the request that is being heard.
#[derive(Default)]
pub struct Digests(Vec<(Sight, u128)>);

pub struct Court<'a> {
    pub rbac: Rbac<'a>,
    pub admission: &'a Admission,
    /// Absent where messages are shown, as those of like requests may differ.
    precedents: Option<RefCell<FxHashMap<Question, Ruled>>>,
    spent: RefCell<FxHashMap<PolicyId, Duration>>,
}

impl<'a> Court<'a> {
    pub fn new(rbac: Rbac<'a>, admission: &'a Admission, remembers: bool) -> Self {
        Self { rbac, admission, precedents: remembers.then(RefCell::default), spent: RefCell::default() }
    }

    /// The error is the reason why the policy does not take the request.
    pub fn hear(&self, id: PolicyId, phase: Phase, review: &Review, digests: &mut Digests) -> Result<Hearing, String> {
        let installed = &self.admission.policies[id];
        let (fails_open, doubt) =
            self.deliver(if phase == Phase::Mutating { &installed.mutating } else { &installed.validating }, review)?;
        let gap =
            installed.gap.as_ref().map(|gap| format!("the snapshot has a gap in {}, by which it may decide", gap.kind));
        let (results, mutations) = match bounds::contained(|| installed.policy.applies(self.rbac, review)) {
            Ok(Applies::No(reason)) => return Err(reason),
            Ok(Applies::Rules(rules)) => self.recall(id, phase, rules, review, digests),
            Err(cause) => self.unknown(id, cause),
        };
        Ok(Hearing { results, mutations, fails_open, doubt: doubt.or(gap) })
    }

    /// Whether the route fails open for the request, and why it may not be sent along it.
    fn deliver(&self, route: &Route, review: &Review) -> Result<(bool, Option<String>), String> {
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
            match bounds::contained(|| hook.delivery(self.rbac, review)).unwrap_or_else(Delivery::Unknown) {
                Delivery::Sent => sent = Some(sent.unwrap_or(true) && hook.fails_open),
                Delivery::Unknown(cause) => doubt = Some((hook.fails_open, Some(cause))),
                Delivery::Withheld(why) => reason = why,
            }
        }
        sent.map(|fails_open| (fails_open, None)).or(doubt).ok_or(reason)
    }

    fn recall(&self, id: PolicyId, phase: Phase, rules: u64, review: &Review, digests: &mut Digests) -> Ruled {
        let Some(precedents) = &self.precedents else { return self.rule(id, phase, review) };
        let sight = self.admission.policies[id].vocabulary.sight;
        let known = digests.0.iter().find(|(known, _)| *known == sight).map(|&(_, digest)| digest);
        let digest = known.unwrap_or_else(|| sight.digest(review));
        digests.0.extend(known.is_none().then_some((sight, digest)));
        precedents
            .borrow_mut()
            .entry((id, phase, rules, digest))
            .or_insert_with(|| self.rule(id, phase, review))
            .clone()
    }

    fn rule(&self, id: PolicyId, phase: Phase, review: &Review) -> Ruled {
        if self.spent.borrow().get(&id).is_some_and(|&spent| spent > ALLOWANCE) {
            return self
                .unknown(id, format!("it has used up the {} seconds that one policy is given", ALLOWANCE.as_secs()));
        }
        let (policy, start) = (&self.admission.policies[id].policy, Instant::now());
        let ruled = bounds::contained(|| match phase {
            Phase::Validating => (policy.validate(self.rbac, review), Vec::new()),
            Phase::Mutating if policy.about().engine == super::policy::Engine::Opa => {
                (policy.validate(self.rbac, review), policy.mutate(self.rbac, review))
            }
            Phase::Mutating => (Vec::new(), policy.mutate(self.rbac, review)),
        });
        if self.precedents.is_some() && start.elapsed() > SLOW {
            *self.spent.borrow_mut().entry(id).or_default() += start.elapsed();
        }
        ruled.unwrap_or_else(|cause| self.unknown(id, cause))
    }

    fn unknown(&self, id: PolicyId, message: String) -> Ruled {
        let enforced = self.admission.policies[id].matters();
        (vec![RuleResult { rule: None, enforced, ruling: Ruling::Unknown, message }], Vec::new())
    }
}
