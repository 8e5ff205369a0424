//! Finds the choices that satisfy a formula, by backtracking.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use super::field::Field;
use super::formula::{Atom, Formula};
use super::pattern::{self, Example, Pattern};

/// How many parts of formulas one search may visit.
const MAX_VISITS: usize = 20_000;

/// What the literals that are assumed so far ask of one field.
#[derive(Clone, Default)]
struct Constraints {
    is_present: Option<bool>,
    texts: Vec<(Pattern, bool)>,
    scalars: Vec<(serde_json::Value, bool)>,
}

type Assumptions = BTreeMap<Field, Constraints>;

/// A text for each field that must have one, and none for each that must be absent or have another value.
pub type Solution = BTreeMap<Field, Option<String>>;

impl Formula {
    /// It is false only if that is proved: a search that reaches its limit counts as having found a solution.
    pub fn is_satisfiable(&self) -> bool {
        let mut solver = Solver::default();
        // An unknown may always be what is wanted of it, and most choices between alternatives go with those.
        let definite =
            self.substitute(&|atom, _| matches!(atom, Atom::Unknown(_) | Atom::AnotherItem(_)).then_some(true));
        solver
            .solve(vec![&without_pure_literals(definite)], Assumptions::new(), &mut |_| ControlFlow::Break(()))
            .is_break()
    }

    /// The formula once the field has this text.
    pub fn assuming(&self, is_the_field: impl Fn(&Field) -> bool, text: &str) -> Self {
        self.substitute(&|atom, wanted| match atom {
            Atom::Present(field) if is_the_field(field) => Some(wanted),
            Atom::Matches(field, pattern) if is_the_field(field) => Some(pattern.is_match(text)? == wanted),
            _ => None,
        })
    }

