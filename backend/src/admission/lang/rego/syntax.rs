//! Questions about a parsed expression, which the rewriting and both analyses ask.

use regorus::unstable::{ArithOp, Expr};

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

/// The name of a function, such as `regex.match`.
pub fn dotted_name(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Var { span, .. } => Some(span.text().to_owned()),
        Expr::RefDot { refr, field, .. } => Some(format!("{}.{}", dotted_name(refr)?, field.0.text())),
        Expr::RefBrack { refr, index, .. } => Some(format!("{}.{}", dotted_name(refr)?, string_literal(index)?)),
        _ => None,
    }
}
