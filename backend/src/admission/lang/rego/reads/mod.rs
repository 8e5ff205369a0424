//! The read set of a Rego document. A function here gives `None` for Rego that is not followed, which may read anything.

mod functions;
mod scope;
#[cfg(test)]
mod tests;

use std::mem;

use regorus::unstable::{AssignOp, BinOp, BoolOp, Expr, ExprRef, Literal, LiteralStmt, Query};

use super::builtins;
use super::definition::{Definition, RuleKind};
use super::module::SyntaxTree;
use super::packages::Packages;
use super::syntax::{declared_variables, dotted_name, is_input, string_literal};
use crate::admission::cache::reads::{Flow, Reads, Wrap};
use scope::Scope;

const MAX_DEPTH: usize = 32;

pub struct Reader<'a> {
    reads: &'a mut Reads,
    packages: &'a Packages,
    input: Flow,
    /// What lies under `data` beside the rules.
    data: Flow,
    /// The members of the sets from which arrays have been built. A set sorts its members and drops duplicates, so
    /// all of each member counts for the order and length of such an array.
    order: Flow,
    depth: usize,
}

impl<'a> Reader<'a> {
    pub fn new(reads: &'a mut Reads, packages: &'a Packages, input: Flow, data: Flow) -> Self {
        Self { reads, packages, input, data, order: Flow::default(), depth: 0 }
    }

    /// `path` starts with `input` or `data`.
    pub fn document(&mut self, path: &[String]) -> Option<Flow> {
        let (root, keys) = path.split_first()?;
        let (start, keys) = match self.packages.split_at_rule(path) {
            Some((rule, keys)) => (self.rule(rule, &[])?, keys),
            None if root == "input" => (self.input.clone(), keys),
            None if self.packages.has_package_under(path) => return None,
            None => (self.data.clone(), keys),
        };
        Some(keys.iter().fold(start, |outer, key| self.reads.index(&outer, &Flow::constant(key.as_str()))))
    }

    fn rule(&mut self, path: &[String], arguments: &[Flow]) -> Option<Flow> {
        if self.depth == MAX_DEPTH {
            return None;
        }
        self.depth += 1;
        let flow = self.combine_definitions(path, arguments);
        self.depth -= 1;
        flow
    }

    fn combine_definitions(&mut self, path: &[String], arguments: &[Flow]) -> Option<Flow> {
        let mut values = Flow::default();
        let mut defaults = Flow::default();
        for (tree, rule) in self.packages.definitions(path) {
            let definition = Definition::new(rule)?;
            let value = self.definition(tree, &definition, arguments)?;
            if definition.is_default {
                defaults = value;
                continue;
            }
            if definition.kind != RuleKind::PartialSet && !values.is_empty() {
                // It is an error for two definitions to give different values.
                self.equal(&values, &value);
            }
            values = values.or(value);
        }
        Some(values.or(defaults))
    }

    fn definition(&mut self, tree: &'a SyntaxTree, definition: &Definition<'a>, arguments: &[Flow]) -> Option<Flow> {
        let mut start = Scope::new(self.packages, tree);
        for (parameter, argument) in definition.parameters.iter().zip(arguments) {
            self.unify(parameter, argument, true, &mut start)?;
        }
        let mut results = Flow::default();
        for clause in &definition.clauses {
            let mut scope = start.clone();
            if let Some(body) = clause.body {
                self.query(body, &mut scope)?;
            }
            let key = self.all(definition.key, &mut scope)?;
            let value = match clause.value {
                Some(value) => self.value(value, &mut scope)?,
                None => Flow::constant(true),
            };
            results = results.or(match definition.kind {
                RuleKind::PartialSet => key.wrapped(Wrap::List),
                RuleKind::PartialObject => self.object(key, value, &scope),
                RuleKind::SingleValue => {
                    self.read_conflicts(&value, &scope);
                    value
                }
            });
        }
        Some(results)
    }

    /// It is an error for the solutions of a body to give different values.
    fn read_conflicts(&mut self, value: &Flow, scope: &Scope<'a>) {
        if scope.iterates {
            self.equal(value, value);
        }
    }

    fn object(&mut self, key: Flow, value: Flow, scope: &Scope<'a>) -> Flow {
        self.read_conflicts(&key, scope);
        self.read_conflicts(&value, scope);
        key.or(value).wrapped(Wrap::Map)
    }

    fn equal(&mut self, left: &Flow, right: &Flow) -> Flow {
        self.read_order(left);
        self.read_order(right);
        self.reads.equal(left, right)
    }

    fn read_order(&mut self, value: &Flow) {
        functions::read_order(self.reads, value, &self.order);
    }

    /// Rego orders statements by the variables that they need, so each turn takes the first one that can be followed.
    fn query(&mut self, query: &'a Query, scope: &mut Scope<'a>) -> Option<()> {
        scope.locals.extend(query.stmts.iter().flat_map(declared_variables).map(|name| (name, None)));
        let mut pending = Vec::from_iter(&query.stmts);
        while !pending.is_empty() {
            let (position, after) = pending.iter().enumerate().find_map(|(position, statement)| {
                self.reads.spend(1 + scope.locals.len() / 8)?;
                let mut after = scope.clone();
                self.statement(statement, &mut after)?;
                Some((position, after))
            })?;
            pending.remove(position);
            *scope = after;
        }
        Some(())
    }

