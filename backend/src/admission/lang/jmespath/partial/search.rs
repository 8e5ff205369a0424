//! The interpreter. It follows the one for known values case by case, and leaves all known values to it.

use std::cmp::Ordering;

use jmespath::ast::{Ast, Comparator};
use serde_json::Value;

use super::evaluated::Evaluated;
use super::functions;
use super::types::{JsonType, has_type, type_of};
use super::values::{any_error, charge_for, exists, is_truthy, items, member, null, spread, undecided, unless_null};
use crate::admission::lang::jmespath::error::EvalError;
use crate::admission::lang::jmespath::interpreter;
use crate::admission::lang::jmespath::variables::Variables;
use crate::admission::partial::{Formula, List, Partial, Segment};

/// A character for private use, which starts a placeholder.
pub const PLACEHOLDER: char = '\u{f8f0}';
/// Building formulas makes a node cost more than it does for known values.
const STEPS_PER_NODE: usize = 16;

/// Stands in an expression's text for the entry of [`Environment::inserted`] with that index.
pub fn placeholder(index: usize) -> String {
    format!("{PLACEHOLDER}{index};")
}

#[derive(Clone, Copy)]
pub struct Environment<'a> {
    /// The names that an expression may start with. A later one hides an earlier one.
    pub variables: &'a [(String, Evaluated)],
    /// The texts that were written into the expression, and are not known.
    pub inserted: &'a [Partial],
    /// For the operations on known values. Its own variables are not read.
    pub concrete: &'a dyn Variables,
}

/// Evaluates the expression on the data, or else on the variables.
pub fn search(expression: &str, data: Option<&Partial>, environment: Environment<'_>) -> Evaluated {
    match interpreter::parse(expression, environment.concrete.budget()) {
        Ok(tree) => Interpreter { expression, environment }.visit(&tree, data),
        Err(error) => error.into(),
    }
}

#[derive(Clone, Copy)]
struct Interpreter<'a> {
    expression: &'a str,
    environment: Environment<'a>,
}

