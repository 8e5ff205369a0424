//! Variables: `{{ expression }}` in the keys and the text of a rule.

use std::ops::Range;

use serde_json::{Map, Value};

use super::anchor::Anchor;
use super::references;
use super::scope::Scope;
use crate::admission::lang::jmespath::error::{EvalError, EvalResult, require_unredacted};
use crate::admission::lang::jmespath::variables::Variables;
use crate::admission::request::admission_request::Operation;

pub fn substitute(document: &Value, scope: Scope<'_>) -> EvalResult<Value> {
    Substitution { document, scope }.value(document, "").map_err(EvalError::missing_as_error)
}

/// For a field that must come out as text. An absent one is empty.
pub fn substitute_text(document: &Value, scope: Scope<'_>) -> EvalResult<String> {
    let substituted = substitute(document, scope)?;
    require_unredacted(&substituted)?;
    match substituted {
        Value::String(text) => Ok(text),
        _ if document.is_null() => Ok(String::new()),
        _ => Err(EvalError::Error(format!("{document} does not come out as text"))),
    }
}

/// Where the first innermost variable at or after `from` stands, with its braces. It may hold single braces, one deep.
pub fn next_variable(text: &str, mut from: usize) -> Option<Range<usize>> {
    loop {
        let start = from + text[from..].find("{{")?;
        let mut open = false;
        for (at, brace) in text[start + 2..].match_indices(['{', '}']) {
            let end = start + 2 + at;
            match (brace, open) {
                ("{", false) | ("}", true) => open = !open,
                ("}", false) if text[end..].starts_with("}}") && !text[..start].ends_with('\\') => {
                    return Some(start..end + 2);
                }
                _ => break,
            }
        }
        from = start + 1;
    }
}

#[derive(Clone, Copy)]
struct Substitution<'a> {
    document: &'a Value,
    scope: Scope<'a>,
}

impl Substitution<'_> {
    fn value(self, value: &Value, path: &str) -> EvalResult<Value> {
        self.scope.budget().spend_bytes(path.len())?;
        match value {
            Value::String(text) => self.text(text, path),
            Value::Array(items) => {
                items.iter().enumerate().map(|(index, item)| self.value(item, &format!("{path}/{index}"))).collect()
            }
            Value::Object(fields) => {
                let field = |(key, field): (&String, &Value)| {
                    let field = self.value(field, &format!("{path}/{}", Anchor::split(key).1))?;
                    match self.text(key, path)? {
                        Value::String(key) => Ok((key, field)),
                        Value::Null => Ok((key.clone(), field)),
                        _ => Err(EvalError::Error(format!("the key `{key}` does not come out as text"))),
                    }
                };
                self.scope.budget().spend(8)?;
                fields.iter().map(field).collect::<EvalResult<Map<_, _>>>().map(Value::Object)
            }
            _ => Ok(value.clone()),
        }
    }

    /// Text that is one variable becomes its value, of whatever type. What is put in is searched for variables again,
    /// unless the variable is written `{{- expression }}`.
    fn text(self, text: &str, path: &str) -> EvalResult<Value> {
        let budget = self.scope.budget();
        let mut text = references::resolve(text, path, self.document, budget)?;
        loop {
            budget.spend_bytes(text.len())?;
            let mut result = String::new();
            let mut from = 0;
            let mut shallow = false;
            while let Some(place) = next_variable(&text, from) {
                let expression = text[place.start + 2..place.end - 2].trim();
                shallow = expression.starts_with('-');
                let value = self.look_up(expression.trim_start_matches('-'), path)?;
                if place.len() == text.len() {
                    return Ok(value);
                }
                let inserted = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                // Such a variable could read what the policy's read set does not have.
                if !shallow && next_variable(&inserted, 0).is_some() {
                    return Err(EvalError::unknown(format!("the value of `{expression}` has a variable of its own")));
                }
                result.push_str(&text[from..place.start]);
                result.push_str(&inserted);
                from = place.end;
            }
            text = result + &text[from..];
            if from == 0 || shallow {
                return Ok(text.replace("\\{{", "{{").into());
            }
        }
    }

    fn look_up(self, expression: &str, path: &str) -> EvalResult<Value> {
        require_unredacted(&expression.into())?;
        if expression == "@" {
            let own = self.scope.review().object.pointer(path);
            return self.scope.budget().copy(own.ok_or_else(|| EvalError::unknown("`{{@}}` is not evaluated here"))?);
        }
        match self.scope.review().target.operation {
            Operation::Delete => self.scope.search(&expression.replace("request.object", "request.oldObject")),
            _ => self.scope.search(expression),
        }
    }
}
