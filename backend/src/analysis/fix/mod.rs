//! Fix plans: a small set of low-risk changes that closes the attack paths, verified by analysing the changed cluster.
//!
//! Choosing the changes is a weighted hitting set problem: each path can be broken by any one of several candidates,
//! and the plan must include one for every path. `proposal` runs these stages:
//!
//! 1. `pins` collects what the plan may not change. With an audit log, `usage` adds what is in use.
//! 2. `planner` chooses remediations on the attack graph (`selection`, `hitting_set`, `candidates`). `what_if`,
//!    `reachability` and `constraints` tell what is left of the graph without the edges that they cut.
//! 3. `verification` applies them to the snapshot and builds its graph anew. Stage 2 repeats until nothing is left.
//! 4. `planner` then narrows the remediations where it can, and drops those that no foothold needs.
//! 5. `ranking` orders them into sets, and `changes` writes each out with its patch, rollback and risk.
//! 6. `alternatives` adds the operators' own `lockdowns` that the plan does not have.

mod alternatives;
mod candidates;
mod changes;
mod constraints;
mod cuts;
mod error;
mod footholds;
mod grant_removal;
mod grants;
mod hitting_set;
mod lockdown;
mod lockdowns;
mod lookup;
mod own_node;
mod pins;
mod plan;
mod planner;
mod problem;
mod proposal;
mod ranking;
mod reachability;
mod remediation;
mod replacement;
mod request;
mod restrictions;
mod selection;
mod step_index;
mod usage;
mod verification;
mod what_if;

pub use changes::Owner;
pub use error::FixError;
pub use plan::{
    AcceptedRisk, Alternative, AlternativeEffect, Change, ChangeKind, ChangeSet, FootholdResult, Obstacle, Plan, Risk,
    Rollback, StatusCounts,
};
pub use proposal::Proposal;
pub use request::FixRequest;

#[cfg(test)]
pub(super) use {
    problem::{Foothold, Problem, ProblemSpec},
    reachability::BatchReachability,
};
