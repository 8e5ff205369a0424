//! Match conditions, variables and validations, as a ValidatingAdmissionPolicy has them. Kyverno and Gatekeeper use
//! the same three.

use std::collections::BTreeMap;

use serde_json::Value;

use super::bounds::{Evaluated, Fault};
use super::evaluation::Evaluation;
use super::expression::Expression;
use super::partial::{PartialEvaluator, Truth};
use super::reads::Reader;
use super::value::{Val, decide};
use crate::admission::cache::reads::{Flow, Reads};
use crate::admission::partial::{Formula, PartialRequest};
use crate::admission::policy::RuleStatus;
use crate::admission::request::admission_request::AdmissionRequest;
use crate::authz::Rbac;

/// The API server drops a longer result of a `messageExpression`.
const MESSAGE_LENGTH: usize = 5 * 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Pass,
    /// A match condition is false, or there are no parameters.
    Skip(String),
    Fail(String),
    /// The real engine meets this error too, and its failure policy decides.
    Error(String),
    Unknown(String),
}

impl Outcome {
    pub fn ruling(self, fails_closed: bool) -> (RuleStatus, String) {
        match self {
            Self::Pass => (RuleStatus::Pass, String::new()),
            Self::Skip(message) => (RuleStatus::Skip, message),
            Self::Fail(message) => (RuleStatus::Fail, message),
            Self::Error(message) if fails_closed => (RuleStatus::Fail, message),
            Self::Error(message) => (RuleStatus::Skip, format!("its failure policy ignores this: {message}")),
            Self::Unknown(message) => (RuleStatus::Unknown, message),
        }
    }

    /// Of several that must all let a request through, the first of those that matter most.
    pub(super) fn gravest(outcomes: impl Iterator<Item = Self>) -> Option<Self> {
        outcomes.min_by_key(|outcome| match outcome {
            Self::Fail(_) => 0,
            Self::Unknown(_) => 1,
            Self::Error(_) => 2,
            Self::Pass => 3,
            Self::Skip(_) => 4,
        })
    }
}

impl From<Fault> for Outcome {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Error(message) => Self::Error(message),
            Fault::Gap(cause) => Self::Unknown(cause),
        }
    }
}

fn named(list: &Value) -> impl Iterator<Item = (String, Expression)> {
    let entries = list.as_array().into_iter().flatten();
    entries.map(|entry| (entry["name"].as_str().unwrap_or_default().to_owned(), Expression::new(&entry["expression"])))
}

fn test<'a>(evaluation: &mut Evaluation<'a>, expression: &'a Expression) -> Evaluated<bool> {
    evaluation.run(expression).and_then(|value| value.to_bool()).map_err(|fault| match fault {
        Fault::Error(error) => Fault::Error(format!("expression '{}' resulted in error: {error}", expression.text)),
        gap @ Fault::Gap(_) => gap,
    })
}

/// The `matchConditions` of a webhook or a policy.
pub struct Conditions(Vec<(String, Expression)>);

impl Conditions {
    pub fn new(list: &Value) -> Self {
        Self(named(list).collect())
    }

    /// The name of a condition that is false, if any. The error is why that is unknown.
    pub fn unmet(&self, rbac: Rbac<'_>, review: &AdmissionRequest) -> Result<Option<String>, String> {
        let variables = BTreeMap::new();
        let mut evaluation = Evaluation::new(rbac, review, &Value::Null, &variables);
        evaluation.hides_namespace = true;
        self.first_unmet(&mut evaluation).map_err(|(Fault::Error(cause) | Fault::Gap(cause))| cause)
    }

    /// `is_true` is the condition under which all are met, and `is_false` that under which one is not. Where neither
    /// holds there is an error, and the failure policy decides.
    pub fn evaluate_partial(&self, rbac: Rbac<'_>, request: &PartialRequest<'_>) -> Truth {
        let variables = BTreeMap::new();
        let mut evaluator = PartialEvaluator::new(rbac, request, &Value::Null, &variables);
        evaluator.concrete.hides_namespace = true;
        self.all_met(&mut evaluator)
    }

    fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.0.iter().map(|(_, expression)| expression)
    }

    fn all_met<'a>(&'a self, evaluator: &mut PartialEvaluator<'a>) -> Truth {
        Truth::all(self.expressions().map(|expression| evaluator.run(expression)))
    }

    pub fn reads(&self, reads: &mut Reads) {
        let params = Flow::default();
        let variables = BTreeMap::new();
        let mut reader = Reader::new(reads, &params, &variables);
        for expression in self.expressions() {
            reader.run(expression);
        }
    }

    /// One false condition outweighs the errors of the others.
    fn first_unmet<'a>(&'a self, evaluation: &mut Evaluation<'a>) -> Evaluated<Option<String>> {
        let mut last = "";
        let tests = self.0.iter().map(|(name, expression)| {
            last = name;
            test(evaluation, expression)
        });
        Ok((!decide(false, tests)?).then(|| last.to_owned()))
    }
}

struct Validation {
    expression: Expression,
    message: Option<String>,
    message_expression: Option<Expression>,
}

impl Validation {
    fn new(entry: &Value) -> Self {
        let given = |field: &str| entry[field].as_str().map(str::trim).filter(|text| !text.is_empty());
        Self {
            expression: Expression::new(&entry["expression"]),
            message: given("message").map(str::to_owned),
            message_expression: given("messageExpression").map(|_| Expression::new(&entry["messageExpression"])),
        }
    }