impl Interpreter<'_> {
    /// `current` is absent at the top, where the variables are.
    fn visit(self, tree: &Ast, current: Option<&Partial>) -> Evaluated {
        let Environment { inserted, concrete, .. } = self.environment;
        let evaluated = concrete.budget().nested(|| {
            concrete.budget().spend(STEPS_PER_NODE)?;
            Ok(match current.and_then(Partial::known) {
                Some(known) if inserted.is_empty() => {
                    interpreter::evaluate(self.expression, tree, Some(known), concrete).into()
                }
                _ => self.step(tree, current),
            })
        });
        evaluated.unwrap_or_else(Evaluated::from)
    }

    fn or_null(self, tree: &Ast, current: Option<&Partial>) -> Evaluated {
        self.visit(tree, current).missing_as_null()
    }

    fn step(self, tree: &Ast, current: Option<&Partial>) -> Evaluated {
        match tree {
            Ast::Identity { .. } => match current {
                Some(current) => current.clone().into(),
                None => Evaluated::unknown("all of a rule's variables at once"),
            },
            Ast::Field { name, .. } => self.field(name, current),
            Ast::Index { idx, .. } => current.map_or_else(null, |list| list.each(&mut |list| index(list, *idx))).into(),
            Ast::Literal { value, .. } => self.literal(serde_json::to_value(value).unwrap_or_default()),
            Ast::Subexpr { lhs, rhs, offset } if self.expression.as_bytes().get(*offset) == Some(&b'|') => {
                let left = self.or_null(lhs, current);
                self.or_null(rhs, Some(&left.value)).after(left.error)
            }
            Ast::Subexpr { lhs, rhs, .. } => self.subexpression(self.visit(lhs, current), rhs),
            Ast::Or { lhs, rhs, .. } => {
                let left = self.or_null(lhs, current);
                Evaluated::either(&is_truthy(&left.value), left.value.into(), self.or_null(rhs, current))
                    .after(left.error)
            }
            Ast::And { lhs, rhs, .. } => {
                let left = self.or_null(lhs, current);
                Evaluated::either(&is_truthy(&left.value), self.visit(rhs, current), left.value.into())
                    .after(left.error)
            }
            Ast::Condition { predicate, then, .. } => {
                let test = self.or_null(predicate, current);
                Evaluated::either(&is_truthy(&test.value), self.visit(then, current), null().into()).after(test.error)
            }
            Ast::Not { node, .. } => {
                let operand = self.or_null(node, current);
                Evaluated::new((!is_truthy(&operand.value)).into(), operand.error)
            }
            Ast::Comparison { comparator, lhs, rhs, .. } => {
                let left = self.or_null(lhs, current);
                let right = self.or_null(rhs, current);
                Evaluated::new(compare(comparator, &left.value, &right.value), left.error.or(right.error))
            }
            Ast::MultiList { elements, .. } => {
                self.multiselect(elements.iter(), current, |values| List::of(values).into())
            }
            Ast::MultiHash { elements, .. } if elements.iter().any(|pair| pair.key.contains(PLACEHOLDER)) => {
                Evaluated::unknown_from(self.environment.inserted)
            }
            Ast::MultiHash { elements, .. } => {
                self.multiselect(elements.iter().map(|pair| &pair.value), current, |values| {
                    // A key whose value is absent is still there, with null.
                    let values = values.into_iter().map(|value| value.or_else(null()));
                    Partial::map(elements.iter().map(|pair| pair.key.clone()).zip(values))
                })
            }
            Ast::Projection { lhs, rhs, .. } => {
                let list = self.or_null(lhs, current);
                let is_filter = matches!(**rhs, Ast::Condition { .. });
                let list = if is_filter { list.error_as_null() } else { list };
                self.project(&list.value, rhs).after(list.error)
            }
            Ast::Flatten { node, .. } => {
                let list = self.visit(node, current).error_as_null().value;
                let flat = items(&list).flat_map(spread).into();
                self.charged(Partial::either(has_type(&list, JsonType::List), flat, null()).into())
            }
            Ast::ObjectValues { node, .. } => {
                let map = self.visit(node, current).error_as_null().value;
                Partial::either(has_type(&map, JsonType::Map), map.entries(&mut |_, value| value).into(), null()).into()
            }
            Ast::Function { name, args, .. } if !args.iter().any(|argument| matches!(argument, Ast::Expref { .. })) => {
                let (arguments, error) = self.all(args.iter(), current);
                self.charged(functions::call(name, &arguments, self.environment.concrete)).after(error)
            }
            Ast::Function { .. } | Ast::Slice { .. } | Ast::Expref { .. } => Evaluated::unknown_from(current),
        }
    }

    fn charged(self, evaluated: Evaluated) -> Evaluated {
        match charge_for(&evaluated.value, self.environment.concrete.budget()) {
            Ok(()) => evaluated,
            Err(error) => error.into(),
        }
    }

    fn field(self, name: &str, current: Option<&Partial>) -> Evaluated {
        if name.contains(PLACEHOLDER) {
            let value = Partial::unknown_from(self.environment.inserted);
            return Evaluated { missing: undecided([&value]), value, error: Formula::FALSE };
        }
        let Some(map) = current else {
            let variable = self.environment.variables.iter().rfind(|(own, _)| own == name);
            return variable.map_or_else(|| EvalError::Missing(name.to_owned()).into(), |(_, value)| value.clone());
        };
        let missing = map.test(&mut |map| {
            let entry = member(map, name);
            // A free field that is not there may also be null.
            let is_left_out = if matches!(entry, Partial::Free(_)) { undecided([&entry]) } else { Formula::TRUE };
            Formula::all([!exists(&entry), has_type(map, JsonType::Map), is_left_out])
        });
        self.charged(Evaluated { value: member(map, name), missing, error: Formula::FALSE })
    }

    fn literal(self, value: Value) -> Evaluated {
        let inserted = self.environment.inserted;
        if !value.to_string().contains(PLACEHOLDER) {
            return self.charged(Partial::from(value).into());
        }
        let whole_text = inserted.iter().enumerate().find(|(index, _)| value == placeholder(*index));
        whole_text.map_or_else(|| Partial::unknown_from(inserted), |(_, text)| text.clone()).into()
    }

    fn subexpression(self, left: Evaluated, rhs: &Ast) -> Evaluated {
        let right = self.visit(rhs, Some(&left.value));
        // A field of null is null already, and a value without alternatives gives smaller formulas.
        if matches!(rhs, Ast::Field { .. }) {
            return Evaluated { missing: left.missing.or(right.missing), ..right }.after(left.error);
        }
        Evaluated::either(&left.missing, EvalError::Missing(String::new()).into(), right).after(left.error)
    }

    /// The value of each expression, and the condition under which one of them fails.
    fn all<'t>(self, trees: impl Iterator<Item = &'t Ast>, current: Option<&Partial>) -> (Vec<Partial>, Formula) {
        let results = trees.map(|tree| self.visit(tree, current));
        let (values, errors): (Vec<Partial>, Vec<Formula>) = results.map(|result| (result.value, result.error)).unzip();
        (values, Formula::any(errors))
    }

    fn multiselect<'t>(
        self,
        trees: impl Iterator<Item = &'t Ast>,
        current: Option<&Partial>,
        build: impl FnOnce(Vec<Partial>) -> Partial,
    ) -> Evaluated {
        let (values, error) = self.all(trees, current);
        let is_present = current.map_or(Formula::TRUE, Partial::is_present);
        self.charged(Evaluated::either(&is_present, Evaluated::new(build(values), error), null().into()))
    }

    fn project(self, list: &Partial, tree: &Ast) -> Evaluated {
        let elements = items(list);
        let mut errors = Vec::new();
        let projected = elements.flat_map(|element| {
            let result = self.visit(tree, Some(element));
            errors.push(result.error);
            unless_null(&result.value)
        });
        let projected = Evaluated::new(projected.into(), any_error(&elements, &errors));
        self.charged(Evaluated::either(&has_type(list, JsonType::List), projected, null().into()))
    }
}

