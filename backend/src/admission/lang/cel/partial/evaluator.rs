//! Walks an expression's tree on a partial request.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, EntryExpr, Expr, ListExpr, LiteralValue, MapExpr, operators};
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::functions;
use super::lookup::{Access, select};
use super::range::{Iteration, Range};
use super::term::{Fallible, Term, charge_formula};
use super::truth::Truth;
use super::types::{exists, is_list_or_map};
use crate::admission::lang::cel::comprehension::Macro;
use crate::admission::lang::cel::error::{EvalError, MAX_DEPTH};
use crate::admission::lang::cel::evaluator::{Evaluator, FREE};
use crate::admission::lang::cel::expression::Expression;
use crate::admission::lang::cel::value::{Evaluated, Val};
use crate::admission::partial::{Formula, Item, List, Partial, PartialRequest};
use crate::authz::Rbac;

/// Evaluates any number of expressions that share their variables and their step limit.
pub struct PartialEvaluator<'a> {
    request: &'a PartialRequest<'a>,
    variables: &'a BTreeMap<String, Expression>,
    /// Evaluates what is wholly known. It has the same locals, with those hidden that are not known.
    pub concrete: Evaluator<'a>,
    /// The variables of the enclosing comprehensions, innermost last.
    locals: Vec<(&'a str, Term)>,
    variable_values: FxHashMap<&'a str, Fallible>,
    variable_truths: FxHashMap<&'a str, Truth>,
    depth: usize,
}

impl<'a> PartialEvaluator<'a> {
    pub fn new(
        rbac: Rbac<'a>,
        request: &'a PartialRequest<'a>,
        params: &'a Value,
        variables: &'a BTreeMap<String, Expression>,
    ) -> Self {
        let mut concrete = Evaluator::new(rbac, request.example, params, variables);
        concrete.has_free_object = true;
        concrete.has_free_old_object = request.old.partial().is_some();
        concrete.has_free_name = request.name.known().is_none();
        Self {
            request,
            variables,
            concrete,
            locals: Vec::new(),
            variable_values: FxHashMap::default(),
            variable_truths: FxHashMap::default(),
            depth: 0,
        }
    }

    pub fn run(&mut self, expression: &'a Expression) -> Truth {
        match expression.tree() {
            Ok(tree) => self.test(tree),
            Err(cause) => Fallible::from(EvalError::Unknown(cause.to_owned())).to_truth(),
        }
    }

