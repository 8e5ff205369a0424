//! Which requests reach a policy, a rule or an exception. Only an object's name, labels and annotations may be free.

use super::scalar::matches_wildcard;
use crate::admission::engines::kyverno::exception::Exception;
use crate::admission::engines::kyverno::meter::Meter;
use crate::admission::engines::kyverno::query::partial::values::{not_empty, simplify};
use crate::admission::engines::kyverno::rule::Rule;
use crate::admission::engines::kyverno::selection::{Block, Resources, Selection};
use crate::admission::engines::kyverno::submission::Submission;
use crate::admission::engines::kyverno::wildcard;
use crate::admission::partial::{Formula, Partial, PartialRequest};
use crate::model::{Labels, Selector};

pub struct PartialMatcher<'a> {
    pub request: &'a PartialRequest<'a>,
    /// Of the request's example.
    pub submission: &'a Submission<'a>,
    pub meter: &'a Meter,
}

impl PartialMatcher<'_> {
    /// Whether neither the policy nor any of its rules is asked. The namespace is empty for a cluster-wide policy.
    pub fn is_filtered_out(&self, policy_namespace: &str) -> Formula {
        let Submission { installation, review, .. } = self.submission;
        // A Namespace's name is also the request's namespace, which all else here takes to be known.
        if review.target.is_namespace() && self.request.name.known().is_none() {
            return Formula::unknown("the name of the new namespace");
        }
        if self.submission.is_outside(policy_namespace)
            || installation.filters.excluded_caller(self.submission).is_some()
        {
            return Formula::TRUE;
        }
        let by_name = installation.filters.around(review).map(|filter| {
            Formula::from(review.target.is_namespace()).or(matches_wildcard(&self.request.name, &filter.name))
        });
        simplify(Formula::any(by_name), self.meter)
    }

    pub fn rule_matches(&self, rule: &Rule) -> Formula {
        let submission = self.submission;
        if !rule.watches(&submission.review.target) {
            return Formula::FALSE;
        }
        let is_selected = self.holds(&rule.selection, |block| block.mismatches(submission).is_empty());
        let mut is_excluded = self.holds(&rule.exclusion, |block| block.excludes(submission));
        // The oldest releases exclude a caller whatever the object is.
        if !submission.installation.since(1, 3) && rule.exclusion.blocks().iter().any(|block| block.users.asked() > 0) {
            is_excluded = is_excluded.or(rule.exclusion.excludes(submission).into());
        }
        is_selected.and(!is_excluded)
    }

    pub fn exception_matches(&self, exception: &Exception) -> Formula {
        let selection = &exception.selection;
        Formula::from(!selection.is_flat()).and(self.holds(selection, |block| block.excepts(self.submission)))
    }

    /// `test` decides all of a block that is not about the object's metadata.
    fn holds(&self, selection: &Selection, test: impl Fn(&Block) -> bool) -> Formula {
        let blocks = selection.blocks().iter().map(|block| {
            if test(&block.for_any_object()) { self.metadata_matches(&block.resources) } else { Formula::FALSE }
        });
        simplify(if selection.needs_one_block() { Formula::any(blocks) } else { Formula::all(blocks) }, self.meter)
    }

    fn metadata_matches(&self, resources: &Resources) -> Formula {
        if !resources.picks_objects() {
            return Formula::TRUE;
        }
        let metadata = self.request.subject().get("metadata");
        let prefix = metadata.get("generateName").or_else(serde_json::Value::from("").into());
        let has_name = simplify(metadata.get("name").matches(&not_empty()), self.meter);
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
        if !wildcard::is_in(key) {
            return matches_wildcard(&map.get(key), value);
        }
        let mut is_wanted =
            |own_key: Partial, own: Partial| matches_wildcard(&own_key, key).and(matches_wildcard(&own, value)).into();
        map.entries(&mut is_wanted).any(Partial::is_true)
    }))
}
