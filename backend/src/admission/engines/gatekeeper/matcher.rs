//! The `match` of a constraint or a mutator.

use serde::Deserialize;
use serde_json::Value;
use wildmatch::WildMatch;

use crate::admission::cache::reads::Reads;
use crate::admission::partial::{Formula, Partial, PartialRequest, Pattern};
use crate::admission::policy::Exemption;
use crate::admission::request::admission_request::{AdmissionRequest, GroupVersionKind, metadata_map};
use crate::admission::request::matching::Matching;
use crate::model::{Selector, drop_nulls};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Kinds {
    #[serde(alias = "groups")]
    api_groups: Vec<String>,
    pub kinds: Vec<String>,
}

impl Kinds {
    pub fn has(&self, kind: &GroupVersionKind) -> bool {
        let lists = |list: &[String], item: &str| list.is_empty() || list.iter().any(|own| own == "*" || own == item);
        lists(&self.api_groups, &kind.group) && lists(&self.kinds, &kind.kind)
    }
}

/// Every field that is given must hold.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Matcher {
    pub kinds: Vec<Kinds>,
    pub scope: String,
    pub namespaces: Vec<String>,
    excluded_namespaces: Vec<String>,
    label_selector: Option<Selector>,
    namespace_selector: Option<Selector>,
    name: String,
    source: String,
    /// Why it cannot be read. It then matches everything.
    #[serde(skip)]
    pub error: Option<String>,
}

pub fn any_matches(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new(pattern).matches(name))
}

/// The condition under which one of the patterns matches the request's namespace, or the name of its Namespace.
pub fn any_matches_namespace_if(patterns: &[String], request: &PartialRequest<'_>) -> Formula {
    if request.example.target.is_namespace() {
        Formula::any(patterns.iter().map(|pattern| request.name.matches(&Pattern::wildcard(pattern))))
    } else {
        any_matches(patterns, &request.example.namespace).into()
    }
}

pub fn reads_namespace(patterns: &[String], reads: &mut Reads) {
    let patterns: Vec<WildMatch> = patterns.iter().map(|pattern| WildMatch::new(pattern)).collect();
    reads.test_at(&["namespace"], move |name| patterns.iter().any(|pattern| pattern.matches(name)));
}

impl Matcher {
    pub fn new(json: &Value) -> Self {
        let mut json = json.clone();
        drop_nulls(&mut json);
        let unreadable = |error| Self { error: Some(format!("`match` cannot be read: {error}")), ..Self::default() };
        Option::<Self>::deserialize(json).map_or_else(unreadable, Option::unwrap_or_default)
    }

    /// It goes by the submitted object, so a constraint on pods sees neither an eviction nor an exec.
    pub fn matches_kind(&self, kind: &GroupVersionKind) -> bool {
        self.kinds.is_empty() || self.kinds.iter().any(|kinds| kinds.has(kind))
    }

