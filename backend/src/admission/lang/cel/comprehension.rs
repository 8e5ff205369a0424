//! The macros that bind variables: `all`, `exists`, `map` and their kin, with one variable or two.

use std::collections::BTreeMap;
use std::rc::Rc;

use cel::IdedExpr;
use cel::common::ast::Expr;

use super::bounds::{Evaluated, Fault};
use super::evaluation::Evaluation;
use super::lists;
use super::value::{Key, Val, decide};

/// The variables of one turn of a loop.
type Turn<'a> = Vec<(&'a str, Val)>;

/// The arguments of one of these macros.
pub struct Macro<'a> {
    pub names: Vec<&'a str>,
    pub guard: Option<&'a IdedExpr>,
    pub body: &'a IdedExpr,
}

impl<'a> Macro<'a> {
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

impl<'a> Evaluation<'a> {
    /// `None` if the call is not one of these macros.
    pub fn comprehension(&mut self, name: &str, range: &'a IdedExpr, arguments: &'a [IdedExpr]) -> Option<Evaluated> {
        let found = Macro::of(name, arguments)?;
        Some(self.eval(range).and_then(|range| self.fold(name, &range, found)))
    }

    fn fold(&mut self, name: &str, range: &Val, Macro { names, guard, body }: Macro<'a>) -> Evaluated {
        let pairs: Vec<(Val, Val)> = match (range, name.starts_with("opt")) {
            (Val::List(items), false) => (0..).map(Val::Int).zip(items.iter().cloned()).collect(),
            (Val::Map(entries), false) => entries.iter().map(|(key, value)| (key.to_val(), value.clone())).collect(),
            (Val::Optional(value), true) => value.iter().map(|value| (Val::Null, Val::clone(value))).collect(),
            _ => return Err(Fault::no_overload(name)),
        };
        self.meter.charge(pairs.len())?;
        // A lone variable takes a list's elements, but a map's keys.
        let lone = |(key, value): &(Val, Val)| if let Val::Map(_) = range { key.clone() } else { value.clone() };
        let turn = |pair: &(Val, Val)| -> Turn<'a> {
            let values = if names.len() == 1 { vec![lone(pair)] } else { vec![pair.0.clone(), pair.1.clone()] };
            names.iter().copied().zip(values).collect()
        };
        if let "all" | "exists" = name {
            let tests = pairs.iter().map(|pair| self.within(turn(pair), |this| this.test(body)));
            return decide(name == "exists", tests).map(Val::Bool);
        }
        let (guard, body) = match name {
            "filter" | "exists_one" | "existsOne" => (Some(body), None),
            _ => (guard, Some(body)),
        };
        let mut kept = Vec::new();
        for pair in &pairs {
            if guard.map_or(Ok(true), |guard| self.within(turn(pair), |this| this.test(guard)))? {
                let result = body.map(|body| self.within(turn(pair), |this| this.element(body)));
                kept.push((pair, result.unwrap_or_else(|| Ok(lone(pair)))?));
            }
        }
        let mut kept = kept.into_iter();
        match name {
            "exists_one" | "existsOne" => Ok(Val::Bool(kept.len() == 1)),
            "optMap" => Ok(Val::optional(kept.next().map(|(_, result)| result))),
            "optFlatMap" => Ok(kept.next().map_or(Val::Optional(None), |(_, result)| result)),
            "sortBy" => lists::sorted(kept.map(|(pair, key)| (key, lone(pair))).collect()),
            "transformMap" => {
                Ok(Val::Map(Rc::new(kept.filter_map(|((key, _), result)| Some((key.to_key()?, result))).collect())))
            }
            "transformMapEntry" => merged(kept.map(|(_, result)| result)),
            _ => Ok(Val::list(kept.map(|(_, result)| result))),
        }
    }

    fn within<T>(&mut self, turn: Turn<'a>, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.locals.len();
        self.locals.extend(turn);
        let result = work(self);
        self.locals.truncate(outer);
        result
    }
}

fn merged(maps: impl Iterator<Item = Val>) -> Evaluated {
    let mut all: BTreeMap<Key, Val> = BTreeMap::new();
    for map in maps {
        let Val::Map(entries) = map else { return Err(Fault::no_overload("transformMapEntry")) };
        for (key, value) in entries.iter() {
            if all.insert(key.clone(), value.clone()).is_some() {
                return Err(Fault::Error("insert failed: a key already exists".to_owned()));
            }
        }
    }
    Ok(Val::Map(Rc::new(all)))
}
