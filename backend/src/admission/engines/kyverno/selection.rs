//! `match` and `exclude`: which requests a rule or an exception takes, and why it does not take the others.

use serde::Deserialize;
use serde_json::Value;

use super::kinds::KindPattern;
use super::submission::Submission;
use super::users::{Users, listed};
use super::wildcard;
use super::wildcard::{lists, matches};
use crate::admission::cache::reads::Reads;
use crate::admission::request::admission_request::{Operation, Target, metadata_map};
use crate::model::{Labels, Selector};
use crate::redact::MARKER;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Selection {
    any: Option<Vec<Block>>,
    all: Option<Vec<Block>>,
    #[serde(flatten)]
    flat: Block,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Block {
    pub resources: Resources,
    #[serde(flatten)]
    pub users: Users,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Resources {
    kinds: Option<Vec<KindPattern>>,
    pub name: String,
    pub names: Option<Vec<String>>,
    pub namespaces: Option<Vec<String>>,
    pub annotations: Option<Labels>,
    pub selector: Option<Selector>,
    pub namespace_selector: Option<Selector>,
    operations: Option<Vec<Operation>>,
}

/// Keys and values may both have wildcards.
fn carries(wanted: &Labels, own: &Labels) -> bool {
    wanted.iter().all(|(key, value)| own.iter().any(|own| matches(key, own.0) && matches(value, own.1)))
}

pub fn selects(selector: &Selector, labels: &Labels) -> bool {
    carries(&selector.match_labels, labels) && selector.match_expressions.iter().all(|wanted| wanted.matches(labels))
}

/// Whether redaction hides an annotation's value that decides whether the object carries the wanted ones.
fn is_hidden(wanted: &Labels, own: &Labels) -> bool {
    let mut tested = wanted.iter().filter(|(_, pattern)| !matches!(pattern.as_str(), "*" | "?*"));
    tested.any(|(key, _)| own.iter().any(|(own, value)| value.contains(MARKER) && matches(key, own)))
}

fn reads_marks(wanted: &Labels, [object, marks]: [&str; 2], reads: &mut Reads) {
    for (key, pattern) in wanted.clone() {
        match wildcard::is_in(&key) {
            true => _ = reads.whole_at(&[object, "metadata", marks]),
            false => reads.test_at(&[object, "metadata", marks, &key], move |value| matches(&pattern, value)),
        }
    }
}

/// `object` is `object` or `namespaceObject`.
pub fn reads_selector(selector: &Selector, object: &str, reads: &mut Reads) {
    reads_marks(&selector.match_labels, [object, "labels"], reads);
    reads.selector(object, &Selector { match_labels: Labels::new(), ..selector.clone() });
}

impl Resources {
    pub fn tests_redacted_annotation(&self, object: &Value) -> bool {
        self.annotations.as_ref().is_some_and(|wanted| is_hidden(wanted, &metadata_map(object, "annotations")))
    }

    pub fn reads(&self, reads: &mut Reads) {
        let [names, namespaces] = [&self.names, &self.namespaces].map(|list| list.as_deref().unwrap_or_default());
        let name = Vec::from_iter(Some(self.name.clone()).filter(|name| !name.is_empty()));
        wildcard::reads(namespaces, &["namespace"], reads);
        // A Namespace is listed by its own name.
        for (patterns, field) in
            [names, &name, namespaces].into_iter().flat_map(|own| [(own, "name"), (own, "generateName")])
        {
            wildcard::reads(patterns, &["object", "metadata", field], reads);
        }
        self.annotations.iter().for_each(|wanted| reads_marks(wanted, ["object", "annotations"], reads));
        self.selector.iter().for_each(|selector| reads_selector(selector, "object", reads));
        self.namespace_selector.iter().for_each(|selector| reads_selector(selector, "namespaceObject", reads));
    }

    pub fn kinds(&self) -> &[KindPattern] {
        self.kinds.as_deref().unwrap_or_default()
    }

    pub fn picks_objects(&self) -> bool {
        !self.name.is_empty() || listed(&self.names).is_some() || self.selector.is_some() || self.annotations.is_some()
    }

    fn asks_nothing(&self) -> bool {
        let lists = self.kinds().is_empty() && listed(&self.namespaces).is_none() && listed(&self.operations).is_none();
        lists && !self.picks_objects() && self.namespace_selector.is_none()
    }

    fn has_lists(&self) -> bool {
        self.kinds.is_some() || self.names.is_some() || self.namespaces.is_some() || self.operations.is_some()
    }

    fn takes_kind(&self, target: &Target) -> bool {
        self.kinds().is_empty() || self.kinds().iter().any(|kind| kind.covers(target))
    }

    fn takes_operation(&self, operation: Operation) -> bool {
        listed(&self.operations).is_none_or(|operations| operations.contains(&operation))
    }

    /// An exception looks at neither the operation nor a Namespace's `namespaceSelector`.
    fn mismatches(&self, submission: &Submission<'_>, in_exception: bool) -> Vec<String> {
        let (review, name) = (submission.review, submission.name());
        let target = &review.target;
        let mut reasons = Vec::new();
        if !in_exception && !self.takes_operation(target.operation) {
            let operations: Vec<&str> = self.operations.iter().flatten().map(Into::into).collect();
            reasons.push(format!("the operation {} is not among {}", target.operation, operations.join(", ")));
        }
        if !self.takes_kind(target) {
            let kinds: Vec<_> = self.kinds().iter().map(KindPattern::to_string).collect();
            let own = format!("{}/{}", target.parent.kind, target.subresource);
            reasons.push(format!("the kind {} is not among {}", own.trim_end_matches('/'), kinds.join(", ")));
        }
        let one_name = (!self.name.is_empty()).then_some(std::slice::from_ref(&self.name));
        let named = [
            ("name", one_name, name),
            ("name", listed(&self.names), name),
            ("namespace", listed(&self.namespaces), if target.is_namespace() { name } else { &review.namespace }),
        ];
        for (what, patterns, own) in named {
            let unmet = patterns.filter(|patterns| !lists(patterns, own));
            reasons.extend(unmet.map(|patterns| format!("the {what} `{own}` is not among {}", patterns.join(", "))));
        }
        let own = |field| metadata_map(review.subject(), field);
        if self.annotations.as_ref().is_some_and(|wanted| !carries(wanted, &own("annotations"))) {
            reasons.push("the annotations do not match".to_owned());
        }
        if self.selector.as_ref().is_some_and(|selector| !selects(selector, &own("labels"))) {
            reasons.push("the selector does not match the labels".to_owned());
        }
        let unselected = match &self.namespace_selector {
            Some(_) if target.is_namespace() => (!in_exception && submission.installation.since(11, 0))
                .then_some("a namespace selector never matches a Namespace"),
            Some(selector) => (!selects(selector, &submission.namespace_labels()))
                .then_some("the namespace selector does not match the namespace's labels"),
            None => None,
        };
        reasons.extend(unselected.map(str::to_owned));
        reasons
    }
}

impl Block {
    /// The same block, but for its tests on the object's name, labels and annotations, which any object passes.
    pub fn for_any_object(&self) -> Self {
        let mut block = self.clone();
        if self.resources.picks_objects() {
            // A name keeps the block from counting as empty.
            let name = "*".to_owned();
            block.resources = Resources { name, names: None, annotations: None, selector: None, ..block.resources };
        }
        block
    }

    /// As a block of an exception's `match`.
    pub fn excepts(&self, submission: &Submission<'_>) -> bool {
        !self.is_empty(submission, true)
            && self.resources.mismatches(submission, true).is_empty()
            && self.users.unmet(submission).is_empty()
    }

    /// Before 1.18 an empty list was enough to make a block count, and it then took everything.
    fn is_empty(&self, submission: &Submission<'_>, with_users: bool) -> bool {
        let has_lists = self.resources.has_lists() || (with_users && self.users.has_lists());
        let asks = !self.resources.asks_nothing() || (with_users && self.users.asked() > 0);
        !asks && (!has_lists || submission.installation.since(18, 0))
    }

    /// With no caller, the user conditions are dropped.
    pub fn mismatches(&self, submission: &Submission<'_>) -> Vec<String> {
        let with_users = submission.review.caller.is_some();
        if self.is_empty(submission, with_users) && submission.installation.since(1, 3) {
            let why = if self.users.asked() > 0 { "asks only about the caller, who is not given" } else { "is empty" };
            return vec![format!("a block of its match {why}")];
        }
        let mut reasons = self.resources.mismatches(submission, false);
        if with_users {
            reasons.extend(self.users.mismatches(submission));
        }
        reasons
    }

    /// The whole block must hold. Before 1.1.3 any one user condition excluded a request, and so did the rest alone.
    pub fn excludes(&self, submission: &Submission<'_>) -> bool {
        let Submission { installation, review, .. } = submission;
        let resources = || self.resources.mismatches(submission, false).is_empty();
        if !installation.since(1, 3) {
            return self.users.unmet(submission).len() < self.users.asked()
                || (!self.resources.asks_nothing() && resources());
        }
        let trusted =
            !installation.since(10, 0) && review.caller.as_ref().is_some_and(|who| installation.filters.trust(who));
        !self.is_empty(submission, true) && resources() && (trusted || self.users.mismatches(submission).is_empty())
    }
}

impl Selection {
    /// Its blocks, and whether one of them is enough. `any` wins over `all`, and that over the flat form.
    fn form(&self) -> (&[Block], bool) {
        let lists = listed(&self.any).map(|any| (any, true)).or(listed(&self.all).map(|all| (all, false)));
        lists.unwrap_or((std::slice::from_ref(&self.flat), false))
    }

    pub fn blocks(&self) -> &[Block] {
        self.form().0
    }

    /// Whether one of its blocks is enough. Otherwise all must hold.
    pub fn needs_one_block(&self) -> bool {
        self.form().1
    }

    /// Whether it has neither `any` nor `all`.
    pub fn is_flat(&self) -> bool {
        listed(&self.any).or(listed(&self.all)).is_none()
    }

    pub fn kinds(&self) -> impl Iterator<Item = &KindPattern> {
        self.blocks().iter().flat_map(|block| block.resources.kinds())
    }

    fn holds(&self, test: impl Fn(&Block) -> bool) -> bool {
        let (blocks, one_will_do) = self.form();
        if one_will_do { blocks.iter().any(test) } else { blocks.iter().all(test) }
    }

    pub fn watches(&self, target: &Target) -> bool {
        self.holds(|block| block.resources.takes_kind(target) && block.resources.takes_operation(target.operation))
    }

    pub fn lists_operations(&self) -> bool {
        self.blocks().iter().any(|block| listed(&block.resources.operations).is_some())
    }

    /// As a `match`: why it does not take the request.
    pub fn mismatch(&self, submission: &Submission<'_>) -> Option<String> {
        let (blocks, one_will_do) = self.form();
        let reasons = blocks.iter().map(|block| block.mismatches(submission));
        let failed: Vec<_> =
            reasons.filter(|reasons| !reasons.is_empty()).map(|reasons| reasons.join(" and ")).collect();
        let fails = if one_will_do { failed.len() == blocks.len() } else { !failed.is_empty() };
        fails.then(|| failed.join(", and in another block "))
    }

    /// As an `exclude`.
    pub fn excludes(&self, submission: &Submission<'_>) -> bool {
        self.holds(|block| block.excludes(submission))
    }

    /// As the `match` of an exception, which has no flat form.
    pub fn excepts(&self, submission: &Submission<'_>) -> bool {
        !self.is_flat() && self.holds(|block| block.excepts(submission))
    }
}
