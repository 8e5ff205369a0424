//! `match` and `exclude`: which requests a rule or an exception matches, and why it does not match the others.

use serde::Deserialize;
use serde_json::Value;

use super::kinds::KindPattern;
use super::request::KyvernoRequest;
use super::users::{Users, listed};
use crate::admission::cache::reads::Reads;
use crate::admission::lang::jmespath::wildcard;
use crate::admission::lang::jmespath::wildcard::{lists, matches};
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
fn has_entries(wanted: &Labels, own: &Labels) -> bool {
    wanted.iter().all(|(key, value)| own.iter().any(|own| matches(key, own.0) && matches(value, own.1)))
}

pub fn selects(selector: &Selector, labels: &Labels) -> bool {
    has_entries(&selector.match_labels, labels)
        && selector.match_expressions.iter().all(|wanted| wanted.matches(labels))
}

/// Whether redaction hides an annotation's value that decides whether the object has the wanted ones.
fn is_hidden(wanted: &Labels, own: &Labels) -> bool {
    let mut tested = wanted.iter().filter(|(_, pattern)| !matches!(pattern.as_str(), "*" | "?*"));
    tested.any(|(key, _)| own.iter().any(|(own, value)| value.contains(MARKER) && matches(key, own)))
}

/// `map` is `labels` or `annotations`.
fn reads_entries(wanted: &Labels, object: &str, map: &str, reads: &mut Reads) {
    for (key, pattern) in wanted.clone() {
        if wildcard::has_wildcard(&key) {
            reads.whole_at(&[object, "metadata", map]);
        } else {
            reads.test_at(&[object, "metadata", map, &key], move |value| matches(&pattern, value));
        }
    }
}

/// `object` is `object` or `namespaceObject`.
pub fn reads_selector(selector: &Selector, object: &str, reads: &mut Reads) {
    reads_entries(&selector.match_labels, object, "labels", reads);
    reads.selector(object, &Selector { match_labels: Labels::new(), ..selector.clone() });
}

impl Resources {
    pub fn tests_redacted_annotation(&self, object: &Value) -> bool {
        self.annotations.as_ref().is_some_and(|wanted| is_hidden(wanted, &metadata_map(object, "annotations")))
    }

    pub fn reads(&self, reads: &mut Reads) {
        let namespaces = self.namespaces.as_deref().unwrap_or_default();
        wildcard::reads(namespaces, &["namespace"], reads);
        // `namespaces` lists a Namespace by its own name.
        for patterns in [self.names.as_deref().unwrap_or_default(), self.single_name().unwrap_or_default(), namespaces]
        {
            wildcard::reads(patterns, &["object", "metadata", "name"], reads);
            wildcard::reads(patterns, &["object", "metadata", "generateName"], reads);
        }
        if let Some(wanted) = &self.annotations {
            reads_entries(wanted, "object", "annotations", reads);
        }
        if let Some(selector) = &self.selector {
            reads_selector(selector, "object", reads);
        }
        if let Some(selector) = &self.namespace_selector {
            reads_selector(selector, "namespaceObject", reads);
        }
    }

    /// The deprecated `name`, as a list like `names`.
    fn single_name(&self) -> Option<&[String]> {
        (!self.name.is_empty()).then_some(std::slice::from_ref(&self.name))
    }

    pub fn kinds(&self) -> &[KindPattern] {
        self.kinds.as_deref().unwrap_or_default()
    }

    pub fn tests_metadata(&self) -> bool {
        !self.name.is_empty() || listed(&self.names).is_some() || self.selector.is_some() || self.annotations.is_some()
    }

    fn has_no_conditions(&self) -> bool {
        let lists = self.kinds().is_empty() && listed(&self.namespaces).is_none() && listed(&self.operations).is_none();
        lists && !self.tests_metadata() && self.namespace_selector.is_none()
    }

    fn has_lists(&self) -> bool {
        self.kinds.is_some() || self.names.is_some() || self.namespaces.is_some() || self.operations.is_some()
    }

    fn matches_kind(&self, target: &Target) -> bool {
        self.kinds().is_empty() || self.kinds().iter().any(|kind| kind.covers(target))
    }

    fn matches_operation(&self, operation: Operation) -> bool {
        listed(&self.operations).is_none_or(|operations| operations.contains(&operation))
    }

