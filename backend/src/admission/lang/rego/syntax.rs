//! Questions about a parsed expression, which the rewriting and both analyses ask.

use regorus::unstable::{ArithOp, AssignOp, Expr, Literal, LiteralStmt};

pub fn arithmetic_symbol(operator: &ArithOp) -> &'static str {
    match operator {
        ArithOp::Add => "+",
        ArithOp::Sub => "-",
        ArithOp::Mul => "*",
        ArithOp::Div => "/",
        ArithOp::Mod => "%",
    }
}

/// What a literal array, set or object is written with.
pub fn elements(expr: &Expr) -> Vec<&Expr> {
    match expr {
        Expr::Array { items, .. } | Expr::Set { items, .. } => items.iter().map(|item| &**item).collect(),
        Expr::Object { fields, .. } => fields.iter().flat_map(|(_, key, value)| [&**key, &**value]).collect(),
        _ => Vec::new(),
    }
}

pub fn is_constant(expr: &Expr) -> bool {
    match expr {
        Expr::String { .. } | Expr::RawString { .. } | Expr::Number { .. } | Expr::Bool { .. } | Expr::Null { .. } => {
            true
        }
        Expr::Array { .. } | Expr::Set { .. } | Expr::Object { .. } => elements(expr).into_iter().all(is_constant),
        _ => false,
    }
}

/// The variables that it has as a pattern.
pub fn pattern_variables(expr: &Expr) -> Vec<&str> {
    match expr {
        Expr::Var { span, .. } => vec![span.text()],
        _ => elements(expr).into_iter().flat_map(pattern_variables).collect(),
    }
}

pub fn string_literal(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::String { value, .. } | Expr::RawString { value, .. } => value.as_string().ok().map(|text| &**text),
        _ => None,
    }
}

/// The variable and the keys of a reference that has only literal keys.
pub fn reference_path(expr: &Expr) -> Option<Vec<&str>> {
    let (outer, key) = match expr {
        Expr::Var { span, .. } => return Some(vec![span.text()]),
        Expr::RefDot { refr, field, .. } => (refr, field.0.text()),
        Expr::RefBrack { refr, index, .. } => (refr, string_literal(index)?),
        _ => return None,
    };
    let mut path = reference_path(outer)?;
    path.push(key);
    Some(path)
}

/// The name of a function, such as `regex.match`.
pub fn dotted_name(expr: &Expr) -> Option<String> {
    Some(reference_path(expr)?.join("."))
}

pub fn is_input(expr: &Expr) -> bool {
    matches!(expr, Expr::Var { span, .. } if span.text() == "input")
}

/// The variables that a statement declares with `some` or `:=`.
pub fn declared_variables(statement: &LiteralStmt) -> Vec<&str> {
    let mut names = match &statement.literal {
        Literal::SomeVars { vars, .. } => vars.iter().map(|name| name.text()).collect(),
        Literal::SomeIn { key, value, .. } => {
            key.iter().chain([value]).flat_map(|pattern| pattern_variables(pattern)).collect()
        }
        Literal::Expr { expr, .. } => match &**expr {
            Expr::AssignExpr { op: AssignOp::ColEq, lhs, .. } => pattern_variables(lhs),
            _ => Vec::new(),
        },
        Literal::NotExpr { .. } | Literal::Every { .. } => Vec::new(),
    };
    names.retain(|name| *name != "_");
    names
}