    /// Counts one step and one level of nesting.
    fn descend<T>(&mut self, work: impl FnOnce(&mut Self) -> Evaluated<T>) -> Evaluated<T> {
        self.concrete.budget.charge(1)?;
        if self.depth > MAX_DEPTH {
            return Err(EvalError::too_deep());
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    fn test(&mut self, node: &'a IdedExpr) -> Truth {
        let truth = self.descend(|this| {
            let truth = match (&node.expr, this.variable_name(node)) {
                (_, Some(name)) => Some(this.variable_truth(name)?),
                (Expr::Call(call), _) => this.logic(call)?,
                _ => None,
            };
            let truth = truth.unwrap_or_else(|| this.eval(node).to_truth());
            charge_formula(&truth.is_true, &mut this.concrete.budget)?;
            charge_formula(&truth.is_false, &mut this.concrete.budget)?;
            Ok(truth)
        });
        truth.unwrap_or_else(|error| Fallible::from(error).to_truth())
    }

    fn eval(&mut self, node: &'a IdedExpr) -> Fallible {
        let result = self.descend(|this| {
            let result = match (&node.expr, this.variable_name(node)) {
                (_, Some(name)) => this.variable_value(name)?,
                (Expr::Ident(name), _) => this.identifier(name, node)?,
                (Expr::Select(field), _) if !this.concrete.is_global(&field.operand, "authorizer") => {
                    this.select(&field.operand, Fallible::ok(Val::text(&field.field)), Access::Required)?
                }
                (Expr::List(list), _) => this.list(list)?,
                (Expr::Map(map), _) => this.map(map)?,
                (Expr::Call(call), _) => this.call(call, node)?,
                _ => this.eval_concretely(node)?,
            };
            charge_formula(&result.succeeds, &mut this.concrete.budget)?;
            Ok(result)
        });
        result.unwrap_or_else(Fallible::from)
    }

    /// Evaluates a node whose whole value will be copied or walked.
    fn eval_and_charge(&mut self, node: &'a IdedExpr) -> Evaluated<Fallible> {
        let result = self.eval(node);
        result.value.charge(&mut self.concrete.budget)?;
        Ok(result)
    }

    /// The result is unknown if the node reads anything that is free.
    fn eval_concretely(&mut self, node: &'a IdedExpr) -> Evaluated<Fallible> {
        self.concrete.eval(node).map(Fallible::ok)
    }

    fn identifier(&mut self, name: &str, node: &'a IdedExpr) -> Evaluated<Fallible> {
        if let Some((_, value)) = self.locals.iter().rfind(|(local, _)| *local == name) {
            return Ok(Fallible::ok(value.clone()));
        }
        match name {
            "object" => self.object(self.request.object.clone()),
            "oldObject" if self.concrete.has_free_old_object => self.object(self.request.old_object()),
            "request" => {
                let mut request = self.eval_concretely(node)?.value.to_partial();
                if let Partial::Map(fields) = &mut request {
                    let entries = &mut Arc::make_mut(fields).entries;
                    entries.insert("options".to_owned(), self.request.options());
                    if self.concrete.has_free_name {
                        entries.insert("name".to_owned(), self.request.name.clone());
                    }
                }
                let request = Term::from(request);
                request.charge(&mut self.concrete.budget)?;
                Ok(Fallible::ok(request))
            }
            _ => self.eval_concretely(node),
        }
    }

    fn object(&mut self, object: Partial) -> Evaluated<Fallible> {
        let object = Term::from(object);
        if object.known().is_some() {
            object.charge(&mut self.concrete.budget)?;
        }
        Ok(Fallible::ok(object))
    }

    /// The `x` of `variables.x`.
    fn variable_name(&self, node: &'a IdedExpr) -> Option<&'a str> {
        match &node.expr {
            Expr::Select(field) if self.concrete.is_global(&field.operand, "variables") => Some(&field.field),
            _ => None,
        }
    }

    fn variable_value(&mut self, name: &'a str) -> Evaluated<Fallible> {
        if let Some(value) = self.variable_values.get(name) {
            return Ok(value.clone());
        }
        let value = self.in_variable(name, Self::eval)?;
        self.variable_values.insert(name, value.clone());
        Ok(value)
    }

    /// A boolean variable is kept as a [`Truth`], whose formulas are smaller than those of its value.
    fn variable_truth(&mut self, name: &'a str) -> Evaluated<Truth> {
        if let Some(truth) = self.variable_truths.get(name) {
            return Ok(truth.clone());
        }
        let truth = self.in_variable(name, Self::test)?;
        self.variable_truths.insert(name, truth.clone());
        Ok(truth)
    }

    /// A variable's expression does not see the locals of the place that uses it.
    fn in_variable<T>(&mut self, name: &str, evaluate: fn(&mut Self, &'a IdedExpr) -> T) -> Evaluated<T> {
        let tree = self.variables.get(name).and_then(|expression| expression.tree().ok());
        let tree = tree.ok_or_else(|| EvalError::Unknown(format!("`variables.{name}` cannot be read")))?;
        let locals = std::mem::take(&mut self.locals);
        let concrete_locals = std::mem::take(&mut self.concrete.locals);
        let result = evaluate(self, tree);
        self.locals = locals;
        self.concrete.locals = concrete_locals;
        Ok(result)
    }

    fn select(&mut self, container: &'a IdedExpr, key: Fallible, access: Access) -> Evaluated<Fallible> {
        let container = self.eval(container);
        let found = select(&container.value, &key.value, access, &mut self.concrete.budget)?;
        Ok(found.requiring(container.succeeds.and(key.succeeds)))
    }

    fn list(&mut self, literal: &'a ListExpr) -> Evaluated<Fallible> {
        let elements = literal.elements.iter().map(|element| self.eval_and_charge(element));
        let elements = elements.collect::<Evaluated<Vec<_>>>()?;
        let succeeds = Formula::all(elements.iter().map(|element| element.succeeds.clone()));
        let known: Option<Vec<Val>> = elements.iter().map(|element| element.value.known().cloned()).collect();
        if let Some(values) = known
            && literal.optional_indices.is_empty()
        {
            return Ok(Fallible::ok(Val::list(values)).requiring(succeeds));
        }
        let mut list = List::default();
        for (index, Fallible { value, .. }) in elements.iter().enumerate() {
            if !literal.optional_indices.contains(&index) {
                list.items.push(Item { when: Formula::TRUE, value: value.to_partial() });
            } else if let Some(content) = value.optional_content() {
                list.items.push(Item { when: exists(&content), value: content });
            } else {
                return Ok(Fallible::unknown_from([&value.to_partial()]));
            }
        }
        Ok(Fallible::ok(Partial::from(list)).requiring(succeeds))
    }

    fn map(&mut self, literal: &'a MapExpr) -> Evaluated<Fallible> {
        let mut entries = Vec::new();
        let mut conditions = Vec::new();
        for entry in &literal.entries {
            let EntryExpr::MapEntry(entry) = &entry.expr else { continue };
            let key = self.eval(&entry.key);
            let value = self.eval_and_charge(&entry.value)?;
            match key.value.known().and_then(Val::to_key) {
                Some(known) if !entry.optional => entries.push((known, value.value)),
                _ => return Ok(Fallible::unknown_from([&key.value.to_partial(), &value.value.to_partial()])),
            }
            conditions.extend([key.succeeds, value.succeeds]);
        }
        Ok(Fallible::ok(Term::map(entries)).requiring(Formula::all(conditions)))
    }

    /// `None` unless the call is `&&`, `||`, `!`, `all` or `exists`.
    fn logic(&mut self, call: &'a CallExpr) -> Evaluated<Option<Truth>> {
        let name = call.func_name.as_str();
        Ok(match (name, call.target.as_deref(), call.args.as_slice()) {
            (operators::LOGICAL_AND, None, operands) => Some(Truth::all(operands.iter().map(|each| self.test(each)))),
            (operators::LOGICAL_OR, None, operands) => Some(Truth::any(operands.iter().map(|each| self.test(each)))),
            (operators::LOGICAL_NOT, None, [operand]) => Some(!self.test(operand)),
            ("all" | "exists", Some(collection), arguments) => match Macro::of(name, arguments) {
                Some(found) => Some(self.quantifier(name == "all", collection, &found)?),
                None => None,
            },
            _ => None,
        })
    }

    fn call(&mut self, call: &'a CallExpr, node: &'a IdedExpr) -> Evaluated<Fallible> {
        if let Some(truth) = self.logic(call)? {
            return Ok(truth.into());
        }
        let name = call.func_name.as_str();
        match (name, call.target.as_deref(), call.args.as_slice()) {
            (operators::CONDITIONAL, None, [condition, then, otherwise]) => {
                self.conditional(condition, then, otherwise)
            }
            (operators::OPT_SELECT, None, [of, IdedExpr { expr: Expr::Literal(LiteralValue::String(name)), .. }])
                if self.concrete.is_global(of, "variables") =>
            {
                let Fallible { value, succeeds } = self.variable_value(name.inner())?;
                Ok(functions::call("optional.of", false, &[value], &mut self.concrete)?.requiring(succeeds))
            }
            (operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT, None, [container, key]) => {
                let key = self.eval(key);
                self.select(container, key, if name == operators::INDEX { Access::Required } else { Access::Optional })
            }
            (operators::HAS, None, [argument @ IdedExpr { expr: Expr::Select(field), .. }]) => {
                if let Some(name) = self.variable_name(argument) {
                    return Ok(Fallible::ok(Val::Bool(true)).requiring(self.variable_value(name)?.succeeds));
                }
                self.select(&field.operand, Fallible::ok(Val::text(&field.field)), Access::Presence)
            }
            ("or" | "orValue", Some(optional), [fallback]) => self.with_fallback(name, optional, fallback),
            (_, Some(target), arguments) => {
                if let Some(library) = self.concrete.library(target) {
                    return self.function(&format!("{library}.{name}"), None, arguments);
                }
                match Macro::of(name, arguments) {
                    Some(found) => self.comprehension(name, target, &found, node),
                    None => self.function(name, Some(target), arguments),
                }
            }
            (_, None, arguments) => self.function(name, None, arguments),
        }
    }

    fn conditional(&mut self, test: &'a IdedExpr, then: &'a IdedExpr, otherwise: &'a IdedExpr) -> Evaluated<Fallible> {
        let condition = self.test(test);
        if condition.is_false == Formula::FALSE {
            return Ok(self.eval(then).requiring(condition.is_true));
        }
        if condition.is_true == Formula::FALSE {
            return Ok(self.eval(otherwise).requiring(condition.is_false));
        }
        Ok(Fallible::choose(condition, self.eval_and_charge(then)?, self.eval_and_charge(otherwise)?))
    }

    /// `or` and `orValue`.
    fn with_fallback(&mut self, name: &str, optional: &'a IdedExpr, fallback: &'a IdedExpr) -> Evaluated<Fallible> {
        let Fallible { value, succeeds } = self.eval(optional);
        let result = match value {
            Term::Known(Val::Optional(None)) => self.eval(fallback),
            Term::Known(Val::Optional(Some(content))) if name == "orValue" => {
                Fallible::ok(Rc::unwrap_or_clone(content))
            }
            Term::Known(_) => Fallible::ok(value),
            Term::Optional(content) => {
                let has_value = exists(&content);
                let own = if name == "orValue" { content.into() } else { Term::Optional(content) };
                Fallible::either(has_value, Fallible::ok(own), self.eval_and_charge(fallback)?)
            }
            // Only an unknown value may be an optional after all.
            Term::Data(data) => {
                let is_plain = data.test(&mut |alternative| match alternative {
                    Partial::Unknown(_) => alternative.is_present(),
                    _ => Formula::TRUE,
                });
                Fallible::ok(data).requiring(is_plain)
            }
        };
        Ok(result.requiring(succeeds))
    }

    fn function(&mut self, name: &str, target: Option<&'a IdedExpr>, arguments: &'a [IdedExpr]) -> Evaluated<Fallible> {
        let mut operands = Vec::new();
        let mut conditions = Vec::new();
        for node in target.into_iter().chain(arguments) {
            let operand = self.eval(node);
            operands.push(operand.value);
            conditions.push(operand.succeeds);
        }
        let result = functions::call(name, target.is_some(), &operands, &mut self.concrete)?;
        Ok(result.requiring(Formula::all(conditions)))
    }

    /// The iterations, and the condition under which there is something to iterate over.
    fn range(collection: Fallible) -> (Range, Formula) {
        let value = collection.value.to_partial();
        (Range::new(&value), collection.succeeds.and(is_list_or_map(&value)))
    }

    /// `all`, or else `exists`, which is `!all(!test)`.
    fn quantifier(&mut self, is_all: bool, collection: &'a IdedExpr, found: &Macro<'a>) -> Evaluated<Truth> {
        let (range, is_iterable) = Self::range(self.eval_and_charge(collection)?);
        let listed = range.iterations.iter().map(|iteration| {
            let truth = self.in_iteration(found, iteration, |this| this.test(found.body));
            (if is_all { truth } else { !truth }).or_true_unless(&iteration.when)
        });
        let all = Truth::all(listed.chain([Truth::from(!range.another())])).requiring(&is_iterable);
        Ok(if is_all { all } else { !all })
    }

    /// The macros other than `all` and `exists`.
    fn comprehension(
        &mut self,
        name: &str,
        collection: &'a IdedExpr,
        found: &Macro<'a>,
        node: &'a IdedExpr,
    ) -> Evaluated<Fallible> {
        let collection = self.eval_and_charge(collection)?;
        if collection.value.known().is_some()
            && let Ok(result) = self.eval_concretely(node)
        {
            return Ok(result);
        }
        match name {
            "optMap" | "optFlatMap" => self.map_optional(name, collection, found),
            "map" | "transformList" => {
                let (list, succeeds) = self.collect(collection, found, found.guard, Some(found.body))?;
                Ok(Fallible::ok(Partial::from(list)).requiring(succeeds))
            }
            "filter" => {
                let (list, succeeds) = self.collect(collection, found, Some(found.body), None)?;
                Ok(Fallible::ok(Partial::from(list)).requiring(succeeds))
            }
            "exists_one" | "existsOne" => {
                let (list, succeeds) = self.collect(collection, found, Some(found.body), None)?;
                Ok(Fallible::ok(list.length().equals(&Value::from(1).into())).requiring(succeeds))
            }
            _ => Ok(Fallible::unknown_from([&collection.value.to_partial()])),
        }
    }

    /// The list of what `transform` makes of the members that pass `filter`, and the condition that none of them fails.
    fn collect(
        &mut self,
        collection: Fallible,
        found: &Macro<'a>,
        filter: Option<&'a IdedExpr>,
        transform: Option<&'a IdedExpr>,
    ) -> Evaluated<(List, Formula)> {
        let (range, is_iterable) = Self::range(collection);
        let mut list = List { items: Vec::new(), open: range.open.clone() };
        let mut conditions = vec![is_iterable, !range.another()];
        for iteration in &range.iterations {
            let mut when = iteration.when.clone();
            if let Some(filter) = filter {
                let passes = self.in_iteration(found, iteration, |this| this.test(filter));
                conditions.push((!when.clone()).or(passes.succeeds()));
                when = when.and(passes.value());
            }
            if when == Formula::FALSE {
                continue;
            }
            let mut value = iteration.element().clone();
            if let Some(transform) = transform {
                let result = self.in_iteration(found, iteration, |this| this.eval_and_charge(transform))?;
                conditions.push((!when.clone()).or(result.succeeds));
                value = result.value.to_partial();
            }
            list.items.push(Item { when, value });
        }
        if let (Some(filter), Some(any_member)) = (filter, range.any_other())
            && self.in_iteration(found, &any_member, |this| this.test(filter)).is_true == Formula::FALSE
        {
            // No member passes, whatever it is. That is so where a filter looks it up in an empty list of exemptions.
            list.open = None;
        }
        Ok((list, Formula::all(conditions)))
    }

    /// `optMap` and `optFlatMap`.
    fn map_optional(&mut self, name: &str, optional: Fallible, found: &Macro<'a>) -> Evaluated<Fallible> {
        let Some(content) = optional.value.optional_content() else {
            return Ok(Fallible::unknown_from([&optional.value.to_partial()]));
        };
        let has_value = exists(&content);
        let mut result = self.with_locals(found, vec![content], |this| this.eval_and_charge(found.body))?;
        if name == "optMap" {
            result.value = Term::optional(result.value.to_partial());
        }
        Ok(Fallible::either(has_value, result, Fallible::ok(Val::optional(None))).requiring(optional.succeeds))
    }

    fn in_iteration<T>(&mut self, found: &Macro<'a>, iteration: &Iteration, work: impl FnOnce(&mut Self) -> T) -> T {
        self.with_locals(found, iteration.bindings(found.names.len()), work)
    }

    fn with_locals<T>(&mut self, found: &Macro<'a>, values: Vec<Partial>, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.locals.len();
        for (&name, value) in found.names.iter().zip(values) {
            let value = Term::from(value);
            self.concrete.locals.push((name, value.known().cloned().unwrap_or(FREE)));
            self.locals.push((name, value));
        }
        let result = work(self);
        self.locals.truncate(outer);
        self.concrete.locals.truncate(outer);
        result
    }
}
