//! Makes each denial unknown that is not proved for every request with the same attack.
//!
//! The chain's proof leaves the pod's ServiceAccount free, and takes the namespace as given. Only here is it known which
//! ServiceAccounts exist, and whether the attacker creates the namespace.

use std::cell::RefCell;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::request_shape::RequestShape;
use crate::admission::partial::{Atom, Cause, Field, Formula, Segment};
use crate::admission::request::skeleton::ACCOUNT_NAME;
use crate::admission::{AdmissionResult, Chain, Outcome, PolicyId, PolicySet};
use crate::attack::step_context::StepContext;

/// How many of the things that leave a verdict undecided its message names.
const MAX_CAUSES: usize = 3;

/// The places where a request shows its namespace.
pub const NAMESPACE_FIELDS: [&[&str]; 3] = [&["namespace"], &["object", "metadata", "namespace"], &["namespaceObject"]];

#[derive(Default)]
pub struct UnprovedDenials {
    is_satisfiable: RefCell<FxHashMap<Formula, bool>>,
}

impl UnprovedDenials {
    pub fn downgrade(
        &self,
        chain: &Chain<'_>,
        context: &StepContext<'_>,
        shape: RequestShape,
        result: &mut AdmissionResult,
    ) {
        for verdict in result.verdicts.iter_mut().filter(|verdict| verdict.outcome == Outcome::Denied) {
            let Some(policy) = verdict.guard.policy() else { continue };
            let causes = if !verdict.admits_if.is_empty() && self.some_account_passes(context, &verdict.admits_if) {
                if chain.explains() { causes(&verdict.admits_if) } else { String::new() }
            } else if shape.creates_a_namespace && reads_the_namespace(chain.policies, policy) {
                "the new namespace's name and labels".to_owned()
            } else {
                continue;
            };
            verdict
                .downgrade_to_unknown(&format!("another request with the same effect may pass, depending on {causes}"));
        }
    }

    /// Whether the conditions can be met under a ServiceAccount that exists, or that the step creates.
    fn some_account_passes(&self, context: &StepContext<'_>, conditions: &[Formula]) -> bool {
        if context.options.new_account().is_some() || !conditions.iter().any(depends_on_the_account) {
            return true;
        }
        existing_accounts(context).any(|name| conditions.iter().all(|condition| self.passes_as(condition, name)))
    }

    pub fn passes_as(&self, condition: &Formula, account: &str) -> bool {
        let mut known = self.is_satisfiable.borrow_mut();
        *known.entry(condition.assuming(is_the_account, account)).or_insert_with_key(Formula::is_satisfiable)
    }
}

/// The names of the ServiceAccounts that a pod in the step's namespace may run as.
pub fn existing_accounts<'a>(context: &StepContext<'a>) -> impl Iterator<Item = &'a str> {
    let cluster = context.cluster;
    let accounts = context.targets.namespace.into_iter().flat_map(|namespace| &cluster.namespaces[namespace].accounts);
    let existing = accounts.map(|&account| &cluster.identities[account]).filter(|account| account.exists);
    ["default"].into_iter().chain(existing.map(|account| account.principal.short_name()))
}

pub fn is_the_account(field: &Field) -> bool {
    field.variable().is_some_and(|name| **name == *ACCOUNT_NAME.name)
}

pub fn depends_on_the_account(condition: &Formula) -> bool {
    condition.has_atom(&|atom| matches!(atom, Atom::Matches(field, _) if is_the_account(field)))
}

pub fn reads_the_namespace(policies: &PolicySet, policy: PolicyId) -> bool {
    NAMESPACE_FIELDS.iter().any(|path| policies.may_read(policy, path))
}

/// How likely a literal is to be the way past a policy, most likely first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Relevance {
    NotFollowed,
    MustBeSet,
    MustNotBeSet,
    /// These two only restrict what else the attacker may add to a list.
    AddedItemMustNotBeSet,
    AboutOtherItems,
}

impl Relevance {
    fn of(atom: &Atom, wanted: bool) -> Self {
        match (atom, atom.cause()) {
            (Atom::AnotherItem(_), _) => Self::AboutOtherItems,
            (_, Cause::Field(field)) if !wanted && field.path().contains(&Segment::AddedItem) => {
                Self::AddedItemMustNotBeSet
            }
            (Atom::Unknown(_), _) => Self::NotFollowed,
            _ if wanted => Self::MustBeSet,
            _ => Self::MustNotBeSet,
        }
    }
}

/// What the conditions depend on, most telling first.
fn causes(conditions: &[Formula]) -> String {
    let mut literals: Vec<(&Atom, bool)> = conditions.iter().flat_map(Formula::literals).collect();
    let rank = |&(atom, wanted): &(&Atom, bool)| Relevance::of(atom, wanted);
    literals.sort_by_key(rank);
    let worst_shown = literals.first().map_or(Relevance::NotFollowed, rank).max(Relevance::MustBeSet);
    let telling = literals.iter().filter(|literal| rank(literal) <= worst_shown);
    let names: IndexSet<String> = telling.map(|(atom, _)| atom.cause().to_string()).collect();
    if names.is_empty() {
        return "the fields that the attacker chooses".to_owned();
    }
    names.into_iter().take(MAX_CAUSES).collect::<Vec<_>>().join(", ")
}
