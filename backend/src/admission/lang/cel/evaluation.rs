//! Walks an expression's tree.

use std::collections::BTreeMap;
use std::rc::Rc;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, EntryExpr, Expr, ListExpr, LiteralValue, MapExpr, operators};
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::authorizer::Check;
use super::bounds::{DEPTH, Evaluated, Fault, Meter};
use super::expression::Expression;
use super::value::{Key, Val, decide};
use super::{authorizer, formats, lists, network, patterns, quantity, standard, version};
use crate::admission::request::admission_request::AdmissionRequest;
use crate::authz::Rbac;
use crate::redact::MARKER;

/// What stands before the dot in a function's name.
const LIBRARIES: [&str; 8] = ["base64", "format", "ip", "lists", "math", "optional", "sets", "strings"];
const TYPES: [&str; 11] =
    ["bool", "bytes", "double", "int", "list", "map", "null_type", "optional_type", "string", "type", "uint"];

/// Stands for a value that the attacker has yet to choose.
pub const FREE: Val = Val::Hidden("it depends on a field that the attacker chooses");

/// One request, put to any number of expressions that share their variables and their bounds.
pub struct Evaluation<'a> {
    rbac: Rbac<'a>,
    review: &'a AdmissionRequest,
    params: &'a Value,
    variables: &'a BTreeMap<String, Expression>,
    /// The API server gives match conditions a null `namespaceObject`.
    pub hides_namespace: bool,
    /// In a partial evaluation the request is only an example, whose object and name must not be read.
    pub has_free_object: bool,
    pub has_free_name: bool,
    pub meter: Meter,
    /// The variables of the enclosing comprehensions, innermost last.
    pub locals: Vec<(&'a str, Val)>,
    inputs: FxHashMap<&'a str, Val>,
    computed: FxHashMap<&'a str, Evaluated>,
    depth: usize,
}

impl<'a> Evaluation<'a> {
    pub fn new(
        rbac: Rbac<'a>,
        review: &'a AdmissionRequest,
        params: &'a Value,
        variables: &'a BTreeMap<String, Expression>,
    ) -> Self {
        Self {
            rbac,
            review,
            params,
            variables,
            hides_namespace: false,
            has_free_object: false,
            has_free_name: false,
            meter: Meter::new(),
            locals: Vec::new(),
            inputs: FxHashMap::default(),
            computed: FxHashMap::default(),
            depth: 0,
        }
    }

    pub fn run(&mut self, expression: &'a Expression) -> Evaluated {
        self.eval(expression.tree().map_err(|cause| Fault::Gap(cause.to_owned()))?)
    }

    pub fn test(&mut self, node: &'a IdedExpr) -> Evaluated<bool> {
        self.eval(node)?.to_bool()
    }

    pub fn eval(&mut self, node: &'a IdedExpr) -> Evaluated {
        self.meter.charge(1)?;
        if self.depth > DEPTH {
            return Err(Fault::too_deep());
        }
        self.depth += 1;
        let value = match &node.expr {
            Expr::Literal(literal) => self.literal(literal),
            Expr::Ident(name) => self.name(name),
            Expr::Select(select) if self.is_global(&select.operand, "variables") => self.variable(&select.field),
            Expr::Select(select)
                if select.field == "requestResource" && self.is_global(&select.operand, "authorizer") =>
            {
                Ok(Val::Check(Rc::new(Check::of_request(self.review, self.has_free_name))))
            }
            Expr::Select(select) => self.eval(&select.operand).and_then(|of| member(&of, &Val::text(&select.field))),
            Expr::List(list) => self.list(list),
            Expr::Map(map) => self.map(map),
            Expr::Call(call) => self.call(call),
            _ => Err(Fault::Gap("it builds a typed object".to_owned())),
        };
        self.depth -= 1;
        value?.visible().cloned()
    }

    /// Evaluates a part of a new list or map.
    pub fn element(&mut self, node: &'a IdedExpr) -> Evaluated {
        let value = self.eval(node)?;
        self.meter.weigh(&value)?;
        Ok(value)
    }

    fn literal(&mut self, literal: &LiteralValue) -> Evaluated {
        let value = match literal {
            LiteralValue::Null => Val::Null,
            LiteralValue::Boolean(flag) => Val::Bool(*flag.inner()),
            LiteralValue::Int(number) => Val::Int(*number.inner()),
            LiteralValue::UInt(number) => Val::Standard(cel::Value::UInt(*number.inner())),
            LiteralValue::Double(number) => Val::Double(*number.inner()),
            LiteralValue::String(text) if text.inner() == MARKER => Val::Redacted(None),
            LiteralValue::String(text) => Val::text(text.inner()),
            LiteralValue::Bytes(bytes) => Val::Standard(cel::Value::Bytes(bytes.inner().to_vec().into())),
        };
        self.meter.weigh(&value)?;
        Ok(value)
    }

