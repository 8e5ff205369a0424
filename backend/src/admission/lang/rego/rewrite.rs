//! Writes a module out again, as regorus must have it to agree with OPA and to stay within bounds.

use std::collections::BTreeSet;

use regorus::unstable::{AssignOp, BoolOp, Expr, Literal, LiteralStmt, Module, Query, Rule, RuleHead};

use super::terms::{elements, is_constant, leaves};

/// Starts the names that are added, so no module may have it.
pub const PREFIX: &str = "kubereach__";
/// regorus orders a body's statements in quadratic time, which no meter sees. This bounds the sum of those squares.
const ORDERING: usize = 4_000_000;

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
    if writer.reserved || module.package.span.source.contents().contains(PREFIX) {
        return Err(format!("names with `{PREFIX}` are reserved"));
    }
    if writer.ordering > ORDERING {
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
pub struct Writer {
    pub calls: BTreeSet<String>,
    /// Whether a string has the prefix in it, which could name a function.
    pub reserved: bool,
    /// How often a variable has been written.
    pub mentions: usize,
    ordering: usize,
    temporaries: usize,
    /// While a negation is written: the assignments that must come before it.
    lifted: Vec<String>,
}

/// Writes one part of an expression.
pub type Part = fn(&mut Writer, &Expr) -> String;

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
            RuleHead::Set { refr, key: Some(key), .. } => format!("{} contains {} if", self.path(refr), self.made(key)),
            RuleHead::Set { refr, key: None, .. } => self.path(refr),
            RuleHead::Compr { refr, assign, .. } => {
                let write: Part = if let Expr::Var { .. } = **refr { Self::term } else { Self::made };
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

    pub fn query(&mut self, query: &Query) -> String {
        let (outer, mentions) = (std::mem::take(&mut self.lifted), self.mentions);
        let mut statements = vec![format!("{PREFIX}step(true)")];
        statements.extend(query.stmts.iter().map(|statement| self.statement(statement)));
        self.lifted = outer;
        self.ordering += (self.mentions - mentions + statements.len()).pow(2);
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
                        let bound = [lhs, rhs].into_iter().flat_map(|side| leaves(side)).filter(|name| *name != "_");
                        checks.extend(bound.map(|name| format!("{PREFIX}step({PREFIX}made({name}))")));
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
        let statements = std::mem::take(&mut self.lifted).into_iter().chain([text]).chain(checks);
        statements.map(|statement| statement + &modifiers).collect::<Vec<_>>().join("; ")
    }

    fn domain(&mut self, collection: &Expr, variable: &str) -> String {
        format!("{PREFIX}{}({})", if variable == "_" { "keys" } else { "each" }, self.term(collection))
    }

    /// OPA evaluates the operands of a negated expression before the `not`, so an undefined one fails the body. In
    /// regorus it would make the negation true. Only the references that stand directly beside `==` or `=` stay inside.
    fn negated(&mut self, expr: &Expr) -> String {
        let side: Part = |writer, side| match side {
            Expr::Var { .. } => writer.term(side),
            Expr::RefDot { .. } | Expr::RefBrack { .. } => {
                format!("{PREFIX}read({})", writer.reference(side, Self::lift))
            }
            _ => writer.lift(side),
        };
        match expr {
            Expr::BoolExpr { op: BoolOp::Eq, lhs, rhs, .. } => format!("{} == {}", side(self, lhs), side(self, rhs)),
            Expr::AssignExpr { lhs, rhs, .. } => format!("{} = {}", side(self, lhs), side(self, rhs)),
            Expr::RefDot { .. } | Expr::RefBrack { .. } => self.reference(expr, Self::lift),
            _ => self.operation(expr, Self::lift),
        }
    }

    fn lift(&mut self, operand: &Expr) -> String {
        if is_constant(operand) || leaves(operand).contains(&"_") {
            return self.pattern(operand);
        }
        let value = self.term(operand);
        self.temporaries += 1;
        let name = format!("{PREFIX}{}", self.temporaries);
        self.lifted.push(format!("{name} := {value}"));
        name
    }
}
