//! The interpreter, for values that are wholly known.

use std::borrow::Cow;

use jmespath::ast::{Ast, Comparator};
use serde_json::{Map, Value};

use super::budget::Budget;
use super::error::{EvalError, EvalResult, invalid_arguments, require_unredacted};
use super::functions;
use super::variables::Variables;

pub const MAX_EXPRESSION_BYTES: usize = 8_192;

/// Evaluates the expression on the data, or else on the variables.
pub fn search(expression: &str, data: Option<&Value>, variables: &dyn Variables) -> EvalResult<Value> {
    evaluate(expression, &parse(expression, variables.budget())?, data, variables)
}

pub fn parse(expression: &str, budget: &Budget) -> EvalResult<Ast> {
    if expression.len() > MAX_EXPRESSION_BYTES {
        return Err(EvalError::Unknown(format!("an expression is longer than {MAX_EXPRESSION_BYTES} bytes")));
    }
    budget.spend(expression.len())?;
    let unreadable = |error: jmespath::JmespathError| format!("`{expression}` is not JMESPath: {}", error.reason);
    jmespath::parse(expression).map_err(|error| EvalError::Unknown(unreadable(error)))
}

/// `tree` is the parsed expression, or a part of it.
pub fn evaluate(expression: &str, tree: &Ast, data: Option<&Value>, variables: &dyn Variables) -> EvalResult<Value> {
    let search = Interpreter { expression, variables, budget: variables.budget() };
    search.own(search.visit(tree, data)?)
}

type Found<'a> = EvalResult<Cow<'a, Value>>;

const NULL: Cow<'static, Value> = Cow::Owned(Value::Null);

