//! What Rego's built-in functions and comparisons read of their operands.

use regorus::unstable::{BoolOp, Expr};

use crate::admission::cache::reads::{Flow, Reads, Wrap};
use crate::admission::lang::cel::is_match;
use crate::admission::lang::rego::syntax::{dotted_name, elements, string_literal};

/// `order` is what the order and length of the policy's own arrays may depend on, besides what is noted already.
pub fn call(reads: &mut Reads, name: &str, arguments: &[Flow], order: &Flow) -> Flow {
    let prefix: fn(&str, &str) -> bool = |text, part| text.starts_with(part);
    let suffix: fn(&str, &str) -> bool = |text, part| text.ends_with(part);
    match (name, arguments) {
        ("print" | "trace", _) | ("type_name", [_]) => Flow::computed(),
        _ if arguments.iter().any(Flow::is_empty) => Flow::default(),
        _ if name.starts_with("is_") => Flow::computed(),
        ("startswith", [text, part]) => reads.relate(text, part, prefix),
        ("endswith", [text, part]) => reads.relate(text, part, suffix),
        ("contains", [text, part]) => reads.relate(text, part, |text, part| text.contains(part)),
        ("regex.match" | "re_match", [pattern, text]) => reads.relate(text, pattern, is_match),
        ("strings.any_prefix_match" | "strings.any_suffix_match", [texts, parts]) => {
            let texts = reads.spread(texts);
            let parts = reads.spread(parts);
            reads.relate(&texts, &parts, if name.contains("prefix") { prefix } else { suffix })
        }
        // A list of keys is a path.
        ("object.get", [of, key, default]) if key.is_text() => reads.index(of, key).or(default.clone()),
        // A set that the policy has built counts equal members once.
        ("count" | "object.keys", [of]) if !of.is_made() => reads.size(of),
        ("array.concat", [first, second]) => reads.items(first).or(reads.items(second)).wrapped(Wrap::List),
        // What goes into a text is read only if the text is, which a message is not.
        ("sprintf", [format, values]) => {
            reads.whole(format);
            reads.items(values).or(order.clone()).wrapped(Wrap::Text)
        }
        ("concat", [separator, items]) if order.is_empty() => {
            reads.items(items).or(separator.clone()).wrapped(Wrap::Text)
        }
        _ => {
            let arguments: Flow = arguments.iter().cloned().collect();
            read_order(reads, &arguments, order);
            reads.whole(&arguments)
        }
    }
}

/// For a use of a value that depends on the order or the number of an array's items.
pub fn read_order(reads: &mut Reads, value: &Flow, order: &Flow) {
    if value.is_made() {
        reads.whole(order);
    }
}

/// The value of which a comparison asks only whether it is empty, as `count(x) > 0` and `x != ""` do.
pub fn tested_for_emptiness<'a>(
    operator: &BoolOp,
    left: &'a Expr,
    right: &'a Expr,
    is_builtin: impl Fn(&Expr) -> bool,
) -> Option<&'a Expr> {
    if matches!(operator, BoolOp::Eq | BoolOp::Ne) && is_empty_literal(right) {
        return Some(left);
    }
    let (Expr::Call { fcn, params, .. }, Expr::Number { span, .. }) = (left, right) else { return None };
    let [counted] = &params[..] else { return None };
    let asks_for_any = span.text() == "0" || (span.text() == "1" && matches!(operator, BoolOp::Ge | BoolOp::Lt));
    (asks_for_any && dotted_name(fcn)? == "count" && is_builtin(fcn)).then_some(counted)
}

fn is_empty_literal(expr: &Expr) -> bool {
    let is_collection = matches!(expr, Expr::Array { .. } | Expr::Set { .. } | Expr::Object { .. });
    string_literal(expr) == Some("") || (is_collection && elements(expr).is_empty())
}
