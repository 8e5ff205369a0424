//! Writes a module out again, as regorus must have it to agree with OPA and to stay within bounds.
//!
//! References, new values, operators and `in` become calls of the functions in `builtins`, which charge the meter.

use std::collections::BTreeSet;

use regorus::unstable::{
    AssignOp, BUILTINS, BinOp, BoolOp, Expr, ExprRef, Literal, LiteralStmt, Module, Query, Rule, RuleHead,
};

use super::syntax::{arithmetic_symbol, elements, is_constant, pattern_variables};

/// The prefix of the names that the rewriting adds. No module may use it.
pub const PREFIX: &str = "kubereach__";
/// regorus orders a body's statements in quadratic time, which no meter sees. This bounds the sum of those squares.
const MAX_ORDERING_COST: usize = 4_000_000;

/// The text, and the names of the functions that it calls.
pub fn module(module: &Module) -> Result<(String, BTreeSet<String>), String> {
    let mut writer = Writer::default();
    let mut lines = vec![format!("package {}", writer.path(&module.package.refr)), "import future.keywords".to_owned()];
    for import in &module.imports {
        let path = writer.path(&import.refr);
        if path.starts_with("data") || path.starts_with("input") {
            let alias = import.r#as.as_ref().map(|alias| format!(" as {}", alias.text()));
            lines.push(format!("import {path}{}", alias.unwrap_or_default()));
        }
    }
    lines.extend(module.policy.iter().map(|rule| writer.rule(rule)));
    if writer.uses_prefix || module.package.span.source.contents().contains(PREFIX) {
        return Err(format!("names with `{PREFIX}` are reserved"));
    }
    if writer.ordering_cost > MAX_ORDERING_COST {
        return Err("its bodies have too many variables".to_owned());
    }
    Ok((lines.join("\n"), writer.calls))
}

/// Rewritten text without the added names, which would pass for the names of fields.
pub fn without_meters(rewritten: &str) -> String {
    let mut pieces = rewritten.split(PREFIX);
    let first = pieces.next();
    first.into_iter().chain(pieces.map(|piece| piece.trim_start_matches(char::is_alphanumeric))).collect()
}

#[derive(Default)]
struct Writer {
    calls: BTreeSet<String>,
    /// Whether a string has the prefix in it, which could name a function.
    uses_prefix: bool,
    /// How often a variable has been written.
    variable_uses: usize,
    ordering_cost: usize,
    temporaries: usize,
    /// While a negation is written: the assignments that must come before it.
    hoisted: Vec<String>,
}

/// Writes one operand of an expression.
type WriteOperand = fn(&mut Writer, &Expr) -> String;

impl Writer {
    fn rule(&mut self, rule: &Rule) -> String {
        let (head, bodies) = match rule {
            Rule::Spec { head, bodies, .. } => (head, bodies),
            Rule::Default { refr, args, value, .. } => {
                let parameters =
                    if args.is_empty() { String::new() } else { format!("({})", self.all(args, Self::pattern)) };
                return format!("default {}{parameters} = {}", self.path(refr), self.pattern(value));
            }
        };
        let mut text = match head {
            RuleHead::Set { refr, key: Some(key), .. } => {
                format!("{} contains {} if", self.path(refr), self.weighed(key))
            }
            RuleHead::Set { refr, key: None, .. } => self.path(refr),
            RuleHead::Compr { refr, assign, .. } => {
                let write: WriteOperand = if let Expr::Var { .. } = **refr { Self::term } else { Self::weighed };
                let value = assign.as_ref().map_or_else(|| "true".to_owned(), |assign| write(self, &assign.value));
                format!("{} = {value} if", self.path(refr))
            }
            RuleHead::Func { refr, args, assign, .. } => {
                let value = assign.as_ref().map_or_else(|| "true".to_owned(), |assign| self.term(&assign.value));
                format!("{}({}) = {value} if", self.path(refr), self.all(args, Self::pattern))
            }
        };
        if bodies.is_empty() {
            text += &format!(" {{ {PREFIX}step(true) }}");
        }
        for body in bodies {
            if body.is_else {
                let value = body.assign.as_ref().map_or_else(|| "true".to_owned(), |assign| self.term(&assign.value));
                text += &format!(" else = {value} if");
            }
            text += &format!(" {{ {} }}", self.query(&body.query));
        }
        text
    }

    fn query(&mut self, query: &Query) -> String {
        let outer = std::mem::take(&mut self.hoisted);
        let variable_uses = self.variable_uses;
        let mut statements = vec![format!("{PREFIX}step(true)")];
        statements.extend(query.stmts.iter().map(|statement| self.statement(statement)));
        self.hoisted = outer;
        self.ordering_cost += (self.variable_uses - variable_uses + statements.len()).pow(2);
        statements.join("; ")
    }

