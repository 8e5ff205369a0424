//! Which variables a body declares, uses itself, and shares with its closures: comprehensions and `every`.

use std::collections::BTreeSet;

use regorus::unstable::{BoolOp, Expr, Literal, LiteralStmt, Query};

use crate::admission::lang::rego::meter;
use crate::admission::lang::rego::syntax::{declared_variables, elements};

/// The names in some Rego. Those of rules and imports are among them.
#[derive(Default)]
pub struct Variables<'a> {
    /// By `:=` or `some`.
    pub declared: BTreeSet<&'a str>,
    /// Outside any closure.
    pub used: BTreeSet<&'a str>,
    /// In a closure that does not declare them.
    pub captured: BTreeSet<&'a str>,
    /// A name is declared after a closure has used it, so the two may be different variables.
    pub is_ambiguous: bool,
}

impl<'a> Variables<'a> {
    pub fn of_query(query: &'a Query) -> Self {
        let mut variables = Self::default();
        for statement in &query.stmts {
            variables.add_statement(statement);
        }
        variables
    }

    pub fn of_statement(statement: &'a LiteralStmt) -> Self {
        let mut variables = Self::default();
        variables.add_statement(statement);
        variables
    }

    fn add_statement(&mut self, statement: &'a LiteralStmt) {
        for modifier in &statement.with_mods {
            self.add(&modifier.r#as);
        }
        match &statement.literal {
            Literal::SomeVars { .. } => {}
            Literal::SomeIn { collection, .. } => self.add(collection),
            Literal::Every { key, value, domain, query, .. } => {
                self.add(domain);
                let mut inner = Self::of_query(query);
                inner.declared.extend(key.iter().chain([value]).map(|name| name.text()));
                self.capture(inner);
            }
            Literal::Expr { expr, .. } | Literal::NotExpr { expr, .. } => self.add(expr),
        }
        let declared = declared_variables(statement);
        self.is_ambiguous |= declared.iter().any(|name| self.captured.contains(name));
        self.declared.extend(declared);
    }

    pub fn add(&mut self, expr: &'a Expr) {
        if meter::charge(1).is_err() {
            return;
        }
        if let Expr::Var { span, .. } = expr {
            self.used.insert(span.text());
        }
        if let Some((query, heads)) = comprehension(expr) {
            let mut inner = Self::of_query(query);
            for head in heads {
                inner.add(head);
            }
            self.capture(inner);
        }
        for operand in operands(expr) {
            self.add(operand);
        }
    }

    fn capture(&mut self, closure: Self) {
        let names = closure.used.union(&closure.captured);
        self.captured.extend(names.filter(|name| **name != "_" && !closure.declared.contains(*name)));
    }
}

/// A comprehension's body, and the expressions before it.
pub fn comprehension(expr: &Expr) -> Option<(&Query, Vec<&Expr>)> {
    match expr {
        Expr::ArrayCompr { term, query, .. } | Expr::SetCompr { term, query, .. } => Some((query, vec![term])),
        Expr::ObjectCompr { key, value, query, .. } => Some((query, vec![key, value])),
        _ => None,
    }
}

/// The expressions directly inside one, but for a function's name and the parts of a comprehension.
pub fn operands(expr: &Expr) -> Vec<&Expr> {
    match expr {
        Expr::Call { params, .. } => params.iter().map(|param| &**param).collect(),
        Expr::UnaryExpr { expr: operand, .. } | Expr::RefDot { refr: operand, .. } => vec![operand],
        Expr::RefBrack { refr, index, .. } => vec![refr, index],
        Expr::BinExpr { lhs, rhs, .. }
        | Expr::BoolExpr { lhs, rhs, .. }
        | Expr::ArithExpr { lhs, rhs, .. }
        | Expr::AssignExpr { lhs, rhs, .. } => vec![lhs, rhs],
        Expr::Membership { key, value, collection, .. } => {
            key.iter().chain([value, collection]).map(|part| &**part).collect()
        }
        _ => elements(expr),
    }
}

/// The parts of a negated expression that OPA evaluates before the `not`, so that an undefined one fails the body.
pub fn evaluated_before_negation(expr: &Expr) -> Vec<&Expr> {
    match expr {
        Expr::BoolExpr { op: BoolOp::Eq, lhs, rhs, .. } | Expr::AssignExpr { lhs, rhs, .. } => {
            [computed_parts(lhs), computed_parts(rhs)].concat()
        }
        Expr::RefDot { .. } | Expr::RefBrack { .. } => computed_parts(expr),
        _ => operands(expr),
    }
}

/// A reference's indexes, or else the whole expression.
fn computed_parts(expr: &Expr) -> Vec<&Expr> {
    match expr {
        Expr::Var { .. } => Vec::new(),
        Expr::RefDot { refr, .. } => computed_parts(refr),
        Expr::RefBrack { refr, index, .. } => [computed_parts(refr), vec![index]].concat(),
        _ => vec![expr],
    }
}