    /// Up to `limit` choices that may satisfy it, for the fields to which `valid_texts` gives a pattern. They ignore
    /// the other fields, so each must still be tried.
    pub fn solutions(&self, valid_texts: &impl Fn(&Field) -> Option<Pattern>, limit: usize) -> Vec<Solution> {
        let mut solutions: Vec<Solution> = Vec::new();
        for others_may_hold in [false, true] {
            let Some(goal) = project(self, valid_texts, others_may_hold) else { break };
            let _ = Solver::default().solve(vec![&goal], Assumptions::new(), &mut |assumptions| {
                let solution = spell(assumptions, valid_texts);
                if let Some(solution) = solution.filter(|found| !found.is_empty() && !solutions.contains(found)) {
                    solutions.push(solution);
                }
                if solutions.len() >= limit { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            });
        }
        solutions.truncate(limit);
        solutions
    }
}

/// A field that the formula only wants to be absent, or to fail tests, can be left out whatever the others are.
fn without_pure_literals(formula: Formula) -> Formula {
    let mut must_be_there: BTreeSet<Field> = BTreeSet::new();
    for (atom, wanted) in formula.literals() {
        if let Some(field) = field_of(atom)
            && (wanted || field.domain().is_some())
        {
            must_be_there.insert(field.clone());
        }
    }
    formula.substitute(&|atom, _| (!must_be_there.contains(field_of(atom)?)).then_some(true))
}

fn field_of(atom: &Atom) -> Option<&Field> {
    match atom {
        Atom::Present(field) | Atom::Matches(field, _) | Atom::Equals(field, _) => Some(field),
        Atom::AnotherItem(_) | Atom::Unknown(_) => None,
    }
}

/// The part of the formula that is about the fields to choose, if it has one. Where such a part has an alternative
/// about other fields, that is taken to fail, or else to hold if `others_may_hold`.
fn project(
    formula: &Formula,
    valid_texts: &impl Fn(&Field) -> Option<Pattern>,
    others_may_hold: bool,
) -> Option<Formula> {
    let parts = match formula {
        Formula::Constant(_) => return None,
        Formula::Literal(atom, _) => {
            let (Atom::Present(field) | Atom::Matches(field, _)) = &**atom else { return None };
            return valid_texts(field).map(|_| formula.clone());
        }
        Formula::And(parts) | Formula::Or(parts) => parts,
    };
    let mut kept: Vec<Formula> = parts.iter().filter_map(|part| project(part, valid_texts, others_may_hold)).collect();
    if kept.is_empty() {
        return None;
    }
    if matches!(formula, Formula::And(_)) {
        return Some(Formula::all(kept));
    }
    if others_may_hold && kept.len() < parts.len() {
        kept.push(Formula::unknown("other fields"));
    }
    Some(Formula::any(kept))
}

/// Absent if some field has no valid text that passes its tests.
fn spell(assumptions: &Assumptions, valid_texts: &impl Fn(&Field) -> Option<Pattern>) -> Option<Solution> {
    let mut solution = Solution::new();
    for (field, constraints) in assumptions {
        if constraints.is_present != Some(true) && field.domain().is_none() {
            solution.insert(field.clone(), None);
            continue;
        }
        let mut tests = constraints.texts.clone();
        tests.extend(field.domain().cloned().into_iter().chain(valid_texts(field)).map(|pattern| (pattern, true)));
        let text = plainest_example(&tests)?;
        solution.insert(field.clone(), Some(text));
    }
    Some(solution)
}

/// It prefers a text as people write it: `/etc` to `//`, and `debug-a` to `debug-`.
fn plainest_example(tests: &[(Pattern, bool)]) -> Option<String> {
    let plain = (Pattern::regex("^/?[A-Za-z0-9_]+([-./:@][A-Za-z0-9_]+)*$"), true);
    [&[tests, &[plain]].concat()[..], tests].into_iter().find_map(|tests| match pattern::example(tests) {
        Example::Found(text) => Some(text),
        Example::Impossible | Example::Undecided => None,
    })
}

#[derive(Default)]
struct Solver {
    visits: usize,
}

impl Solver {
    /// Calls `found` with each way to satisfy all the goals. It breaks off when that does, or at the limit.
    fn solve<'f>(
        &mut self,
        mut goals: Vec<&'f Formula>,
        mut assumptions: Assumptions,
        found: &mut impl FnMut(&Assumptions) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        // Everything that leaves no choice comes first, so that a contradiction is found before any branching.
        let mut choices: Vec<&'f Formula> = Vec::new();
        while let Some(goal) = goals.pop() {
            self.visits += 1;
            if self.visits > MAX_VISITS {
                return ControlFlow::Break(());
            }
            match goal {
                Formula::Constant(true) => {}
                Formula::Literal(atom, wanted) if Self::assume(&mut assumptions, atom, *wanted) => {}
                Formula::Constant(false) | Formula::Literal(..) => return ControlFlow::Continue(()),
                Formula::And(parts) => goals.extend(parts.iter()),
                Formula::Or(_) => choices.push(goal),
            }
        }
        let Some(Formula::Or(alternatives)) = choices.pop() else { return found(&assumptions) };
        for alternative in alternatives.iter() {
            self.solve(choices.iter().copied().chain([alternative]).collect(), assumptions.clone(), found)?;
        }
        ControlFlow::Continue(())
    }

    /// Whether the literal can hold together with the assumptions, to which it is added.
    fn assume(assumptions: &mut Assumptions, atom: &Atom, wanted: bool) -> bool {
        let Some(field) = field_of(atom) else { return true };
        let constraints = assumptions.entry(field.clone()).or_default();
        if wanted || matches!(atom, Atom::Present(_)) {
            if constraints.is_present == Some(!wanted) {
                return false;
            }
            constraints.is_present = Some(wanted);
        }
        match atom {
            Atom::Matches(_, pattern) => constraints.texts.push((pattern.clone(), wanted)),
            Atom::Equals(_, value) if constraints.scalars.contains(&(value.clone(), !wanted)) => return false,
            Atom::Equals(_, value) => constraints.scalars.push((value.clone(), wanted)),
            _ => {}
        }
        let mut tests = constraints.texts.clone();
        tests.extend(field.domain().map(|domain| (domain.clone(), true)));
        let must_be_text = tests.iter().any(|(_, wanted)| *wanted);
        !must_be_text || pattern::example(&tests) != Example::Impossible
    }
}
