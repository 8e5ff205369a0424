//! How the results of a rule's definitions make up its value.

use std::collections::BTreeMap;

use regorus::Value;

use super::operators::equals;
use super::term::{Alternative, Member, Term};
use crate::admission::lang::rego::definition::RuleKind;
use crate::admission::lang::rego::meter;
use crate::admission::partial::Formula;

/// The rule's value, from what its definitions give.
pub fn combine(kind: RuleKind, results: Vec<Member>) -> Vec<Alternative> {
    match kind {
        RuleKind::PartialSet => {
            vec![Term::set(results.into_iter().map(|result| result.key.when(result.when)).collect()).always()]
        }
        RuleKind::PartialObject => vec![Term::object(results).always()],
        RuleKind::SingleValue => {
            // Equal values are merged, so that a caller goes on once for each value and not for each reason.
            let mut known: BTreeMap<Value, Vec<Formula>> = BTreeMap::new();
            let mut alternatives = Vec::new();
            for result in results {
                match result.value {
                    Term::Known(value) => known.entry(value).or_default().push(result.when),
                    other => alternatives.push(other.when(result.when)),
                }
            }
            alternatives.extend(known.into_iter().map(|(value, whens)| Term::Known(value).when(Formula::any(whens))));
            alternatives
        }
    }
}

/// The condition under which two results give one key different values, which is an error in Rego.
pub fn conflict(results: &[Member]) -> Formula {
    let mut conflicts = Vec::new();
    for (position, one) in results.iter().enumerate() {
        if meter::charge(position).is_err() {
            break;
        }
        for other in &results[..position] {
            let differ = equals(&one.key, &other.key).and(!equals(&one.value, &other.value));
            if differ != Formula::FALSE {
                conflicts.push(Formula::all([differ, one.when.clone(), other.when.clone()]));
            }
        }
    }
    Formula::any(conflicts)
}
