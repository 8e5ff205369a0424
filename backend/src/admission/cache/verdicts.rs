//! One policy's cached results, by the digest of its read set.

use std::sync::{Arc, OnceLock};

use super::memo::Memo;
use super::reads::Reads;
use crate::admission::partial::Formula;
use crate::admission::policy::{Exemption, Mutation, RuleResult};

/// How a request reaches a policy.
#[derive(Clone)]
pub struct MatchResult {
    /// The rules that match, as in `Applies::Rules`. The error is why that is unknown.
    pub rules: Result<u64, String>,
    pub fails_open: bool,
    /// Why the results may not hold.
    pub uncertainty: Option<Arc<str>>,
}

#[derive(Default)]
pub struct RuleResults {
    pub results: Vec<RuleResult>,
    pub mutations: Vec<Mutation>,
}

#[derive(Default)]
pub struct VerdictCache {
    /// The read set of each `Part` of the policy, and that of all of them.
    pub reads: [OnceLock<Reads>; 3],
    pub all_reads: OnceLock<Reads>,
    /// Absent for a request that does not match.
    pub matches: Memo<Option<MatchResult>>,
    pub results: Memo<Arc<RuleResults>>,
    /// The results of partial evaluation: the condition under which the policy admits an attack.
    pub admitting_conditions: Memo<Formula>,
    pub exemptions: Memo<Arc<[Exemption]>>,
}
