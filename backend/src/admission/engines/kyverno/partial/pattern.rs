//! Patterns: overlays that an object must fit.

use serde_json::{Map, Value};

use super::scalar;
use crate::admission::engines::kyverno::anchor::Anchor;
use crate::admission::lang::jmespath::budget::Budget;
use crate::admission::lang::jmespath::partial::evaluated::formula_of;
use crate::admission::lang::jmespath::partial::types::{JsonType, has_type};
use crate::admission::lang::jmespath::partial::values::{exists, items, member, undecided};
use crate::admission::lang::jmespath::wildcard;
use crate::admission::partial::{Formula, Partial};

const STEPS_PER_NODE: usize = 16;

/// At most one of the three holds. If none does, the value fits.
#[derive(Clone)]
pub struct PartialFit {
    pub fails: Formula,
    /// A conditional or global anchor does not hold. Then the anchor's siblings are not checked either.
    unmet: Formula,
    /// Nothing within a map or a list applied.
    skipped: Formula,
}

impl PartialFit {
    const FITS: Self = Self::failing_if(Formula::FALSE);
    const FAILS: Self = Self::failing_if(Formula::TRUE);

    const fn failing_if(fails: Formula) -> Self {
        Self { fails, unmet: Formula::FALSE, skipped: Formula::FALSE }
    }

    fn unknown(unknown: Formula, pattern: &Value) -> Self {
        let inapplicable = if has_conditions(pattern) { unknown.clone() } else { Formula::FALSE };
        Self { fails: unknown, unmet: inapplicable.clone(), skipped: inapplicable }
    }

    fn either(condition: &Formula, then: Self, otherwise: Self) -> Self {
        Self {
            fails: condition.clone().if_else(then.fails, otherwise.fails),
            unmet: condition.clone().if_else(then.unmet, otherwise.unmet),
            skipped: condition.clone().if_else(then.skipped, otherwise.skipped),
        }
    }

    pub fn fits(&self) -> Formula {
        !self.fails.clone().or(self.is_inapplicable())
    }

    fn is_inapplicable(&self) -> Formula {
        self.unmet.clone().or(self.skipped.clone())
    }

    /// The next part is looked at only if this one fits.
    fn then(self, next: Self) -> Self {
        let fits = self.fits();
        let applies = !self.is_inapplicable();
        Self {
            fails: self.fails.or(applies.and(next.fails)),
            unmet: self.unmet.or(fits.clone().and(next.unmet)),
            skipped: self.skipped.or(fits.and(next.skipped)),
        }
    }
}

pub fn fit(value: &Partial, pattern: &Value, budget: &Budget) -> PartialFit {
    Matcher { budget }.value(value, pattern, "/")
}

fn has_conditions(pattern: &Value) -> bool {
    Anchor::occurs(pattern, |anchor| matches!(anchor, Anchor::Condition | Anchor::Global))
}

#[derive(Clone, Copy)]
struct Matcher<'a> {
    budget: &'a Budget,
}