fn missing_as_null(found: Found<'_>) -> Found<'_> {
    if matches!(found, Err(EvalError::Missing(_))) { Ok(NULL) } else { found }
}

/// Kyverno takes any error in what is flattened or filtered for null.
fn error_as_null(found: Found<'_>) -> Found<'_> {
    found.or_else(|error| if error.is_unknown() { Err(error) } else { Ok(NULL) })
}

fn is_true(value: &Value) -> EvalResult<bool> {
    Ok(match value {
        Value::Null => false,
        Value::Bool(truth) => *truth,
        Value::Number(_) => true,
        Value::String(text) => require_unredacted(value).map(|()| !text.is_empty())?,
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    })
}

#[derive(Clone, Copy)]
struct Interpreter<'a> {
    expression: &'a str,
    variables: &'a dyn Variables,
    budget: &'a Budget,
}

impl<'a> Interpreter<'a> {
    fn own(self, value: Cow<'_, Value>) -> EvalResult<Value> {
        self.budget.charge_for(&value).map(|()| value.into_owned())
    }

    /// `current` is absent at the top, where the variables are.
    fn visit(self, tree: &Ast, current: Option<&'a Value>) -> Found<'a> {
        self.budget.nested(|| self.step(tree, current))
    }

    fn or_null(self, tree: &Ast, current: Option<&'a Value>) -> Found<'a> {
        missing_as_null(self.visit(tree, current))
    }

    fn then(self, value: Cow<'a, Value>, tree: &Ast) -> Found<'a> {
        match value {
            Cow::Borrowed(value) => self.visit(tree, Some(value)),
            Cow::Owned(value) => {
                let reborrowed: Interpreter<'_> = self;
                Ok(Cow::Owned(self.own(reborrowed.visit(tree, Some(&value))?)?))
            }
        }
    }

    fn step(self, tree: &Ast, current: Option<&'a Value>) -> Found<'a> {
        let items = || current.and_then(Value::as_array);
        let member = |tree| self.own(self.or_null(tree, current)?);
        let made = match tree {
            Ast::Identity { .. } => {
                return current
                    .map(Cow::Borrowed)
                    .ok_or_else(|| EvalError::unknown("it reads all its variables at once"));
            }
            Ast::Field { name, .. } => return self.field(name, current),
            Ast::Index { idx, .. } => {
                let item = items().and_then(|items| items.get(usize::try_from(place(*idx, items.len())).ok()?));
                return Ok(item.map_or(NULL, Cow::Borrowed));
            }
            // The tree has one node for a dot and a pipe, but only a pipe treats a missing key as null.
            Ast::Subexpr { lhs, rhs, offset } if self.expression.as_bytes().get(*offset) == Some(&b'|') => {
                return missing_as_null(self.then(self.or_null(lhs, current)?, rhs));
            }
            Ast::Subexpr { lhs, rhs, .. } => return self.then(self.visit(lhs, current)?, rhs),
            Ast::Or { lhs, rhs, .. } => {
                let left = self.or_null(lhs, current)?;
                return if is_true(&left)? { Ok(left) } else { self.or_null(rhs, current) };
            }
            Ast::And { lhs, rhs, .. } => {
                let left = self.or_null(lhs, current)?;
                return if is_true(&left)? { self.visit(rhs, current) } else { Ok(left) };
            }
            Ast::Condition { predicate, then, .. } => {
                return if is_true(&*self.or_null(predicate, current)?)? {
                    self.visit(then, current)
                } else {
                    Ok(NULL)
                };
            }
            Ast::Not { node, .. } => (!is_true(&*self.or_null(node, current)?)?).into(),
            Ast::Comparison { comparator, lhs, rhs, .. } => {
                self.compare(comparator, &*self.or_null(lhs, current)?, &*self.or_null(rhs, current)?)?
            }
            Ast::Literal { value, .. } => {
                self.own(Cow::Owned(serde_json::to_value(value).map_err(EvalError::error)?))?
            }
            Ast::MultiList { .. } | Ast::MultiHash { .. } if current.is_some_and(Value::is_null) => Value::Null,
            Ast::MultiList { elements, .. } => elements.iter().map(member).collect::<EvalResult<_>>()?,
            Ast::MultiHash { elements, .. } => {
                let fields = elements.iter().map(|pair| Ok((pair.key.clone(), member(&pair.value)?)));
                fields.collect::<EvalResult<Map<_, _>>>()?.into()
            }
            Ast::Projection { lhs, rhs, .. } => {
                let list = self.visit(lhs, current);
                let is_filter = matches!(**rhs, Ast::Condition { .. });
                self.project(&*if is_filter { error_as_null(list) } else { missing_as_null(list) }?, rhs)?
            }
            Ast::Flatten { node, .. } => match self.own(error_as_null(self.visit(node, current))?)? {
                Value::Array(items) => {
                    let spread = |item| if let Value::Array(inner) = item { inner } else { vec![item] };
                    items.into_iter().flat_map(spread).collect()
                }
                _ => Value::Null,
            },
            Ast::ObjectValues { node, .. } => match self.own(error_as_null(self.visit(node, current))?)? {
                Value::Object(fields) => fields.into_values().collect(),
                _ => Value::Null,
            },
            Ast::Slice { start, stop, step, .. } => match items() {
                Some(items) => {
                    slice(items, *start, *stop, *step)?.map(|item| self.budget.copy(item)).collect::<EvalResult<_>>()?
                }
                None => Value::Null,
            },
            Ast::Function { name, args, .. } => self.call(name, args, current)?,
            Ast::Expref { .. } => return Err(EvalError::error("an `&` expression stands where a value is due")),
        };
        Ok(Cow::Owned(made))
    }

    fn field(self, name: &str, current: Option<&'a Value>) -> Found<'a> {
        match current {
            None => self.variables.get(name).map(Cow::Borrowed),
            Some(Value::Object(fields)) => {
                fields.get(name).map(Cow::Borrowed).ok_or_else(|| EvalError::Missing(name.into()))
            }
            Some(text @ Value::String(_)) => require_unredacted(text).map(|()| NULL),
            Some(_) => Ok(NULL),
        }
    }

    fn each(self, items: &[Value], tree: &Ast) -> EvalResult<Vec<Value>> {
        let reborrowed: Interpreter<'_> = self;
        items.iter().map(|item| self.own(reborrowed.or_null(tree, Some(item))?)).collect()
    }

    fn project(self, list: &Value, tree: &Ast) -> EvalResult<Value> {
        let Some(items) = list.as_array() else { return Ok(Value::Null) };
        Ok(self.each(items, tree)?.into_iter().filter(|item| !item.is_null()).collect())
    }

    fn compare(self, comparator: &Comparator, left: &Value, right: &Value) -> EvalResult<Value> {
        for side in [left, right] {
            self.budget.charge_for(side)?;
            if !left.is_null() && !right.is_null() {
                require_unredacted(side)?;
            }
        }
        let order = left.as_f64().zip(right.as_f64()).and_then(|(left, right)| left.partial_cmp(&right));
        let equal = order.map_or_else(|| left == right, |order| order.is_eq());
        Ok(match comparator {
            Comparator::Equal => Some(equal),
            Comparator::NotEqual => Some(!equal),
            Comparator::LessThan => order.map(|order| order.is_lt()),
            Comparator::LessThanEqual => order.map(|order| order.is_le()),
            Comparator::GreaterThan => order.map(|order| order.is_gt()),
            Comparator::GreaterThanEqual => order.map(|order| order.is_ge()),
        }
        .into())
    }

    fn call(self, name: &str, arguments: &[Ast], current: Option<&'a Value>) -> EvalResult<Value> {
        let value = |tree| self.own(self.or_null(tree, current)?);
        let list = |tree| match value(tree)? {
            Value::Array(items) => Ok(items),
            _ => Err(invalid_arguments(name)),
        };
        let result = match (name, arguments) {
            ("map", [Ast::Expref { ast, .. }, items]) => self.each(&list(items)?, ast)?.into(),
            ("sort_by" | "min_by" | "max_by", [items, Ast::Expref { ast, .. }]) => {
                let items = list(items)?;
                functions::by_key(name, self.each(&items, ast)?, items)?
            }
            _ => functions::call(name, &arguments.iter().map(value).collect::<EvalResult<Vec<_>>>()?, self.variables)?,
        };
        self.budget.charge_for(&result).map(|()| result)
    }
}

/// A negative index counts from the end.
fn place(index: i32, length: usize) -> i64 {
    i64::from(index) + if index < 0 { length as i64 } else { 0 }
}

fn slice(
    items: &[Value],
    start: Option<i32>,
    stop: Option<i32>,
    step: i32,
) -> EvalResult<impl Iterator<Item = &Value>> {
    if step == 0 {
        return Err(EvalError::error("a slice has the step 0"));
    }
    let length = items.len() as i64;
    let step = i64::from(step);
    let (low, high) = if step < 0 { (-1, length - 1) } else { (0, length) };
    let (first, last) = if step < 0 { (high, low) } else { (low, high) };
    let bound = |index: Option<i32>, absent| index.map_or(absent, |index| place(index, items.len()).clamp(low, high));
    let start = bound(start, first);
    let stop = bound(stop, last);
    let places = std::iter::successors(Some(start), move |place| Some(place + step));
    let within = places.take_while(move |place| if step < 0 { *place > stop } else { *place < stop });
    Ok(within.filter_map(|place| items.get(usize::try_from(place).ok()?)))
}
