//! Writes out a module's expressions. Reads, new values, operators and `in` become calls of the functions in `builtins`.

use regorus::unstable::{ArithOp, BUILTINS, BinOp, BoolOp, Expr, ExprRef};

use super::rewrite::{PREFIX, Part, Writer};

impl Writer {
    /// An expression whose value is used.
    pub fn term(&mut self, expr: &Expr) -> String {
        match expr {
            Expr::RefDot { .. } | Expr::RefBrack { .. } => format!("{PREFIX}read({})", self.path(expr)),
            Expr::Array { .. } | Expr::Set { .. } | Expr::Object { .. } if !is_constant(expr) => self.made(expr),
            Expr::BoolExpr { .. } => format!("({})", self.operation(expr, Self::term)),
            _ => self.operation(expr, Self::term),
        }
    }

    /// An expression whose value becomes part of a new one.
    pub fn made(&mut self, expr: &Expr) -> String {
        format!("{PREFIX}made({})", self.within_made(expr))
    }

    /// The outermost literal is weighed with all that is in it, and each further call would use up nesting.
    fn within_made(&mut self, expr: &Expr) -> String {
        if elements(expr).is_empty() { self.term(expr) } else { self.operation(expr, Self::within_made) }
    }

    /// An expression whose variables may be bound by matching it.
    pub fn pattern(&mut self, expr: &Expr) -> String {
        match expr {
            Expr::Array { .. } | Expr::Object { .. } => self.operation(expr, Self::pattern),
            _ => self.term(expr),
        }
    }

    /// A reference that must stay one, such as a rule's name.
    pub fn path(&mut self, expr: &Expr) -> String {
        self.reference(expr, Self::pattern)
    }

    pub fn reference(&mut self, expr: &Expr, part: Part) -> String {
        let root = |writer: &mut Self, root: &Expr| match root {
            Expr::Var { .. } | Expr::RefDot { .. } | Expr::RefBrack { .. } => writer.reference(root, part),
            _ => part(writer, root),
        };
        match expr {
            Expr::RefDot { refr, field, .. } => format!("{}.{}", root(self, refr), field.0.text()),
            Expr::RefBrack { refr, index, .. } => format!("{}[{}]", root(self, refr), part(self, index)),
            _ => self.term(expr),
        }
    }

    pub fn all(&mut self, items: &[ExprRef], part: Part) -> String {
        items.iter().map(|item| part(self, item)).collect::<Vec<_>>().join(", ")
    }

    pub fn operation(&mut self, expr: &Expr, part: Part) -> String {
        let operator = |writer: &mut Self, symbol: &str, lhs: &Expr, rhs: &Expr| {
            format!("{PREFIX}operate(\"{symbol}\", {}, {})", part(writer, lhs), part(writer, rhs))
        };
        match expr {
            Expr::String { value, .. } | Expr::RawString { value, .. } => {
                let text = value.to_string();
                self.reserved |= text.contains(PREFIX);
                text
            }
            Expr::Number { span, .. } | Expr::Bool { span, .. } | Expr::Null { span, .. } => span.text().to_owned(),
            Expr::Var { span, .. } => {
                self.mentions += 1;
                span.text().to_owned()
            }
            Expr::Array { items, .. } => format!("[{}]", self.all(items, part)),
            Expr::Set { items, .. } if items.is_empty() => "set()".to_owned(),
            Expr::Set { items, .. } => format!("{{{}}}", self.all(items, part)),
            Expr::Object { fields, .. } => {
                let fields = fields.iter().map(|(_, key, value)| format!("{}: {}", self.term(key), part(self, value)));
                format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
            }
            Expr::ArrayCompr { term, query, .. } => format!("[{} | {}]", self.made(term), self.query(query)),
            Expr::SetCompr { term, query, .. } => format!("{{{} | {}}}", self.made(term), self.query(query)),
            Expr::ObjectCompr { key, value, query, .. } => {
                format!("{{{}: {} | {}}}", self.made(key), self.made(value), self.query(query))
            }
            Expr::Call { fcn, params, .. } => self.call(fcn, params, part),
            Expr::RefDot { .. } | Expr::RefBrack { .. } => self.term(expr),
            Expr::UnaryExpr { expr, .. } => format!("(-{})", self.term(expr)),
            Expr::BinExpr { op, lhs, rhs, .. } => operator(self, if *op == BinOp::Union { "|" } else { "&" }, lhs, rhs),
            Expr::ArithExpr { op, lhs, rhs, .. } => operator(self, arithmetic(op), lhs, rhs),
            Expr::BoolExpr { op, lhs, rhs, .. } => {
                format!("{} {} {}", part(self, lhs), comparison(op), part(self, rhs))
            }
            Expr::AssignExpr { lhs, rhs, .. } => format!("{} := {}", self.pattern(lhs), self.term(rhs)),
            Expr::Membership { key: None, value, collection, .. } => {
                format!("{PREFIX}member({}, {})", part(self, value), part(self, collection))
            }
            Expr::Membership { key: Some(key), value, collection, .. } => {
                format!("{PREFIX}entry({}, {}, {})", part(self, key), part(self, value), part(self, collection))
            }
        }
    }

    fn call(&mut self, function: &Expr, arguments: &[ExprRef], part: Part) -> String {
        let name = self.path(function);
        if name == "print" {
            return "true".to_owned();
        }
        // A built-in function may be given a pattern for its result, after its own arguments.
        let arity = BUILTINS.get(name.as_str()).map_or(usize::MAX, |(_, arity)| (*arity).into());
        let written = arguments.iter().enumerate().map(|(index, argument)| match index {
            _ if index >= arity => self.pattern(argument),
            _ if name == "walk" => self.made(argument),
            _ => part(self, argument),
        });
        let text = format!("{name}({})", written.collect::<Vec<_>>().join(", "));
        self.calls.insert(name);
        text
    }
}

pub fn arithmetic(operator: &ArithOp) -> &'static str {
    match operator {
        ArithOp::Add => "+",
        ArithOp::Sub => "-",
        ArithOp::Mul => "*",
        ArithOp::Div => "/",
        ArithOp::Mod => "%",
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
pub fn leaves(expr: &Expr) -> Vec<&str> {
    match expr {
        Expr::Var { span, .. } => vec![span.text()],
        _ => elements(expr).into_iter().flat_map(leaves).collect(),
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