impl Matcher<'_> {
    fn value(self, value: &Partial, pattern: &Value, path: &str) -> PartialFit {
        if let Err(error) = self.budget.spend(STEPS_PER_NODE).and_then(|()| self.budget.charge_for(pattern)) {
            return PartialFit::unknown(formula_of(Err(error)), pattern);
        }
        if let Partial::Either(condition, then, otherwise) = value {
            return PartialFit::either(
                condition,
                self.value(then, pattern, path),
                self.value(otherwise, pattern, path),
            );
        }
        let (wanted, if_of_that_type) = match pattern {
            Value::Object(fields) => (JsonType::Map, self.map(value, fields, path)),
            Value::Array(patterns) => (JsonType::List, self.list(value, patterns, path)),
            _ => return PartialFit::failing_if(!scalar::fits(value, pattern, self.budget)),
        };
        PartialFit::either(&has_type(value, wanted), if_of_that_type, PartialFit::FAILS)
    }

    fn list(self, list: &Partial, patterns: &[Value], path: &str) -> PartialFit {
        let pattern = match patterns.first() {
            None => return PartialFit::FAILS,
            Some(Value::Array(_)) => return PartialFit::unknown(undecided([list]), &patterns.into()),
            Some(pattern @ Value::Object(_)) => pattern,
            Some(leaf) => return PartialFit::failing_if(!scalar::fits(list, leaf, self.budget)),
        };
        let elements = items(list);
        let item_path = format!("{path}*/");
        let fits: Vec<PartialFit> =
            elements.items.iter().map(|item| self.value(&item.value, pattern, &item_path)).collect();
        let any = |test: fn(&PartialFit) -> Formula| {
            let mut results = fits.iter().map(test);
            elements.any(|_| results.next().unwrap_or(Formula::FALSE))
        };
        let fails = any(|fit| fit.fails.clone());
        if !has_conditions(pattern) {
            return PartialFit::failing_if(fails);
        }
        let skipped = Formula::all([!fails.clone(), any(PartialFit::is_inapplicable), !any(PartialFit::fits)]);
        PartialFit { fails, unmet: Formula::FALSE, skipped }
    }

    fn map(self, map: &Partial, pattern: &Map<String, Value>, path: &str) -> PartialFit {
        let in_metadata = path.ends_with("/metadata/labels/") || path.ends_with("/metadata/annotations/");
        let mut entries: Vec<_> = pattern.iter().filter(|(_, pattern)| !in_metadata || pattern.is_string()).collect();
        entries.sort_by_key(|(key, _)| *key);
        let mut anchored = Vec::new();
        let mut early = Vec::new();
        let mut late = Vec::new();
        for (key, pattern) in entries {
            let (anchor, field) = Anchor::split(key);
            let value = match anchor {
                Some(Anchor::Addition) => member(map, key),
                _ if in_metadata && wildcard::has_wildcard(field) => first_matching(map, field),
                _ => member(map, field),
            };
            let fit = self.entry(&value, anchor, pattern, &format!("{path}{field}/"));
            match anchor {
                Some(Anchor::Condition | Anchor::Equality | Anchor::Existence | Anchor::Negation) => anchored.push(fit),
                Some(Anchor::Global) => early.push(fit),
                _ if Anchor::occurs(pattern, |inner| inner != Anchor::Addition) => early.push(fit),
                _ => late.push(fit),
            }
        }
        let in_order = std::iter::once(anchors_together(&anchored)).chain(early.into_iter().rev()).chain(late);
        in_order.rfold(PartialFit::FITS, |rest, fit| fit.then(rest))
    }

    fn entry(self, value: &Partial, anchor: Option<Anchor>, pattern: &Value, path: &str) -> PartialFit {
        let unmet_if = |unmet: Formula| PartialFit { unmet, ..PartialFit::FITS };
        let is_there = exists(value);
        match anchor {
            None | Some(Anchor::Addition) if pattern == "*" => PartialFit::failing_if(!value.is_present()),
            None | Some(Anchor::Addition) => self.value(value, pattern, path),
            Some(Anchor::Negation) => PartialFit::failing_if(is_there),
            Some(Anchor::Equality) => PartialFit::either(&is_there, self.value(value, pattern, path), PartialFit::FITS),
            Some(Anchor::Condition) => unmet_if(!is_there.and(self.value(value, pattern, path).fits())),
            Some(Anchor::Global) => unmet_if(is_there.and(!self.value(value, pattern, path).fits())),
            Some(Anchor::Existence) => PartialFit::failing_if(is_there.and(!self.has_items(value, pattern, path))),
        }
    }

    /// Whether each of the patterns has an item that fits it.
    fn has_items(self, list: &Partial, patterns: &Value, path: &str) -> Formula {
        let Some(patterns) = patterns.as_array() else { return Formula::FALSE };
        let elements = items(list);
        let has_item = |pattern: &Value| {
            Formula::from(pattern.is_object()).and(elements.any(|item| self.value(item, pattern, path).fits()))
        };
        has_type(list, JsonType::List).and(Formula::all(patterns.iter().map(has_item)))
    }
}

/// The anchors of one map, in order. A failure counts unless a condition before it is unmet.
fn anchors_together(anchors: &[PartialFit]) -> PartialFit {
    let fails =
        anchors.iter().rfold(Formula::FALSE, |later, fit| fit.fails.clone().or((!fit.unmet.clone()).and(later)));
    let any = |test: fn(&PartialFit) -> Formula| Formula::any(anchors.iter().map(test));
    let none_applies = any(|fit| fit.skipped.clone()).and(!any(PartialFit::fits));
    let skipped = any(|fit| fit.unmet.clone()).or(none_applies).and(!fails.clone());
    PartialFit { fails, unmet: Formula::FALSE, skipped }
}

/// Among labels and annotations, a key with a wildcard stands for the first that it matches.
fn first_matching(map: &Partial, pattern: &str) -> Partial {
    let Some(known) = map.known() else { return Partial::unknown_from([map]) };
    let key = known.as_object().into_iter().flatten().map(|(key, _)| key).find(|key| wildcard::matches(pattern, key));
    key.map_or(Partial::Absent, |key| map.get(key))
}
