//! What an expression reads of a request.

use jmespath::ast::{Ast, Comparator};

use super::interpreter::MAX_EXPRESSION_BYTES;
use super::partial::search::PLACEHOLDER;
use crate::admission::cache::reads::{Flow, Reads, Wrap};

/// Gives the value of a name that an expression may start with.
pub type Names<'a> = &'a dyn Fn(&mut Reads, &str) -> Flow;

/// Follows the expression on the data, or else on the variables. A [`PLACEHOLDER`] in it stands for text that has been
/// noted as read, and that has no quote or backslash.
pub fn follow(reads: &mut Reads, expression: &str, data: Option<&Flow>, names: Names<'_>) -> Flow {
    let tree = Some(expression).filter(|expression| expression.len() <= MAX_EXPRESSION_BYTES).map(jmespath::parse);
    match tree {
        Some(Ok(tree)) => visit(reads, &tree, data, names),
        _ if expression.contains(PLACEHOLDER) => reads.whole(&Flow::request()),
        _ => Flow::default(),
    }
}

fn visit(reads: &mut Reads, tree: &Ast, current: Option<&Flow>, names: Names<'_>) -> Flow {
    if reads.spend(1).is_none() {
        return Flow::computed();
    }
    let here = current.cloned().unwrap_or_default();
    let all = |reads: &mut Reads, trees: &[&Ast]| -> Flow {
        trees.iter().map(|tree| visit(reads, tree, current, names)).collect()
    };
    match tree {
        Ast::Identity { .. } => here,
        Ast::Field { name, .. } if name.contains(PLACEHOLDER) => match current {
            Some(map) => reads.each(map),
            None => reads.whole(&Flow::request()),
        },
        Ast::MultiHash { elements, .. } if elements.iter().any(|pair| pair.key.contains(PLACEHOLDER)) => {
            reads.whole(&Flow::request())
        }
        Ast::Literal { value, .. } if value.to_string().contains(PLACEHOLDER) => Flow::computed(),
        Ast::Field { name, .. } if current.is_none() => names(reads, name),
        Ast::Field { name, .. } => reads.field(&here, name),
        Ast::Index { .. } => reads.items(&here),
        Ast::Slice { .. } => reads.items(&here).wrapped(Wrap::List),
        Ast::Literal { value, .. } => Flow::constant(serde_json::to_value(value).unwrap_or_default()),
        Ast::Subexpr { lhs, rhs, .. } => {
            let left = all(reads, &[lhs]);
            visit(reads, rhs, Some(&left), names)
        }
        Ast::Or { lhs, rhs, .. } | Ast::And { lhs, rhs, .. } => all(reads, &[lhs, rhs]),
        Ast::Condition { predicate, then, .. } => {
            all(reads, &[predicate]);
            all(reads, &[then])
        }
        Ast::Not { node, .. } => {
            all(reads, &[node]);
            Flow::computed()
        }
        Ast::Comparison { comparator: Comparator::Equal | Comparator::NotEqual, lhs, rhs, .. } => {
            let left = all(reads, &[lhs]);
            let right = all(reads, &[rhs]);
            reads.equal(&left, &right)
        }
        Ast::Comparison { lhs, rhs, .. } => {
            let both = all(reads, &[lhs, rhs]);
            reads.whole(&both)
        }
        Ast::MultiList { elements, .. } => all(reads, &Vec::from_iter(elements)).wrapped(Wrap::List),
        Ast::MultiHash { elements, .. } => {
            let values = all(reads, &Vec::from_iter(elements.iter().map(|pair| &pair.value)));
            values.or(Flow::constants(elements.iter().map(|pair| pair.key.as_str().into()))).wrapped(Wrap::Map)
        }
        Ast::Projection { lhs, rhs, .. } => {
            let list = all(reads, &[lhs]);
            let items = reads.items(&list);
            visit(reads, rhs, Some(&items), names).wrapped(Wrap::List)
        }
        Ast::Flatten { node, .. } => {
            let list = all(reads, &[node]);
            let items = reads.items(&list);
            reads.spread(&items).wrapped(Wrap::List)
        }
        Ast::ObjectValues { node, .. } => {
            let map = all(reads, &[node]);
            reads.each(&map).wrapped(Wrap::List)
        }
        Ast::Function { name, args, .. } => {
            let arguments: Vec<Flow> = args.iter().map(|argument| all(reads, &[argument])).collect();
            match (name.as_str(), arguments.as_slice()) {
                ("keys" | "length", [of]) => reads.size(of),
                ("starts_with", [text, part]) => reads.relate(text, part, |text, part| text.starts_with(part)),
                ("ends_with", [text, part]) => reads.relate(text, part, |text, part| text.ends_with(part)),
                _ => reads.whole(&arguments.into_iter().collect()),
            }
        }
        // It is applied to another argument, which is read whole.
        Ast::Expref { .. } => Flow::computed(),
    }
}
