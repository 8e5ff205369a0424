//! Variables: `{{ expression }}` in the keys and the text of a rule.

use serde_json::Value;

use super::scope::PartialScope;
use crate::admission::engines::kyverno::anchor::Anchor;
use crate::admission::engines::kyverno::references;
use crate::admission::engines::kyverno::substitution::next_variable;
use crate::admission::lang::jmespath::error::{EvalResult, require_unredacted};
use crate::admission::lang::jmespath::partial::evaluated::Evaluated;
use crate::admission::lang::jmespath::partial::search::{PLACEHOLDER, placeholder};
use crate::admission::lang::jmespath::partial::types::{is_free_text, is_identifier};
use crate::admission::lang::jmespath::partial::values::{charge_for, null, simplify, undecided};
use crate::admission::partial::{Formula, List, Partial, Pattern};
use crate::admission::request::admission_request::Operation;

pub fn substitute(document: &Value, scope: &PartialScope<'_>) -> Evaluated {
    let substituted = Substitution { document, scope }.value(document, "");
    let charged = substituted.and_then(|result| charge_for(&result.value, scope.budget()).map(|()| result));
    charged.unwrap_or_else(Evaluated::from).missing_as_error()
}

#[derive(Clone, Copy)]
struct Substitution<'a> {
    document: &'a Value,
    scope: &'a PartialScope<'a>,
}

impl Substitution<'_> {
    fn value(self, value: &Value, path: &str) -> EvalResult<Evaluated> {
        self.scope.budget().spend_bytes(path.len())?;
        let mut errors = Vec::new();
        let substituted = match value {
            Value::String(text) => return self.text(text, path),
            Value::Array(items) => {
                let mut values = Vec::new();
                for (index, item) in items.iter().enumerate() {
                    let item = self.value(item, &format!("{path}/{index}"))?;
                    errors.push(item.error);
                    values.push(item.value);
                }
                List::of(values).into()
            }
            Value::Object(fields) => {
                let mut entries = Vec::new();
                for (key, field) in fields {
                    let field = self.value(field, &format!("{path}/{}", Anchor::split(key).1))?;
                    let key = self.text(key, path)?;
                    let Some(name) = key.value.known().and_then(Value::as_str) else {
                        return Ok(Evaluated::unknown_from([&key.value]));
                    };
                    errors.extend([field.error, key.error]);
                    entries.push((name.to_owned(), field.value));
                }
                Partial::map(entries)
            }
            _ => value.clone().into(),
        };
        Ok(Evaluated::new(substituted, Formula::any(errors)))
    }

    /// In a deletion, Kyverno reads the old object wherever a variable names the object.
    fn search(self, expression: &str, inserted: &[Partial]) -> Evaluated {
        if self.scope.request.example.target.operation == Operation::Delete {
            return self.scope.search(&expression.replace("request.object", "request.oldObject"), None, inserted);
        }
        self.scope.search(expression, None, inserted)
    }

    /// The value of a variable within another becomes part of the outer one's expression. A placeholder stands there for
    /// a text that is not known.
    fn text(self, text: &str, path: &str) -> EvalResult<Evaluated> {
        let budget = self.scope.budget();
        let mut text = references::resolve(text, path, self.document, budget)?;
        if text.contains(PLACEHOLDER) {
            return Ok(Evaluated::unknown("a text with a character for private use"));
        }
        let mut inserted: Vec<Partial> = Vec::new();
        let mut error = Formula::FALSE;
        let value = 'passes: loop {
            budget.spend_bytes(text.len())?;
            let mut result = String::new();
            let mut from = 0;
            let mut is_shallow = false;
            while let Some(place) = next_variable(&text, from) {
                let expression = text[place.start + 2..place.end - 2].trim();
                require_unredacted(&expression.into())?;
                is_shallow = expression.starts_with('-');
                let found = self.search(expression.trim_start_matches('-'), &inserted).missing_as_error();
                error = error.or(found.error);
                let value = if found.value == Partial::Absent { null() } else { found.value };
                if place.len() == text.len() {
                    break 'passes value;
                }
                result.push_str(&text[from..place.start]);
                match value.known().map(printed) {
                    Some(known) if !known.contains(PLACEHOLDER) => result.push_str(&known),
                    _ => {
                        result.push_str(&placeholder(inserted.len()));
                        inserted.push(as_text(&value));
                    }
                }
                from = place.end;
            }
            text = result + &text[from..];
            if from == 0 || is_shallow {
                let is_known = !text.contains(PLACEHOLDER);
                break if is_known {
                    Value::from(text.replace("\\{{", "{{")).into()
                } else {
                    Partial::unknown_from(&inserted)
                };
            }
        };
        let is_injected = simplify(Formula::any(inserted.iter().map(has_syntax)), budget);
        Ok(Evaluated::either(&is_injected, Evaluated::unknown_from(&inserted), Evaluated::new(value, error)))
    }
}

fn printed(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// What is written into a text for the value.
fn as_text(value: &Partial) -> Partial {
    let text = |text: &str| Partial::from(Value::from(text));
    value.each(&mut |value| match value {
        Partial::Absent => text("null"),
        Partial::Known(known) => text(&printed(known)),
        Partial::Bool(truth) => Partial::either(truth.clone(), text("true"), text("false")),
        _ if is_free_text(value) => value.or_else(text("null")),
        _ => Partial::unknown_from([value]),
    })
}

/// Whether the text can end the literal that it is written into, or start a variable. Then the attacker writes the
/// expression.
fn has_syntax(text: &Partial) -> Formula {
    text.test(&mut |text| match text {
        Partial::Free(field) if is_identifier(field) => Formula::FALSE,
        Partial::Free(_) | Partial::Known(_) => text.matches(&Pattern::regex(r#"['"`\\{}]"#)),
        _ => undecided([text]),
    })
}