    fn statement(&mut self, statement: &'a LiteralStmt, scope: &mut Scope<'a>) -> Option<()> {
        match &statement.with_mods[..] {
            [] => self.literal(&statement.literal, scope),
            [modifier] if is_input(&modifier.refr) => {
                let input = self.value(&modifier.r#as, scope)?;
                let outer_input = mem::replace(&mut self.input, input);
                let followed = self.literal(&statement.literal, scope);
                self.input = outer_input;
                followed
            }
            _ => None,
        }
    }

    fn literal(&mut self, literal: &'a Literal, scope: &mut Scope<'a>) -> Option<()> {
        match literal {
            Literal::SomeVars { .. } => Some(()),
            Literal::SomeIn { key, value, collection, .. } => {
                let collection = self.value(collection, scope)?;
                let members = self.iterate(&collection, key.as_deref(), true, scope)?;
                self.unify(value, &members, true, scope)
            }
            Literal::Every { key, value, domain, query, .. } => self.closure(scope, |reader, inner| {
                let domain = reader.value(domain, inner)?;
                if let Some(key) = key {
                    reader.read_order(&domain);
                    inner.locals.insert(key.text(), Some(reader.reads.keys(&domain)));
                }
                inner.locals.insert(value.text(), Some(reader.reads.each(&domain)));
                reader.query(query, inner)
            }),
            Literal::NotExpr { expr, .. } => self.closure(scope, |reader, inner| reader.value(expr, inner)).map(drop),
            Literal::Expr { expr, .. } => self.value(expr, scope).map(drop),
        }
    }

    /// Matches the keys against the pattern, and gives the members.
    fn iterate(&mut self, of: &Flow, key: Option<&'a Expr>, declares: bool, scope: &mut Scope<'a>) -> Option<Flow> {
        let keys = self.reads.keys(of);
        if let Some(key) = key {
            if key.span().text() != "_" {
                self.read_order(of);
            }
            self.unify(key, &keys, declares, scope)?;
        }
        let members = self.reads.each(of);
        scope.iterates = true;
        if of.is_made() {
            scope.iterated_members = mem::take(&mut scope.iterated_members).or(members.clone());
        }
        Some(members)
    }

    fn closure<T>(&mut self, scope: &mut Scope<'a>, follow: impl FnOnce(&mut Self, &mut Scope<'a>) -> T) -> T {
        let mut inner = scope.for_closure();
        let found = follow(self, &mut inner);
        scope.bound_in_closures.extend(inner.implicit.into_iter().chain(inner.bound_in_closures));
        found
    }

    /// Binds the pattern's variables, and compares the rest of it. With `declares`, all its variables are new.
    fn unify(&mut self, pattern: &'a Expr, flow: &Flow, declares: bool, scope: &mut Scope<'a>) -> Option<()> {
        match pattern {
            Expr::Var { span, .. } if span.text() == "_" => {}
            Expr::Var { span, .. } if declares || scope.is_unbound(span.text()) => {
                let name = span.text();
                if scope.bound_in_closures.contains(&name) {
                    return None;
                }
                if !declares {
                    scope.implicit.push(name);
                }
                // A parameter that is named twice asks for two equal arguments.
                if let Some(Some(earlier)) = scope.locals.insert(name, Some(flow.clone())) {
                    self.equal(&earlier, flow);
                }
            }
            Expr::Array { items, .. } => {
                self.read_order(flow);
                let members = self.reads.items(flow);
                for item in items {
                    self.unify(item, &members, declares, scope)?;
                }
            }
            Expr::Object { fields, .. } => {
                self.reads.each(flow);
                for (_, key, field) in fields {
                    let key = self.value(key, scope)?;
                    let member = self.reads.index(flow, &key);
                    self.unify(field, &member, declares, scope)?;
                }
            }
            _ => {
                let own = self.value(pattern, scope)?;
                self.equal(&own, flow);
            }
        }
        Some(())
    }

    fn all(&mut self, exprs: impl IntoIterator<Item = &'a Expr>, scope: &mut Scope<'a>) -> Option<Flow> {
        exprs.into_iter().map(|expr| self.value(expr, scope)).collect()
    }

