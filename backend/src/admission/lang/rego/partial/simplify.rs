//! Removes the atoms that add nothing to a formula. Rego makes many, and each is a choice that the solver must try.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::admission::lang::rego::meter;
use crate::admission::partial::{Atom, Field, Formula};

/// What it costs to compare a pattern with a field's domain.
const STEPS_PER_PATTERN: usize = 1_000;

pub fn simplify(formula: &Formula) -> Formula {
    without_implied_presence(&without_decided_patterns(formula))
}

/// Replaces each test that all the strings in a field's domain pass, or all fail.
fn without_decided_patterns(formula: &Formula) -> Formula {
    let mut decided: FxHashMap<&Atom, Option<bool>> = FxHashMap::default();
    for (atom, _) in formula.literals() {
        if matches!(atom, Atom::Matches(field, _) if field.domain().is_some()) {
            decided.entry(atom).or_insert_with(|| {
                meter::charge(STEPS_PER_PATTERN).ok()?;
                let test = Formula::from(atom.clone());
                if !test.is_satisfiable() { Some(false) } else { (!(!test).is_satisfiable()).then_some(true) }
            });
        }
    }
    formula.substitute(&|atom, wanted| Some((*decided.get(atom)?)? == wanted))
}

/// A field that passes a test is present, so a conjunction need not say both. The same goes for its negation.
fn without_implied_presence(formula: &Formula) -> Formula {
    let (parts, is_and) = match formula {
        Formula::And(parts) => (parts, true),
        Formula::Or(parts) => (parts, false),
        _ => return formula.clone(),
    };
    let atom_of = |part: &'_ Formula| match part {
        Formula::Literal(atom, wanted) if *wanted == is_and => Some(atom.clone()),
        _ => None,
    };
    let mut tested: BTreeSet<Field> = BTreeSet::new();
    for atom in parts.iter().filter_map(atom_of) {
        if let Atom::Matches(field, _) | Atom::Equals(field, _) = &*atom {
            tested.insert(field.clone());
        }
    }
    let is_implied =
        |part: &Formula| matches!(atom_of(part).as_deref(), Some(Atom::Present(field)) if tested.contains(field));
    let kept = parts.iter().filter(|part| !is_implied(part)).map(without_implied_presence);
    if is_and { Formula::all(kept) } else { Formula::any(kept) }
}
