//! A mutator's `location`, such as `spec.containers[name: *].imagePullPolicy`.

use crate::admission::partial::{List, Map, Partial};

const CAUSE: &str = "a value that a Gatekeeper mutator sets";
/// Everything below this depth counts as written.
const MAX_STEPS: usize = 32;

/// As much of the path as can be read. The mutator changes nothing outside it.
pub struct Location(Vec<Step>);

#[derive(Debug, PartialEq)]
enum Step {
    Key(String),
    /// The items of a list, whichever of them are selected.
    Items,
}

impl Location {
    pub fn parse(text: &str) -> Self {
        let mut steps = Vec::new();
        let mut rest = text.trim();
        while let Some((step, after)) = next_step(rest) {
            steps.push(step);
            rest = after.strip_prefix('.').unwrap_or(after);
        }
        steps.truncate(MAX_STEPS);
        Self(steps)
    }

    /// The object, with an unknown wherever the mutator may write.
    pub fn make_unknown(&self, object: &Partial) -> Partial {
        make_unknown(object, &self.0)
    }
}

fn next_step(text: &str) -> Option<(Step, &str)> {
    let (step, rest) = match text.chars().next()? {
        '[' => {
            let (selector, rest) = text.split_once(']')?;
            (!selector.contains('\\')).then_some((Step::Items, rest))?
        }
        quote @ ('"' | '\'') => {
            let (key, rest) = text[1..].split_once(quote)?;
            (!key.contains('\\')).then(|| (Step::Key(key.to_owned()), rest))?
        }
        _ => {
            let is_word = |character: char| character.is_ascii_alphanumeric() || "_-".contains(character);
            let (key, rest) = text.split_at(text.find(|character| !is_word(character)).unwrap_or(text.len()));
            (!key.is_empty()).then(|| (Step::Key(key.to_owned()), rest))?
        }
    };
    (rest.is_empty() || rest.starts_with(['.', '['])).then_some((step, rest))
}

fn make_unknown(value: &Partial, steps: &[Step]) -> Partial {
    let Some((step, rest)) = steps.split_first() else { return Partial::unknown(CAUSE) };
    value.each(&mut |value| match (step, value) {
        (Step::Key(key), _) => match as_map(value) {
            Some(mut map) => {
                map.entries.insert(key.clone(), make_unknown(&value.get(key), rest));
                Partial::Map(map.into())
            }
            None => Partial::unknown(CAUSE),
        },
        (Step::Items, Partial::List(_) | Partial::Known(_)) => {
            // A selector that names an item adds that item if it is missing.
            let items = value.items().map(|item| make_unknown(item, rest));
            items.concat(List { items: Vec::new(), open: Some(CAUSE.into()) }).into()
        }
        (Step::Items, _) => Partial::unknown(CAUSE),
    })
}

fn as_map(value: &Partial) -> Option<Map> {
    if let Partial::Map(map) = value {
        return Some((**map).clone());
    }
    let keys = value.known()?.as_object()?.keys();
    Some(Map { entries: keys.map(|key| (key.clone(), value.get(key))).collect(), open: None })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::admission::partial::{Field, Formula};

    fn stays_privileged(location: &str) -> bool {
        let pod = json!({"metadata": {}, "spec": {"containers": [{"securityContext": {"privileged": true}}]}});
        let mutated = Location::parse(location).make_unknown(&Partial::from_skeleton(&pod, &Field::default()));
        let containers = mutated.at(&["spec", "containers"]).items();
        containers.any(|container| container.at(&["securityContext", "privileged"]).is_true()) == Formula::TRUE
    }

    #[test]
    fn only_what_lies_at_the_location_becomes_unknown() {
        assert!(stays_privileged("spec.containers[name: *].imagePullPolicy"));
        assert!(stays_privileged(r#"metadata.labels."example.com/team""#));
        assert!(!stays_privileged("spec.containers[name: *].securityContext.privileged"));
        assert!(!stays_privileged("spec.containers[name: web]"));
    }

    #[test]
    fn all_below_the_part_that_cannot_be_read_becomes_unknown() {
        assert!(!stays_privileged(r#"spec."contain\ers"[name: *].image"#));
        assert!(!stays_privileged(""));
    }
}
