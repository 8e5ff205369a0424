//! One way through a rule's body: the values of its variables, and the condition under which it is taken.

use std::collections::BTreeMap;
use std::rc::Rc;

use regorus::unstable::{Expr, Query};

use super::term::{Alternative, Term, not_followed};
use super::variables::Variables;
use crate::admission::lang::rego::meter;
use crate::admission::lang::rego::module::SyntaxTree;
use crate::admission::lang::rego::packages::Packages;
use crate::admission::lang::rego::syntax::{pattern_variables, reference_path};
use crate::admission::partial::Formula;

#[derive(Clone)]
pub struct Branch<'a> {
    pub when: Formula,
    /// Whether it and the other branches of its body are in OPA's order, and each stands for one solution.
    pub is_ordered: bool,
    /// The operands of the negation that is being evaluated, with their values.
    pub evaluated: Vec<(&'a Expr, Term)>,
    /// A variable that is in scope but not yet bound has no term.
    variables: Rc<BTreeMap<&'a str, Option<Term>>>,
    packages: &'a Packages,
    tree: &'a SyntaxTree,
}

impl<'a> Branch<'a> {
    pub fn new(packages: &'a Packages, tree: &'a SyntaxTree) -> Self {
        Self { when: Formula::TRUE, is_ordered: true, evaluated: Vec::new(), variables: Rc::default(), packages, tree }
    }

    /// The same variables, for evaluating something whose own condition is wanted.
    pub fn unconditional(&self) -> Self {
        Self { when: Formula::TRUE, is_ordered: true, ..self.clone() }
    }

    /// Absent if the condition is false, or if the steps have run out.
    pub fn assuming(&self, condition: Formula) -> Option<Self> {
        meter::charge(meter::STEPS_PER_CALL).ok()?;
        let when = self.when.clone().and(condition);
        (when != Formula::FALSE).then(|| Self { when, ..self.clone() })
    }

    /// A branch for each value that an expression may have.
    pub fn fork(&self, alternatives: Vec<Alternative>) -> Vec<(Self, Term)> {
        let forks =
            alternatives.into_iter().filter_map(|Alternative { when, term }| Some((self.assuming(when)?, term)));
        let mut forks: Vec<(Self, Term)> = forks.collect();
        if forks.len() > 1 {
            for (branch, _) in &mut forks {
                branch.is_ordered = false;
            }
        }
        forks
    }

    /// Continues with the solutions of a statement, which was evaluated [without the condition](Self::unconditional).
    pub fn followed_by(&self, mut solutions: Vec<Self>) -> Vec<Self> {
        let binds_nothing = solutions.iter().all(|solution| Rc::ptr_eq(&solution.variables, &self.variables));
        if binds_nothing && solutions.len() > 1 && solutions.iter().any(|solution| solution.when != Formula::TRUE) {
            solutions = vec![Self { when: any_taken(&solutions), is_ordered: false, ..self.clone() }];
        }
        let join = |solution: Self| {
            let is_ordered = self.is_ordered && solution.is_ordered;
            Some(Self { is_ordered, variables: solution.variables, ..self.assuming(solution.when)? })
        };
        solutions.into_iter().filter_map(join).collect()
    }

    /// Stands for whatever the rest of a body does, when that is not followed.
    pub fn with_unknown_rest(&self) -> Self {
        let mut branch = Self { when: self.when.clone().and(Formula::unknown(not_followed())), ..self.clone() };
        for value in Rc::make_mut(&mut branch.variables).values_mut() {
            value.get_or_insert_with(|| Term::Unknown(not_followed()));
        }
        branch
    }

    /// Brings a body's variables into scope. The error is the branch that stands for a body that is not followed.
    pub fn enter(mut self, query: &'a Query) -> Result<Self, Self> {
        let variables = Variables::of_query(query);
        for name in variables.used {
            if self.is_unbound(name) {
                self.set(name, None);
            }
        }
        for name in variables.declared {
            self.set(name, None);
        }
        if variables.is_ambiguous { Err(self.with_unknown_rest()) } else { Ok(self) }
    }

    pub fn set(&mut self, name: &'a str, value: Option<Term>) {
        if name != "_" && meter::charge(self.variables.len()).is_ok() {
            Rc::make_mut(&mut self.variables).insert(name, value);
        }
    }

    pub fn get(&self, name: &str) -> Option<&Term> {
        self.variables.get(name)?.as_ref()
    }

    pub fn is_unbound(&self, name: &str) -> bool {
        match self.variables.get(name) {
            Some(value) => value.is_none(),
            None => self.packages.resolve(self.tree, name).is_none(),
        }
    }

    /// Whether a closure uses a variable of this body that another statement has yet to bind.
    pub fn awaits(&self, variables: &Variables<'_>) -> bool {
        variables.captured.iter().any(|name| matches!(self.variables.get(name), Some(None)))
    }

    /// Whether matching a value against the expression would bind a variable.
    pub fn is_pattern(&self, expr: &Expr) -> bool {
        pattern_variables(expr).into_iter().any(|name| self.is_unbound(name))
    }

    /// The path from `input` or `data`, for a reference that has only literal keys.
    pub fn global_path(&self, expr: &Expr) -> Option<Vec<String>> {
        let path = reference_path(expr)?;
        if self.variables.contains_key(path.first()?) {
            return None;
        }
        self.packages.resolve_path(self.tree, &path)
    }
}

pub fn any_taken(branches: &[Branch<'_>]) -> Formula {
    Formula::any(branches.iter().map(|branch| branch.when.clone()))
}