    fn statement(&mut self, statement: &LiteralStmt) -> String {
        let mut checks = Vec::new();
        let text = match &statement.literal {
            Literal::SomeVars { span, .. } => span.text().to_owned(),
            Literal::SomeIn { key, value, collection, .. } => {
                let key = key.as_ref().map(|key| format!("{}, ", self.pattern(key))).unwrap_or_default();
                let value = self.pattern(value);
                format!("some {key}{value} in {}", self.domain(collection, &value))
            }
            Literal::Every { key, value, domain, query, .. } => {
                let key = key.as_ref().map(|key| format!("{}, ", key.text())).unwrap_or_default();
                format!(
                    "every {key}{} in {} {{ {} }}",
                    value.text(),
                    self.domain(domain, value.text()),
                    self.query(query)
                )
            }
            Literal::NotExpr { expr, .. } => format!("not {}", self.negated(expr)),
            Literal::Expr { expr, .. } => match &**expr {
                // Either side may be a pattern, which cannot be wrapped in a call. So what it binds is weighed afterwards.
                Expr::AssignExpr { op: AssignOp::Eq, lhs, rhs, .. } => {
                    if [lhs, rhs].iter().any(|side| !elements(side).is_empty() && !is_constant(side)) {
                        let bound =
                            [lhs, rhs].into_iter().flat_map(|side| pattern_variables(side)).filter(|name| *name != "_");
                        checks.extend(bound.map(|name| format!("{PREFIX}step({PREFIX}weigh({name}))")));
                    }
                    format!("{} = {}", self.pattern(lhs), self.pattern(rhs))
                }
                // It only asks whether there is such a value, which a redacted one answers too.
                Expr::RefDot { .. } | Expr::RefBrack { .. } => format!("{PREFIX}pass({})", self.path(expr)),
                _ => self.operation(expr, Self::term),
            },
        };
        let modifiers: String = (statement.with_mods.iter())
            .map(|with| format!(" with {} as {}", self.path(&with.refr), self.path(&with.r#as)))
            .collect();
        let statements = std::mem::take(&mut self.hoisted).into_iter().chain([text]).chain(checks);
        statements.map(|statement| statement + &modifiers).collect::<Vec<_>>().join("; ")
    }

    fn domain(&mut self, collection: &Expr, variable: &str) -> String {
        format!("{PREFIX}{}({})", if variable == "_" { "keys" } else { "each" }, self.term(collection))
    }

    /// OPA evaluates the operands of a negated expression before the `not`, so an undefined one fails the body. In
    /// regorus it would make the negation true. Only the references that stand directly beside `==` or `=` stay inside.
    fn negated(&mut self, expr: &Expr) -> String {
        let side: WriteOperand = |writer, side| match side {
            Expr::Var { .. } => writer.term(side),
            Expr::RefDot { .. } | Expr::RefBrack { .. } => {
                format!("{PREFIX}read({})", writer.reference(side, Self::hoist))
            }
            _ => writer.hoist(side),
        };
        match expr {
            Expr::BoolExpr { op: BoolOp::Eq, lhs, rhs, .. } => format!("{} == {}", side(self, lhs), side(self, rhs)),
            Expr::AssignExpr { lhs, rhs, .. } => format!("{} = {}", side(self, lhs), side(self, rhs)),
            Expr::RefDot { .. } | Expr::RefBrack { .. } => self.reference(expr, Self::hoist),
            _ => self.operation(expr, Self::hoist),
        }
    }

    fn hoist(&mut self, operand: &Expr) -> String {
        if is_constant(operand) || pattern_variables(operand).contains(&"_") {
            return self.pattern(operand);
        }
        let value = self.term(operand);
        self.temporaries += 1;
        let name = format!("{PREFIX}{}", self.temporaries);
        self.hoisted.push(format!("{name} := {value}"));
        name
    }

    /// An expression whose value is used.
    fn term(&mut self, expr: &Expr) -> String {
        match expr {
            Expr::RefDot { .. } | Expr::RefBrack { .. } => format!("{PREFIX}read({})", self.path(expr)),
            Expr::Array { .. } | Expr::Set { .. } | Expr::Object { .. } if !is_constant(expr) => self.weighed(expr),
            Expr::BoolExpr { .. } => format!("({})", self.operation(expr, Self::term)),
            _ => self.operation(expr, Self::term),
        }
    }

    /// An expression whose value becomes part of a new one, and so is charged for by its size.
    fn weighed(&mut self, expr: &Expr) -> String {
        format!("{PREFIX}weigh({})", self.inside_weighed(expr))
    }

    /// The outermost literal is weighed with all that is in it, and each further call would use up nesting.
    fn inside_weighed(&mut self, expr: &Expr) -> String {
        if elements(expr).is_empty() { self.term(expr) } else { self.operation(expr, Self::inside_weighed) }
    }

    /// An expression whose variables may be bound by matching it.
    fn pattern(&mut self, expr: &Expr) -> String {
        match expr {
            Expr::Array { .. } | Expr::Object { .. } => self.operation(expr, Self::pattern),
            _ => self.term(expr),
        }
    }

    /// A reference that must stay one, such as a rule's name.
    fn path(&mut self, expr: &Expr) -> String {
        self.reference(expr, Self::pattern)
    }

    fn reference(&mut self, expr: &Expr, write_operand: WriteOperand) -> String {
        let root = |writer: &mut Self, root: &Expr| match root {
            Expr::Var { .. } | Expr::RefDot { .. } | Expr::RefBrack { .. } => writer.reference(root, write_operand),
            _ => write_operand(writer, root),
        };
        match expr {
            Expr::RefDot { refr, field, .. } => format!("{}.{}", root(self, refr), field.0.text()),
            Expr::RefBrack { refr, index, .. } => format!("{}[{}]", root(self, refr), write_operand(self, index)),
            _ => self.term(expr),
        }
    }

    fn all(&mut self, items: &[ExprRef], write_operand: WriteOperand) -> String {
        items.iter().map(|item| write_operand(self, item)).collect::<Vec<_>>().join(", ")
    }

    fn operation(&mut self, expr: &Expr, write_operand: WriteOperand) -> String {
        let operator = |writer: &mut Self, symbol: &str, lhs: &Expr, rhs: &Expr| {
            format!("{PREFIX}operate(\"{symbol}\", {}, {})", write_operand(writer, lhs), write_operand(writer, rhs))
        };
        match expr {
            Expr::String { value, .. } | Expr::RawString { value, .. } => {
                let text = value.to_string();
                self.uses_prefix |= text.contains(PREFIX);
                text
            }
            Expr::Number { span, .. } | Expr::Bool { span, .. } | Expr::Null { span, .. } => span.text().to_owned(),
            Expr::Var { span, .. } => {
                self.variable_uses += 1;
                span.text().to_owned()
            }
            Expr::Array { items, .. } => format!("[{}]", self.all(items, write_operand)),
            Expr::Set { items, .. } if items.is_empty() => "set()".to_owned(),
            Expr::Set { items, .. } => format!("{{{}}}", self.all(items, write_operand)),
            Expr::Object { fields, .. } => {
                let fields =
                    fields.iter().map(|(_, key, value)| format!("{}: {}", self.term(key), write_operand(self, value)));
                format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
            }
            Expr::ArrayCompr { term, query, .. } => format!("[{} | {}]", self.weighed(term), self.query(query)),
            Expr::SetCompr { term, query, .. } => format!("{{{} | {}}}", self.weighed(term), self.query(query)),
            Expr::ObjectCompr { key, value, query, .. } => {
                format!("{{{}: {} | {}}}", self.weighed(key), self.weighed(value), self.query(query))
            }
            Expr::Call { fcn, params, .. } => self.call(fcn, params, write_operand),
            Expr::RefDot { .. } | Expr::RefBrack { .. } => self.term(expr),
            Expr::UnaryExpr { expr, .. } => format!("(-{})", self.term(expr)),
            Expr::BinExpr { op, lhs, rhs, .. } => operator(self, if *op == BinOp::Union { "|" } else { "&" }, lhs, rhs),
            Expr::ArithExpr { op, lhs, rhs, .. } => operator(self, arithmetic_symbol(op), lhs, rhs),
            Expr::BoolExpr { op, lhs, rhs, .. } => {
                format!("{} {} {}", write_operand(self, lhs), comparison(op), write_operand(self, rhs))
            }
            Expr::AssignExpr { lhs, rhs, .. } => format!("{} := {}", self.pattern(lhs), self.term(rhs)),
            Expr::Membership { key: None, value, collection, .. } => {
                format!("{PREFIX}member({}, {})", write_operand(self, value), write_operand(self, collection))
            }
            Expr::Membership { key: Some(key), value, collection, .. } => {
                format!(
                    "{PREFIX}entry({}, {}, {})",
                    write_operand(self, key),
                    write_operand(self, value),
                    write_operand(self, collection)
                )
            }
        }
    }

    fn call(&mut self, function: &Expr, arguments: &[ExprRef], write_operand: WriteOperand) -> String {
        let name = self.path(function);
        if name == "print" {
            return "true".to_owned();
        }
        // A built-in function may be given a pattern for its result, after its own arguments.
        let arity = BUILTINS.get(name.as_str()).map_or(usize::MAX, |(_, arity)| (*arity).into());
        let written = arguments.iter().enumerate().map(|(index, argument)| match index {
            _ if index >= arity => self.pattern(argument),
            _ if name == "walk" => self.weighed(argument),
            _ => write_operand(self, argument),
        });
        let text = format!("{name}({})", written.collect::<Vec<_>>().join(", "));
        self.calls.insert(name);
        text
    }
}

fn comparison(operator: &BoolOp) -> &'static str {
    match operator {
        BoolOp::Lt => "<",
        BoolOp::Le => "<=",
        BoolOp::Eq => "==",
        BoolOp::Ge => ">=",
        BoolOp::Gt => ">",
        BoolOp::Ne => "!=",
    }
}