/// `list` has no alternatives. A negative position counts from the end.
fn index(list: &Partial, position: i32) -> Partial {
    if has_type(list, JsonType::List) == Formula::FALSE {
        return null();
    }
    if let Partial::Free(field) = list
        && type_of(field) == Some(JsonType::List)
        && position == 0
    {
        return Partial::Free(field.join(Segment::AddedItem));
    }
    let elements = list.items();
    let Some(mut values) = elements.exact() else { return list.index(&Value::from(position).into()) };
    let from_start = i64::from(position) + if position < 0 { elements.items.len() as i64 } else { 0 };
    usize::try_from(from_start).ok().and_then(|place| values.nth(place)).cloned().unwrap_or_else(null)
}

/// Only numbers have an order. Comparing anything else gives null.
fn compare(comparator: &Comparator, left: &Partial, right: &Partial) -> Partial {
    let wanted: fn(Ordering) -> bool = match comparator {
        Comparator::Equal => return left.equals(right).into(),
        Comparator::NotEqual => return (!left.equals(right)).into(),
        Comparator::LessThan => Ordering::is_lt,
        Comparator::LessThanEqual => Ordering::is_le,
        Comparator::GreaterThan => Ordering::is_gt,
        Comparator::GreaterThanEqual => Ordering::is_ge,
    };
    let are_numbers = has_type(left, JsonType::Number).and(has_type(right, JsonType::Number));
    Partial::either(are_numbers, left.compare(right, wanted).into(), null())
}