    /// The `sets` of `sets.contains(a, b)`.
    pub fn library(&self, target: &IdedExpr) -> Option<&'static str> {
        LIBRARIES.into_iter().find(|library| self.is_global(target, library))
    }

    pub fn is_global(&self, node: &IdedExpr, name: &str) -> bool {
        matches!(&node.expr, Expr::Ident(own) if own == name) && self.locals.iter().all(|(local, _)| *local != name)
    }

    fn name(&mut self, name: &'a str) -> Evaluated {
        if let Some((_, value)) = self.locals.iter().rfind(|(local, _)| *local == name) {
            return Ok(value.clone());
        }
        if name == "namespaceObject" && (self.hides_namespace || !self.review.target.namespaced) {
            return Ok(Val::Null);
        }
        if let Some(value) = self.inputs.get(name) {
            return Ok(value.clone());
        }
        let value = match name {
            "object" if self.has_free_object => FREE,
            "object" => Val::of_object(&self.review.object),
            "oldObject" => Val::of_object(&self.review.old_object),
            "namespaceObject" => Val::from(&*self.review.namespace_object),
            "params" => Val::from(self.params),
            "request" => request(self.review, self.has_free_name),
            "authorizer" => Val::Check(Rc::new(Check::by(self.review.caller.clone()))),
            _ => {
                let known = TYPES.into_iter().find(|known| *known == name);
                Val::Type(known.ok_or_else(|| Fault::Gap(format!("`{name}` is not known here")))?)
            }
        };
        self.inputs.insert(name, value.clone());
        Ok(value)
    }

    /// A variable is computed when it is first used, so one that would fail is harmless until then.
    fn variable(&mut self, name: &'a str) -> Evaluated {
        if let Some(value) = self.computed.get(name) {
            return value.clone();
        }
        let expression = self.variables.get(name);
        let expression = expression.ok_or_else(|| Fault::Gap(format!("`variables.{name}` is not defined")))?;
        let locals = std::mem::take(&mut self.locals);
        let value = self.run(expression);
        self.locals = locals;
        self.computed.insert(name, value.clone());
        value
    }

    fn list(&mut self, list: &'a ListExpr) -> Evaluated {
        let mut items = Vec::new();
        for (index, element) in list.elements.iter().enumerate() {
            items.extend(present(self.element(element)?, list.optional_indices.contains(&index))?);
        }
        Ok(Val::list(items))
    }

    fn map(&mut self, map: &'a MapExpr) -> Evaluated {
        let mut entries = BTreeMap::new();
        for entry in &map.entries {
            let EntryExpr::MapEntry(entry) = &entry.expr else { continue };
            let key = self.eval(&entry.key)?.to_key().ok_or_else(|| Fault::Error("unsupported key type".to_owned()))?;
            entries.extend(present(self.element(&entry.value)?, entry.optional)?.map(|value| (key, value)));
        }
        Ok(Val::Map(Rc::new(entries)))
    }

    fn call(&mut self, call: &'a CallExpr) -> Evaluated {
        let name = call.func_name.as_str();
        match (name, call.target.as_deref(), call.args.as_slice()) {
            (operators::LOGICAL_AND | operators::LOGICAL_OR, None, operands) => {
                decide(name == operators::LOGICAL_OR, operands.iter().map(|operand| self.test(operand))).map(Val::Bool)
            }
            (operators::LOGICAL_NOT, None, [operand]) => Ok(Val::Bool(!self.test(operand)?)),
            (operators::CONDITIONAL, None, [condition, then, otherwise]) => {
                let branch = if self.test(condition)? { then } else { otherwise };
                self.eval(branch)
            }
            (operators::INDEX, None, [of, key]) => member(&self.eval(of)?, &self.element(key)?),
            (operators::OPT_SELECT, None, [of, IdedExpr { expr: Expr::Literal(LiteralValue::String(name)), .. }])
                if self.is_global(of, "variables") =>
            {
                Ok(Val::optional(Some(self.variable(name.inner())?)))
            }
            (operators::OPT_INDEX | operators::OPT_SELECT, None, [of, key]) => {
                lookup(&self.eval(of)?, &self.element(key)?).map(Val::optional)
            }
            (operators::HAS, None, [IdedExpr { expr: Expr::Select(select), .. }]) => {
                if self.is_global(&select.operand, "variables") {
                    return self.variable(&select.field).map(|_| Val::Bool(true));
                }
                Ok(Val::Bool(lookup(&self.eval(&select.operand)?, &Val::text(&select.field))?.is_some()))
            }
            ("or" | "orValue", Some(optional), [fallback]) => match self.eval(optional)? {
                Val::Optional(None) => self.eval(fallback),
                Val::Optional(Some(value)) if name == "orValue" => Ok(Val::clone(&value)),
                value => Ok(value),
            },
            (_, Some(target), arguments) => {
                if let Some(library) = self.library(target) {
                    return self.function(&format!("{library}.{name}"), None, arguments);
                }
                let result = self.comprehension(name, target, arguments);
                result.unwrap_or_else(|| self.function(name, Some(target), arguments))
            }
            (_, None, arguments) => self.function(name, None, arguments),
        }
    }

    fn function(&mut self, name: &str, target: Option<&'a IdedExpr>, arguments: &'a [IdedExpr]) -> Evaluated {
        let values = target.into_iter().chain(arguments).map(|node| self.eval(node));
        let values = values.collect::<Evaluated<Vec<Val>>>()?;
        self.apply(name, target.is_some(), &values)
    }

    /// Calls a function. Each library gives `None` for a function, or for types, that it does not know.
    pub fn apply(&mut self, name: &str, is_method: bool, values: &[Val]) -> Evaluated {
        if let Some(result) = standard::glance(name, values) {
            return result;
        }
        let weight = values.iter().map(|value| self.meter.weigh(value)).sum::<Evaluated<usize>>()?;
        let result = standard::compare(name, values)
            .or_else(|| lists::call(name, values, weight, &mut self.meter))
            .or_else(|| patterns::call(name, values, &mut self.meter))
            .or_else(|| quantity::call(name, values))
            .or_else(|| network::call(name, values))
            .or_else(|| version::call(name, values))
            .or_else(|| formats::call(name, values))
            .or_else(|| authorizer::call(name, values, self.rbac, &mut self.meter));
        result.unwrap_or_else(|| standard::call(name, is_method, values, &mut self.meter))
    }
}

