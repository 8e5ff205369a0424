//! The macros that bind variables: `all`, `exists`, `map` and the like, with one variable or two.

use std::collections::BTreeMap;
use std::rc::Rc;

use cel::IdedExpr;
use cel::common::ast::Expr;

use super::budget::Budget;
use super::error::EvalError;
use super::library;
use super::value::{Evaluated, Key, Val, and_or};

/// The variables of one iteration.
pub type Bindings<'a> = Vec<(&'a str, Val)>;

/// The arguments of one of these macros.
pub struct Macro<'a> {
    pub names: Vec<&'a str>,
    /// The condition in the three-argument form of `map`, and in its two-variable forms.
    pub guard: Option<&'a IdedExpr>,
    pub body: &'a IdedExpr,
}

impl<'a> Macro<'a> {
    /// `None` if the call is not one of these macros.
    pub fn of(name: &str, arguments: &'a [IdedExpr]) -> Option<Self> {
        let variables = match (name, arguments.len()) {
            ("all" | "exists" | "exists_one" | "existsOne", 2) | ("map", 2 | 3) => 1,
            ("filter" | "sortBy" | "optMap" | "optFlatMap", 2) => 1,
            ("all" | "exists" | "exists_one" | "existsOne", 3) => 2,
            ("transformList" | "transformMap" | "transformMapEntry", 3 | 4) => 2,
            _ => return None,
        };
        let (names, rest) = arguments.split_at(variables);
        let names = names.iter().map(|node| if let Expr::Ident(name) = &node.expr { Some(&**name) } else { None });
        let (body, guard) = rest.split_last()?;
        Some(Self { names: names.collect::<Option<_>>()?, guard: guard.first(), body })
    }
}

/// Evaluates a macro's arguments with its variables bound.
pub trait Body<'a> {
    fn budget(&mut self) -> &mut Budget;
    fn test_with(&mut self, bindings: Bindings<'a>, node: &'a IdedExpr) -> Evaluated<bool>;
    fn element_with(&mut self, bindings: Bindings<'a>, node: &'a IdedExpr) -> Evaluated;
}

struct Iteration {
    /// A map's key, or a list's index.
    key: Val,
    value: Val,
    is_map_entry: bool,
}

impl Iteration {
    fn all(name: &str, range: &Val) -> Evaluated<Vec<Self>> {
        let is_map_entry = matches!(range, Val::Map(_));
        let iteration = |key: Val, value: &Val| Self { key, value: value.clone(), is_map_entry };
        Ok(match (range, name.starts_with("opt")) {
            (Val::List(items), false) => {
                (0..).zip(items.iter()).map(|(index, item)| iteration(Val::Int(index), item)).collect()
            }
            (Val::Map(entries), false) => entries.iter().map(|(key, value)| iteration(key.to_val(), value)).collect(),
            (Val::Optional(value), true) => value.iter().map(|value| iteration(Val::Null, value)).collect(),
            _ => return Err(EvalError::no_overload(name)),
        })
    }

    /// What a macro with one variable binds: a list's item, but a map's key.
    fn element(&self) -> Val {
        if self.is_map_entry { self.key.clone() } else { self.value.clone() }
    }

    fn bindings<'a>(&self, names: &[&'a str]) -> Bindings<'a> {
        let values = if names.len() == 1 { vec![self.element()] } else { vec![self.key.clone(), self.value.clone()] };
        names.iter().copied().zip(values).collect()
    }
}

pub fn evaluate<'a>(name: &str, range: &Val, found: &Macro<'a>, evaluator: &mut impl Body<'a>) -> Evaluated {
    let iterations = Iteration::all(name, range)?;
    evaluator.budget().charge(iterations.len())?;
    if let "all" | "exists" = name {
        let tests = iterations.iter().map(|each| evaluator.test_with(each.bindings(&found.names), found.body));
        return and_or(name == "exists", tests).map(Val::Bool);
    }
    let (filter, transform) = match name {
        "filter" | "exists_one" | "existsOne" => (Some(found.body), None),
        _ => (found.guard, Some(found.body)),
    };
    let mut results = Vec::new();
    for iteration in &iterations {
        if let Some(filter) = filter
            && !evaluator.test_with(iteration.bindings(&found.names), filter)?
        {
            continue;
        }
        let result = match transform {
            Some(transform) => evaluator.element_with(iteration.bindings(&found.names), transform)?,
            None => iteration.element(),
        };
        results.push((iteration, result));
    }
    let mut results = results.into_iter();
    match name {
        "exists_one" | "existsOne" => Ok(Val::Bool(results.len() == 1)),
        "optMap" => Ok(Val::optional(results.next().map(|(_, result)| result))),
        "optFlatMap" => Ok(results.next().map_or(Val::Optional(None), |(_, result)| result)),
        "sortBy" => library::sorted(results.map(|(iteration, key)| (key, iteration.element())).collect()),
        "transformMap" => {
            let entries = results.filter_map(|(iteration, result)| Some((iteration.key.to_key()?, result)));
            Ok(Val::Map(Rc::new(entries.collect())))
        }
        "transformMapEntry" => merged(results.map(|(_, result)| result)),
        _ => Ok(Val::list(results.map(|(_, result)| result))),
    }
}

fn merged(maps: impl Iterator<Item = Val>) -> Evaluated {
    let mut all: BTreeMap<Key, Val> = BTreeMap::new();
    for map in maps {
        let Val::Map(entries) = map else { return Err(EvalError::no_overload("transformMapEntry")) };
        for (key, value) in entries.iter() {
            if all.insert(key.clone(), value.clone()).is_some() {
                return Err(EvalError::Runtime("insert failed: a key already exists".to_owned()));
            }
        }
    }
    Ok(Val::Map(Rc::new(all)))
}
