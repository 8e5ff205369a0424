//! One definition of a rule, whatever the form of its head.

use regorus::unstable::{Expr, ExprRef, Query, Rule, RuleHead};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RuleKind {
    /// A complete rule or a function.
    SingleValue,
    PartialSet,
    PartialObject,
}

pub struct Definition<'a> {
    pub kind: RuleKind,
    pub is_default: bool,
    pub parameters: &'a [ExprRef],
    pub key: Option<&'a Expr>,
    /// The first, and then one for each `else`.
    pub clauses: Vec<Clause<'a>>,
}

pub struct Clause<'a> {
    pub body: Option<&'a Query>,
    /// Without one the value is `true`.
    pub value: Option<&'a Expr>,
}

impl<'a> Definition<'a> {
    /// Absent for a head with a longer reference, such as `a.b[c]`.
    pub fn new(rule: &'a Rule) -> Option<Self> {
        let single =
            Self { kind: RuleKind::SingleValue, is_default: false, parameters: &[], key: None, clauses: Vec::new() };
        let (head, bodies) = match rule {
            Rule::Spec { head, bodies, .. } => (head, bodies),
            Rule::Default { refr, value, .. } => {
                let clauses = vec![Clause { body: None, value: Some(value) }];
                return matches!(**refr, Expr::Var { .. }).then_some(Self { is_default: true, clauses, ..single });
            }
        };
        let (name, assign, mut definition) = match head {
            RuleHead::Set { refr, key, .. } => {
                (refr, &None, Self { kind: RuleKind::PartialSet, key: Some(key.as_ref()?), ..single })
            }
            RuleHead::Compr { refr, assign, .. } => match &**refr {
                Expr::RefBrack { refr, index, .. } => {
                    (refr, assign, Self { kind: RuleKind::PartialObject, key: Some(index), ..single })
                }
                _ => (refr, assign, single),
            },
            RuleHead::Func { refr, args, assign, .. } => (refr, assign, Self { parameters: args, ..single }),
        };
        if !matches!(**name, Expr::Var { .. }) || bodies.iter().skip(1).any(|body| !body.is_else) {
            return None;
        }
        if bodies.first().is_none_or(|body| body.is_else) {
            definition.clauses.push(Clause { body: None, value: assign.as_ref().map(|assign| &*assign.value) });
        }
        for body in bodies {
            let assign = if body.is_else { &body.assign } else { assign };
            definition
                .clauses
                .push(Clause { body: Some(&body.query), value: assign.as_ref().map(|assign| &*assign.value) });
        }
        Some(definition)
    }
}
