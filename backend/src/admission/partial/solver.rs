//! Finds the choices that satisfy a formula, by backtracking.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use rustc_hash::FxHashMap;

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

impl Formula {
    /// It is false only if that is proved: a search that reaches its limit counts as having found a solution.
    pub fn is_satisfiable(&self) -> bool {
        Solver::default().solve(vec![self], Assumptions::new(), &mut |_| ControlFlow::Break(())).is_break()
    }
}

#[derive(Default)]
struct Solver {
    visits: usize,
    examples: FxHashMap<Vec<(Pattern, bool)>, Example>,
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
                Formula::Literal(atom, wanted) if self.assume(&mut assumptions, atom, *wanted) => {}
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
    fn assume(&mut self, assumptions: &mut Assumptions, atom: &Atom, wanted: bool) -> bool {
        let (Atom::Present(field) | Atom::Matches(field, _) | Atom::Equals(field, _)) = atom else { return true };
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
        !must_be_text
            || *self.examples.entry(tests).or_insert_with_key(|tests| pattern::example(tests)) != Example::Impossible
    }
}