    fn judge<'a>(&'a self, evaluation: &mut Evaluation<'a>) -> Outcome {
        match test(evaluation, &self.expression) {
            Ok(true) => Outcome::Pass,
            Ok(false) => Outcome::Fail(self.explain(evaluation)),
            Err(fault) => fault.into(),
        }
    }

    fn explain<'a>(&'a self, evaluation: &mut Evaluation<'a>) -> String {
        let computed = match self.message_expression.as_ref().map(|expression| evaluation.run(expression)) {
            Some(Ok(Val::Text(text))) => Some(text.trim().to_owned()),
            _ => None,
        };
        let usable = computed.filter(|text| (1..=MESSAGE_LENGTH).contains(&text.len()) && !text.contains('\n'));
        usable
            .or_else(|| self.message.clone())
            .unwrap_or_else(|| format!("failed expression: {}", self.expression.text))
    }
}

pub struct Rules {
    conditions: Conditions,
    conditions_see_namespace: bool,
    variables: BTreeMap<String, Expression>,
    validations: Vec<Validation>,
}

impl Rules {
    pub fn new(conditions: &Value, variables: &Value, validations: &Value) -> Self {
        Self {
            conditions: Conditions::new(conditions),
            conditions_see_namespace: false,
            variables: named(variables).collect(),
            validations: validations.as_array().into_iter().flatten().map(Validation::new).collect(),
        }
    }

    /// Gives the match conditions `namespaceObject`, as Kyverno's ValidatingPolicy does.
    pub fn seeing_namespace(self) -> Self {
        Self { conditions_see_namespace: true, ..self }
    }

    pub fn evaluate(&self, rbac: Rbac<'_>, review: &AdmissionRequest, params: &Value) -> Outcome {
        let mut evaluation = Evaluation::new(rbac, review, params, &self.variables);
        evaluation.hides_namespace = !self.conditions_see_namespace;
        let doubt = match self.conditions.first_unmet(&mut evaluation) {
            Ok(None) => None,
            Ok(Some(name)) => return Outcome::Skip(format!("the match condition `{name}` is false")),
            Err(Fault::Error(message)) => return Outcome::Error(message),
            Err(Fault::Gap(cause)) => Some(cause),
        };
        evaluation.hides_namespace = false;
        let outcomes = self.validations.iter().map(|validation| validation.judge(&mut evaluation));
        match (Outcome::gravest(outcomes), doubt) {
            // A request that passes gets through whether or not the conditions hold.
            (None | Some(Outcome::Pass), _) => Outcome::Pass,
            (_, Some(cause)) => Outcome::Unknown(cause),
            (Some(outcome), None) => outcome,
        }
    }

    /// The condition under which the request is skipped or passes. Unless `fails_closed`, an error admits it too.
    pub fn admits_if(
        &self,
        rbac: Rbac<'_>,
        request: &PartialRequest<'_>,
        params: &Value,
        fails_closed: bool,
    ) -> Formula {
        let mut evaluator = PartialEvaluator::new(rbac, request, params, &self.variables);
        evaluator.concrete.hides_namespace = !self.conditions_see_namespace;
        let matches = self.conditions.all_met(&mut evaluator);
        if matches.is_false == Formula::TRUE {
            return Formula::TRUE;
        }
        evaluator.concrete.hides_namespace = false;
        let passes = Truth::all(self.validations.iter().map(|validation| evaluator.run(&validation.expression)));
        if fails_closed {
            matches.is_false.or(matches.is_true.and(passes.is_true))
        } else {
            !matches.is_true.and(passes.is_false)
        }
    }

    pub fn reads(&self, reads: &mut Reads, params: &Flow) {
        let tracks_parameters = reads.tracks_stored();
        let mut reader = Reader::new(reads, params, &self.variables);
        // A variable is followed where it is used, so one that only a message uses is left out.
        for expression in self.conditions.expressions().chain(self.validations.iter().map(|each| &each.expression)) {
            reader.run(expression);
        }
        // A message decides nothing, but the parameters that it quotes must survive redaction.
        if tracks_parameters {
            for expression in self.variables.values().chain(self.message_expressions()) {
                reader.run(expression);
            }
        }
    }

    /// Why the first expression that cannot be read cannot be.
    pub fn syntax_error(&self) -> Option<&str> {
        self.deciding().find_map(|expression| expression.tree().err())
    }

    /// The text of its expressions, and the fields of the request that `authorizer` reads without naming them.
    pub fn logic(&self) -> String {
        let texts: Vec<&str> =
            self.deciding().chain(self.message_expressions()).map(|expression| &*expression.text).collect();
        let mut logic = texts.join("\n");
        if logic.contains("authorizer") {
            logic.push_str("\nrequest.userInfo.username request.userInfo.groups");
        }
        if logic.contains("authorizer.requestResource") {
            logic.push_str("\nrequest.namespace request.name");
        }
        logic
    }

    fn message_expressions(&self) -> impl Iterator<Item = &Expression> {
        self.validations.iter().filter_map(|validation| validation.message_expression.as_ref())
    }

    fn deciding(&self) -> impl Iterator<Item = &Expression> {
        let conditions = self.conditions.expressions();
        conditions.chain(self.variables.values()).chain(self.validations.iter().map(|each| &each.expression))
    }
}