    /// An exception looks at neither the operation nor a Namespace's `namespaceSelector`.
    fn mismatches(&self, request: &KyvernoRequest<'_>, in_exception: bool) -> Vec<String> {
        let review = request.review;
        let name = request.name();
        let target = &review.target;
        let mut reasons = Vec::new();
        if !in_exception && !self.matches_operation(target.operation) {
            let operations: Vec<&str> = self.operations.iter().flatten().map(Into::into).collect();
            reasons.push(format!("the operation {} is not among {}", target.operation, operations.join(", ")));
        }
        if !self.matches_kind(target) {
            let kinds: Vec<_> = self.kinds().iter().map(KindPattern::to_string).collect();
            let own = format!("{}/{}", target.parent.kind, target.subresource);
            reasons.push(format!("the kind {} is not among {}", own.trim_end_matches('/'), kinds.join(", ")));
        }
        let named = [
            ("name", self.single_name(), name),
            ("name", listed(&self.names), name),
            ("namespace", listed(&self.namespaces), if target.is_namespace() { name } else { &review.namespace }),
        ];
        for (what, patterns, own) in named {
            let unmet = patterns.filter(|patterns| !lists(patterns, own));
            reasons.extend(unmet.map(|patterns| format!("the {what} `{own}` is not among {}", patterns.join(", "))));
        }
        let own = |field| metadata_map(review.subject(), field);
        if self.annotations.as_ref().is_some_and(|wanted| !has_entries(wanted, &own("annotations"))) {
            reasons.push("the annotations do not match".to_owned());
        }
        if self.selector.as_ref().is_some_and(|selector| !selects(selector, &own("labels"))) {
            reasons.push("the selector does not match the labels".to_owned());
        }
        let unselected = match &self.namespace_selector {
            Some(_) if target.is_namespace() => (!in_exception && request.installation.since(11, 0))
                .then_some("a namespace selector never matches a Namespace"),
            Some(selector) => (!selects(selector, &request.namespace_labels()))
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
        if self.resources.tests_metadata() {
            // A name keeps the block from counting as empty.
            let name = "*".to_owned();
            block.resources = Resources { name, names: None, annotations: None, selector: None, ..block.resources };
        }
        block
    }

    /// As a block of an exception's `match`.
    pub fn excepts(&self, request: &KyvernoRequest<'_>) -> bool {
        !self.is_empty(request, true)
            && self.resources.mismatches(request, true).is_empty()
            && self.users.unmet(request).is_empty()
    }

    /// Before 1.18 an empty list was enough to make a block count, and it then matched everything.
    fn is_empty(&self, request: &KyvernoRequest<'_>, with_users: bool) -> bool {
        let has_lists = self.resources.has_lists() || (with_users && self.users.has_lists());
        let has_conditions = !self.resources.has_no_conditions() || (with_users && self.users.condition_count() > 0);
        !has_conditions && (!has_lists || request.installation.since(18, 0))
    }

    /// With no caller, the user conditions are dropped.
    pub fn mismatches(&self, request: &KyvernoRequest<'_>) -> Vec<String> {
        let with_users = request.review.caller.is_some();
        if self.is_empty(request, with_users) && request.installation.since(1, 3) {
            let why = if self.users.condition_count() > 0 {
                "asks only about the caller, who is not given"
            } else {
                "is empty"
            };
            return vec![format!("a block of its match {why}")];
        }
        let mut reasons = self.resources.mismatches(request, false);
        if with_users {
            reasons.extend(self.users.mismatches(request));
        }
        reasons
    }

    /// The whole block must hold. Before 1.1.3 any one user condition excluded a request, and so did the rest alone.
    pub fn excludes(&self, request: &KyvernoRequest<'_>) -> bool {
        let KyvernoRequest { installation, review, .. } = request;
        let resources = || self.resources.mismatches(request, false).is_empty();
        if !installation.since(1, 3) {
            return self.users.unmet(request).len() < self.users.condition_count()
                || (!self.resources.has_no_conditions() && resources());
        }
        let trusted = review.caller.as_ref().is_some_and(|caller| installation.trusts(caller));
        !self.is_empty(request, true) && resources() && (trusted || self.users.mismatches(request).is_empty())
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
        let (blocks, needs_one) = self.form();
        if needs_one { blocks.iter().any(test) } else { blocks.iter().all(test) }
    }

    pub fn watches(&self, target: &Target) -> bool {
        self.holds(|block| block.resources.matches_kind(target) && block.resources.matches_operation(target.operation))
    }

    pub fn lists_operations(&self) -> bool {
        self.blocks().iter().any(|block| listed(&block.resources.operations).is_some())
    }

    /// As a `match`: why it does not match the request.
    pub fn mismatch(&self, request: &KyvernoRequest<'_>) -> Option<String> {
        let (blocks, needs_one) = self.form();
        let reasons = blocks.iter().map(|block| block.mismatches(request));
        let failed: Vec<_> =
            reasons.filter(|reasons| !reasons.is_empty()).map(|reasons| reasons.join(" and ")).collect();
        let fails = if needs_one { failed.len() == blocks.len() } else { !failed.is_empty() };
        fails.then(|| failed.join(", and in another block "))
    }

    /// As an `exclude`.
    pub fn excludes(&self, request: &KyvernoRequest<'_>) -> bool {
        self.holds(|block| block.excludes(request))
    }

    /// As the `match` of an exception, which has no flat form.
    pub fn excepts(&self, request: &KyvernoRequest<'_>) -> bool {
        !self.is_flat() && self.holds(|block| block.excepts(request))
    }
}
