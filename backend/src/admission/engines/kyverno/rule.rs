//! One rule of a ClusterPolicy or a Policy: what it matches, and whether its failure refuses a request.

use serde::Deserialize;
use serde_json::Value;

use super::api::typed;
use super::request::KyvernoRequest;
use super::selection::{Block, Selection, reads_selector, selects};
use crate::admission::cache::reads::Reads;
use crate::admission::lang::cel;
use crate::admission::lang::jmespath::wildcard;
use crate::admission::request::admission_request::{Operation, Target};
use crate::model::{Cluster, Kind, Selector};

/// Annotations can be long, and matching costs their length times the pattern's.
const MAX_PATTERN_BYTES: usize = 512;

pub struct Rule {
    pub name: String,
    /// For a generated rule, the kinds that it is made for.
    pub controllers: Option<Vec<Kind>>,
    pub selection: Selection,
    pub exclusion: Selection,
    /// The whole rule, whose other parts may hold variables anywhere.
    pub body: Value,
    /// Whether it is enforced where no override applies.
    pub enforced: bool,
    pub overrides: Vec<Override>,
    pub cel: Option<(cel::Rules, cel::Parameters)>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Override {
    action: Value,
    pub namespaces: Vec<String>,
    pub namespace_selector: Option<Selector>,
}

fn is_enforce(action: &Value) -> bool {
    action == "Enforce" || action == "enforce"
}

pub fn read_selection(value: &Value, field: &str) -> Result<Selection, String> {
    let selection: Selection = typed(value, field)?;
    let mut annotations = selection.blocks().iter().flat_map(|block| block.resources.annotations.iter().flatten());
    if annotations.any(|(_, pattern)| pattern.len() > MAX_PATTERN_BYTES && wildcard::has_wildcard(pattern)) {
        return Err(format!("in `{field}`, a wildcard is longer than {MAX_PATTERN_BYTES} bytes"));
    }
    Ok(selection)
}

impl Override {
    pub fn enforces(&self) -> bool {
        is_enforce(&self.action)
    }

    pub fn reads(&self, reads: &mut Reads) {
        reads.at(&["namespace"]);
        wildcard::reads(&self.namespaces, &["namespace"], reads);
        if let Some(selector) = &self.namespace_selector {
            reads_selector(selector, "namespaceObject", reads);
        }
    }

    /// Whether the namespace is listed, and whether it is selected, as far as the override asks.
    fn tests(&self, request: &KyvernoRequest<'_>) -> Vec<bool> {
        let namespace = &request.review.namespace;
        let listed = (!self.namespaces.is_empty()).then(|| wildcard::lists(&self.namespaces, namespace));
        let selected = self.namespace_selector.as_ref().map(|selector| selects(selector, &request.namespace_labels()));
        listed.into_iter().chain(selected).map(|holds| holds && !namespace.is_empty()).collect()
    }
}

impl Rule {
    pub fn read(body: Value, spec: &Value, cluster: &Cluster) -> Result<Self, String> {
        let name = body["name"].as_str().unwrap_or_default().to_owned();
        let within = |error| format!("the rule `{name}` cannot be read: {error}");
        let validate = &body["validate"];
        let mut overrides: Vec<Override> = typed(validate, "failureActionOverrides").map_err(within)?;
        if overrides.is_empty() {
            overrides = typed(spec, "validationFailureActionOverrides")?;
        }
        let actions =
            [&validate["failureAction"], &body["verifyImages"][0]["failureAction"], &spec["validationFailureAction"]];
        let enforced = actions.into_iter().find(|action| !action.is_null()).is_some_and(is_enforce);
        let cel = validate["cel"].is_object().then(|| {
            let cel = &validate["cel"];
            let mut expressions = cel["expressions"].clone();
            for expression in expressions.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
                expression.entry("message").or_insert_with(|| validate["message"].clone());
            }
            let rules = cel::Rules::new(&body["celPreconditions"], &cel["variables"], &expressions);
            (rules, cel::Parameters::new(cluster, &cel["paramKind"], &cel["paramRef"]))
        });
        Ok(Self {
            controllers: None,
            selection: read_selection(&body, "match").map_err(within)?,
            exclusion: read_selection(&body, "exclude").map_err(within)?,
            enforced,
            overrides,
            cel,
            name,
            body,
        })
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.selection.blocks().iter().chain(self.exclusion.blocks())
    }

    pub fn validates(&self) -> bool {
        self.body["validate"].is_object() || self.body["verifyImages"].is_array()
    }

    /// A rule with `targets` changes other objects, later.
    pub fn mutates(&self) -> bool {
        self.body["mutate"].is_object() && self.body["mutate"]["targets"].is_null()
    }

    pub fn can_refuse(&self) -> bool {
        self.validates() && (self.enforced || self.overrides.iter().any(Override::enforces))
    }

    pub fn applies_to_kind(&self, target: &Target) -> bool {
        let is_target = |kind: &Kind| <&str>::from(*kind) == target.parent.kind;
        self.controllers.as_ref().is_none_or(|controllers| controllers.iter().any(is_target))
    }

    pub fn watches(&self, target: &Target) -> bool {
        self.applies_to_kind(target) && self.selection.watches(target) && self.is_registered_for(target.operation)
    }

    fn is_registered_for(&self, operation: Operation) -> bool {
        let writes = matches!(operation, Operation::Create | Operation::Update);
        self.body["validate"].is_object() || writes || self.selection.lists_operations()
    }

    /// Why it does not match the request.
    pub fn mismatch(&self, request: &KyvernoRequest<'_>) -> Option<String> {
        let operation = request.review.target.operation;
        if let Some(reason) = self.selection.mismatch(request) {
            Some(reason)
        } else if !self.is_registered_for(operation) {
            Some(format!("it is not registered for {operation}"))
        } else if self.exclusion.excludes(request) {
            Some("its exclude matches the request".to_owned())
        } else {
            None
        }
    }

    /// The first override that applies decides. Kyverno decides twice, and refuses only if both say Enforce. The first
    /// time an override applies if its list or its selector holds, and the second time only if both do.
    pub fn enforces(&self, request: &KyvernoRequest<'_>) -> bool {
        let decide = |applies: fn(&[bool]) -> bool| {
            self.overrides.iter().find(|each| applies(&each.tests(request))).map_or(self.enforced, Override::enforces)
        };
        decide(|tests| tests.is_empty() || tests.contains(&true)) && decide(|tests| !tests.contains(&false))
    }
}
