//! The variables of one body of a rule, or of a closure in it.

use regorus::unstable::Expr;
use rustc_hash::FxHashMap;

use crate::admission::cache::reads::Flow;
use crate::admission::lang::rego::module::SyntaxTree;
use crate::admission::lang::rego::packages::Packages;
use crate::admission::lang::rego::syntax::{pattern_variables, reference_path};

#[derive(Clone)]
pub struct Scope<'a> {
    packages: &'a Packages,
    tree: &'a SyntaxTree,
    /// One that is only declared has no value yet.
    pub locals: FxHashMap<&'a str, Option<Flow>>,
    /// The variables that it binds without declaring them.
    pub implicit: Vec<&'a str>,
    /// Those that its closures so far bind in that way. Rego reorders statements, so if this body binds one of them
    /// later, it was this body's variable all along.
    pub bound_in_closures: Vec<&'a str>,
    /// Whether the body may have several solutions.
    pub iterates: bool,
    /// The members of the sets and objects that the policy has built, and that the body iterates over.
    pub iterated_members: Flow,
}

impl<'a> Scope<'a> {
    pub fn new(packages: &'a Packages, tree: &'a SyntaxTree) -> Self {
        Self {
            packages,
            tree,
            locals: FxHashMap::default(),
            implicit: Vec::new(),
            bound_in_closures: Vec::new(),
            iterates: false,
            iterated_members: Flow::default(),
        }
    }

    pub fn for_closure(&self) -> Self {
        Self { locals: self.locals.clone(), ..Self::new(self.packages, self.tree) }
    }

    pub fn is_unbound(&self, name: &str) -> bool {
        match self.locals.get(name) {
            Some(value) => value.is_none(),
            None => self.packages.resolve(self.tree, name).is_none(),
        }
    }

    /// Whether matching a value against the expression would bind a variable.
    pub fn is_pattern(&self, expr: &Expr) -> bool {
        pattern_variables(expr).into_iter().any(|name| self.is_unbound(name))
    }

    /// The path from `input` or `data`, for a reference that has only literal keys.
    pub fn global_path(&self, expr: &Expr) -> Option<Vec<String>> {
        let path = reference_path(expr)?;
        if self.locals.contains_key(path.first()?) {
            return None;
        }
        self.packages.resolve_path(self.tree, &path)
    }

    /// The path of the rule that a call names, unless it names a built-in function.
    pub fn function_path(&self, function: &Expr) -> Option<Vec<String>> {
        self.packages.resolve_path(self.tree, &reference_path(function)?)
    }
}