    fn value(&mut self, expr: &'a Expr, scope: &mut Scope<'a>) -> Option<Flow> {
        self.reads.spend(1 + scope.locals.len() / 8)?;
        if let Some(path) = scope.global_path(expr) {
            return self.document(&path);
        }
        Some(match expr {
            Expr::String { .. } | Expr::RawString { .. } => Flow::constant(string_literal(expr)?),
            // Numbers and truth values are read wherever they are reached, so one stands for all.
            Expr::Number { .. } | Expr::Bool { .. } | Expr::Null { .. } => Flow::constant(0),
            Expr::Var { span, .. } => scope.locals.get(span.text())?.clone()?,
            Expr::ArrayCompr { term, query, .. } | Expr::SetCompr { term, query, .. } => {
                self.closure(scope, |reader, inner| {
                    reader.query(query, inner)?;
                    let items = reader.value(term, inner)?;
                    if matches!(expr, Expr::ArrayCompr { .. }) {
                        reader.order = mem::take(&mut reader.order).or(inner.iterated_members.clone());
                    }
                    Some(items.wrapped(Wrap::List))
                })?
            }
            Expr::ObjectCompr { key, value, query, .. } => self.closure(scope, |reader, inner| {
                reader.query(query, inner)?;
                let key = reader.value(key, inner)?;
                let value = reader.value(value, inner)?;
                Some(reader.object(key, value, inner))
            })?,
            Expr::Array { items, .. } | Expr::Set { items, .. } => {
                self.all(items.iter().map(|item| &**item), scope)?.wrapped(Wrap::List)
            }
            Expr::Object { fields, .. } => {
                self.all(fields.iter().flat_map(|(_, key, value)| [&**key, &**value]), scope)?.wrapped(Wrap::Map)
            }
            Expr::RefDot { refr, field, .. } => {
                let of = self.value(refr, scope)?;
                self.reads.index(&of, &Flow::constant(field.0.text()))
            }
            Expr::RefBrack { refr, index, .. } => {
                let of = self.value(refr, scope)?;
                if scope.is_pattern(index) {
                    return self.iterate(&of, Some(index), false, scope);
                }
                let key = self.value(index, scope)?;
                self.lookup(&of, &key)
            }
            Expr::AssignExpr { op, lhs, rhs, .. } => {
                let declares = *op == AssignOp::ColEq;
                let (pattern, given) = if declares || scope.is_pattern(lhs) { (lhs, rhs) } else { (rhs, lhs) };
                let given = self.value(given, scope)?;
                self.unify(pattern, &given, declares, scope)?;
                Flow::computed()
            }
            Expr::BoolExpr { op, lhs, rhs, .. } => self.comparison(op, lhs, rhs, scope)?,
            Expr::Membership { key, value, collection, .. } => {
                let value = self.value(value, scope)?;
                let collection = self.value(collection, scope)?;
                let members = match key {
                    Some(key) => {
                        let key = self.value(key, scope)?;
                        self.lookup(&collection, &key)
                    }
                    None => self.reads.each(&collection),
                };
                self.equal(&value, &members)
            }
            Expr::BinExpr { op: BinOp::Union, lhs, rhs, .. } => self.all([&**lhs, &**rhs], scope)?,
            Expr::BinExpr { lhs, rhs, .. } | Expr::ArithExpr { lhs, rhs, .. } => self.whole(lhs, rhs, scope)?,
            Expr::UnaryExpr { expr, .. } => self.value(expr, scope)?,
            Expr::Call { fcn, params, .. } => self.call(fcn, params, scope)?,
        })
    }

    fn lookup(&mut self, of: &Flow, key: &Flow) -> Flow {
        if !key.is_text() {
            self.read_order(of);
            self.read_order(key);
        }
        self.reads.index(of, key)
    }

    fn whole(&mut self, left: &'a Expr, right: &'a Expr, scope: &mut Scope<'a>) -> Option<Flow> {
        let operands = self.all([left, right], scope)?;
        self.read_order(&operands);
        Some(self.reads.whole(&operands))
    }

    fn comparison(
        &mut self,
        operator: &BoolOp,
        left: &'a Expr,
        right: &'a Expr,
        scope: &mut Scope<'a>,
    ) -> Option<Flow> {
        let tested = functions::tested_for_emptiness(operator, left, right, |name| scope.function_path(name).is_none());
        // Reaching a value shows whether it is empty. But a message is unknown if a stored value in it is redacted.
        if let Some(tested) = tested
            && !self.reads.tracks_stored()
        {
            self.value(tested, scope)?;
            return Some(Flow::computed());
        }
        if !matches!(operator, BoolOp::Eq | BoolOp::Ne) {
            return self.whole(left, right, scope);
        }
        let left = self.value(left, scope)?;
        let right = self.value(right, scope)?;
        Some(self.equal(&left, &right))
    }

    /// A function may be given a pattern for its result, after its own arguments.
    fn call(&mut self, function: &'a Expr, params: &'a [ExprRef], scope: &mut Scope<'a>) -> Option<Flow> {
        let name = dotted_name(function)?;
        let path = scope.function_path(function);
        let arity = match &path {
            Some(path) => self.packages.arity(path)?,
            None if name == "walk" => 1,
            None if name == "print" => params.len(),
            None => builtins::arity(&name).map_or(params.len(), usize::from),
        };
        let (arguments, results) = params.split_at(arity.min(params.len()));
        let arguments: Vec<Flow> =
            arguments.iter().map(|argument| self.value(argument, scope)).collect::<Option<_>>()?;
        let result = match &path {
            Some(path) => self.rule(path, &arguments)?,
            None => functions::call(self.reads, &name, &arguments, &self.order),
        };
        scope.iterates |= name == "walk";
        for pattern in results {
            self.unify(pattern, &result, false, scope)?;
        }
        Some(result)
    }
}