    /// Why it does not match the request. Either the object or the old one may match.
    pub fn mismatch(&self, review: &AdmissionRequest) -> Option<&'static str> {
        let reason = self.object_mismatch(review, review.subject())?;
        (review.old_object.is_null() || self.object_mismatch(review, &review.old_object).is_some()).then_some(reason)
    }

    /// A Namespace is matched by its own name and labels. Other cluster-scoped objects pass every test of the namespace.
    fn object_mismatch(&self, review: &AdmissionRequest, object: &Value) -> Option<&'static str> {
        let target = &review.target;
        let namespace = &review.namespace;
        let has_namespace = target.namespaced || target.is_namespace();
        let selects = |selector: &Option<Selector>, object| {
            selector.as_ref().is_none_or(|selector| selector.matches(&metadata_map(object, "labels")))
        };
        let is_listed = self.namespaces.is_empty() || any_matches(&self.namespaces, namespace);
        let namespace_object = if target.is_namespace() { object } else { &review.namespace_object };
        let tests = [
            (self.matches_kind(&target.submitted), "its kinds do not include the object's"),
            (self.scope != if target.namespaced { "Cluster" } else { "Namespaced" }, "its scope leaves the object out"),
            (!has_namespace || is_listed, "its namespaces do not include the object's"),
            (!has_namespace || !any_matches(&self.excluded_namespaces, namespace), "it excludes the namespace"),
            (selects(&self.label_selector, object), "its label selector leaves the object out"),
            (
                !has_namespace || selects(&self.namespace_selector, namespace_object),
                "its namespace selector leaves the namespace out",
            ),
            (self.matches_name(object), "it is for another name"),
            (self.source != "Generated", "it is only for the objects that Gatekeeper expands from others"),
        ];
        tests.into_iter().find(|(holds, _)| !holds).map(|(_, reason)| reason)
    }

    /// A generated name matches only a pattern that leaves its end open.
    fn matches_name(&self, object: &Value) -> bool {
        let matches =
            |field: &str| WildMatch::new(&self.name).matches(object["metadata"][field].as_str().unwrap_or_default());
        self.name.is_empty() || matches("name") || (self.name.ends_with('*') && matches("generateName"))
    }

    /// The condition under which there is no [mismatch](Self::mismatch).
    pub fn matches_if(&self, request: &PartialRequest<'_>) -> Formula {
        let new = self.matches_object_if(request, &request.subject());
        if request.example.old_object.is_null() {
            return new;
        }
        new.or(self.matches_object_if(request, &request.old_object()))
    }

    fn matches_object_if(&self, request: &PartialRequest<'_>, object: &Partial) -> Formula {
        let target = &request.example.target;
        let other_scope = if target.namespaced { "Cluster" } else { "Namespaced" };
        if !self.matches_kind(&target.submitted) || self.scope == other_scope || self.source == "Generated" {
            return Formula::FALSE;
        }
        let selects = |selector: &Option<Selector>, object: &Partial| match selector {
            Some(selector) => object.at(&["metadata", "labels"]).is_selected_by(selector),
            None => Formula::TRUE,
        };
        let mut conditions = vec![selects(&self.label_selector, object), self.matches_name_if(object)];
        if target.namespaced || target.is_namespace() {
            if !self.namespaces.is_empty() {
                conditions.push(any_matches_namespace_if(&self.namespaces, request));
            }
            conditions.push(!any_matches_namespace_if(&self.excluded_namespaces, request));
            let namespace: Partial =
                if target.is_namespace() { object.clone() } else { (*request.example.namespace_object).clone().into() };
            conditions.push(selects(&self.namespace_selector, &namespace));
        }
        Formula::all(conditions)
    }

    fn matches_name_if(&self, object: &Partial) -> Formula {
        if self.name.chars().all(|character| character == '*') {
            return Formula::TRUE;
        }
        let matches = |field: &str| object.at(&["metadata", field]).matches(&Pattern::wildcard(&self.name));
        matches("name").or(Formula::from(self.name.ends_with('*')).and(matches("generateName")))
    }

    pub fn reads(&self, reads: &mut Reads) {
        self.selectors().reads(reads);
        for patterns in [&self.namespaces, &self.excluded_namespaces] {
            reads_namespace(patterns, reads);
        }
        if self.name.is_empty() {
            return;
        }
        for field in ["name", "generateName"] {
            let pattern = WildMatch::new(&self.name);
            reads.test_at(&["object", "metadata", field], move |name| pattern.matches(name));
        }
    }

    pub fn exemptions(&self) -> Vec<Exemption> {
        let mut exemptions = self.selectors().exemptions();
        if !self.name.is_empty() {
            exemptions.push(Exemption::Name("other".to_owned()));
        }
        exemptions
    }

    fn selectors(&self) -> Matching {
        Matching {
            namespace_selector: self.namespace_selector.clone(),
            object_selector: self.label_selector.clone(),
            ..Matching::default()
        }
    }
}
