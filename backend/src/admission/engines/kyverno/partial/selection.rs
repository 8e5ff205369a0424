//! Which requests reach a policy, a rule or an exception. Only an object's name, labels and annotations may be free.

use super::scalar::matches_wildcard;
use crate::admission::engines::kyverno::exception::Exception;
use crate::admission::engines::kyverno::request::KyvernoRequest;
use crate::admission::engines::kyverno::rule::Rule;
use crate::admission::engines::kyverno::selection::{Block, Resources, Selection};
use crate::admission::lang::jmespath::budget::Budget;
use crate::admission::lang::jmespath::partial::values::{not_empty, simplify};
use crate::admission::lang::jmespath::wildcard;
use crate::admission::partial::{Formula, Partial, PartialRequest};
use crate::model::{Labels, Selector};

pub struct PartialMatcher<'a> {
    pub request: &'a PartialRequest<'a>,
    /// Of the request's example.
    pub example: &'a KyvernoRequest<'a>,
    pub budget: &'a Budget,
}

impl PartialMatcher<'_> {
    /// Whether neither the policy nor any of its rules is asked. The namespace is empty for a cluster-wide policy.
    pub fn is_filtered_out(&self, policy_namespace: &str) -> Formula {
        let KyvernoRequest { installation, review, .. } = self.example;
        // A Namespace's name is also the request's namespace, which all else here takes to be known.
        if review.target.is_namespace() && self.request.name.known().is_none() {
            return Formula::unknown("the name of the new namespace");
        }
        if self.example.is_outside(policy_namespace) || self.example.excluded_caller().is_some() {
            return Formula::TRUE;
        }
        let by_name = installation.filters.for_kind_and_namespace(review).map(|filter| {
            Formula::from(review.target.is_namespace()).or(matches_wildcard(&self.request.name, &filter.name))
        });
        simplify(Formula::any(by_name), self.budget)
    }

    pub fn rule_matches(&self, rule: &Rule) -> Formula {
        let example = self.example;
        if !rule.watches(&example.review.target) {
            return Formula::FALSE;
        }
        let is_selected = self.holds(&rule.selection, |block| block.mismatches(example).is_empty());
        let mut is_excluded = self.holds(&rule.exclusion, |block| block.excludes(example));
        // The oldest releases exclude a caller whatever the object is.
        if !example.installation.since(1, 3)
            && rule.exclusion.blocks().iter().any(|block| block.users.condition_count() > 0)
        {
            is_excluded = is_excluded.or(rule.exclusion.excludes(example).into());
        }
        is_selected.and(!is_excluded)
    }

    pub fn exception_matches(&self, exception: &Exception) -> Formula {
        let selection = &exception.selection;
        Formula::from(!selection.is_flat()).and(self.holds(selection, |block| block.excepts(self.example)))
    }

    /// `test` decides all of a block that is not about the object's metadata.
    fn holds(&self, selection: &Selection, test: impl Fn(&Block) -> bool) -> Formula {
        let blocks = selection.blocks().iter().map(|block| {
            if test(&block.for_any_object()) { self.metadata_matches(&block.resources) } else { Formula::FALSE }
        });
        simplify(if selection.needs_one_block() { Formula::any(blocks) } else { Formula::all(blocks) }, self.budget)
    }

    fn metadata_matches(&self, resources: &Resources) -> Formula {
        if !resources.tests_metadata() {
            return Formula::TRUE;
        }
        let metadata = self.request.subject().get("metadata");
        let prefix = metadata.get("generateName").or_else(serde_json::Value::from("").into());
        let has_name = simplify(metadata.get("name").matches(&not_empty()), self.budget);
        let name = Partial::either(has_name, metadata.get("name"), prefix);
        let mut tests = Vec::new();
        if !resources.name.is_empty() {
            tests.push(matches_wildcard(&name, &resources.name));
        }
        if let Some(names) = resources.names.as_ref().filter(|names| !names.is_empty()) {
            tests.push(Formula::any(names.iter().map(|pattern| matches_wildcard(&name, pattern))));
        }
        if let Some(wanted) = &resources.annotations {
            tests.push(has_entries(&metadata.get("annotations"), wanted));
        }
        if let Some(selector) = &resources.selector {
            let labels = metadata.get("labels");
            tests.push(has_entries(&labels, &selector.match_labels));
            tests.push(labels.is_selected_by(&Selector { match_labels: Labels::new(), ..selector.clone() }));
        }
        Formula::all(tests)
    }
}

/// Keys and values may both have wildcards.
fn has_entries(map: &Partial, wanted: &Labels) -> Formula {
    Formula::all(wanted.iter().map(|(key, value)| {
        if !wildcard::has_wildcard(key) {
            return matches_wildcard(&map.get(key), value);
        }
        let mut is_wanted =
            |own_key: Partial, own: Partial| matches_wildcard(&own_key, key).and(matches_wildcard(&own, value)).into();
        map.entries(&mut is_wanted).any(Partial::is_true)
    }))
}