/// In CEL the objects are variables of their own, and not fields of the request.
fn request(review: &AdmissionRequest, has_free_name: bool) -> Val {
    let json =
        AdmissionRequest { object: Value::Null.into(), old_object: Value::Null.into(), ..review.clone() }.to_json();
    let fields = json.as_object().into_iter().flatten().map(|(name, field)| match (name.as_str(), &review.caller) {
        ("userInfo", None) => ("userInfo", Val::Hidden("it depends on who sends the request")),
        (name, _) => (name, field.into()),
    });
    Val::record(fields.chain(has_free_name.then_some(("name", FREE))))
}

/// What an element of a list or map stands for. One that is marked with `?` may stand for nothing.
fn present(value: Val, optional: bool) -> Evaluated<Option<Val>> {
    match value {
        Val::Optional(value) if optional => Ok(value.map(Rc::unwrap_or_clone)),
        _ if optional => Err(Fault::no_overload("?")),
        value => Ok(Some(value)),
    }
}

/// A field or an element, if it is there. Null and the scalars have none.
pub fn lookup(of: &Val, key: &Val) -> Evaluated<Option<Val>> {
    match (of.visible()?, key.to_key()) {
        (Val::Optional(Some(inner)), _) => lookup(inner, key),
        (Val::Map(entries), Some(key)) => Ok(entries.get(&key).cloned()),
        (Val::List(items), Some(Key::Int(index))) => {
            Ok(index.try_into().ok().and_then(|i: usize| items.get(i).cloned()))
        }
        (Val::List(_), _) => Err(Fault::Error(format!("unsupported index type '{}' in list", key.type_name()))),
        _ => Ok(None),
    }
}

/// After one `?` in a chain, the rest of it is optional too.
pub fn member(of: &Val, key: &Val) -> Evaluated {
    match (lookup(of, key)?, of, key) {
        (found, Val::Optional(_), _) => Ok(Val::optional(found)),
        (Some(found), _, _) => Ok(found),
        (None, Val::List(_), Val::Int(index)) => Err(Fault::Error(format!("index out of bounds: {index}"))),
        (None, _, Val::Text(key)) => Err(Fault::Error(format!("no such key: {key:.100}"))),
        (None, _, _) => Err(Fault::Error("no such key".to_owned())),
    }
}
