//! A ConstraintTemplate's code, in Rego or CEL.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::installation::Installation;
use crate::admission::cache::reads::{Flow, Keys, Reads};
use crate::admission::lang::cel::Rules;
use crate::admission::lang::rego;
use crate::admission::lang::rego::{Data, Module, OnConflict, Program, Property, Question};
use crate::admission::partial::{Formula, Partial, PartialRequest};
use crate::admission::policy::RuleStatus;
use crate::admission::request::admission_request::AdmissionRequest;
use crate::authz::Rbac;
use crate::model::{Cluster, ObjectId};

pub const TEMPLATES_GROUP: &str = "templates.gatekeeper.sh";
/// The API group of the kinds that templates define.
pub const CONSTRAINTS_GROUP: &str = "constraints.gatekeeper.sh";

enum Code {
    Cel {
        rules: Rules,
        fails_closed: bool,
    },
    /// With what is known of its `data`.
    Rego(Box<Program>, Flow),
}

pub struct Template {
    pub object: ObjectId,
    pub logic: String,
    /// The OpenAPI schema of a constraint's parameters.
    schema: Value,
    /// The error is why it cannot be run.
    code: Result<Code, String>,
}

/// The templates that have constraints, by the kind that each defines.
pub fn all(cluster: &Cluster, installation: &Installation) -> BTreeMap<String, Arc<Template>> {
    let inventory = LazyCell::new(|| installation.inventory(cluster));
    let templates = cluster.all(TEMPLATES_GROUP, "ConstraintTemplate").filter_map(|(id, object)| {
        let template = object.to_value();
        let definition = &template["spec"]["crd"]["spec"];
        let target = &template["spec"]["targets"][0];
        let kind = definition["names"]["kind"].as_str()?;
        cluster.all(CONSTRAINTS_GROUP, kind).next()?;
        let source =
            |engine: &str| Some(&target["code"].as_array()?.iter().find(|code| code["engine"] == engine)?["source"]);
        // Where a template has both, Gatekeeper runs only the CEL.
        let compiled = match source("K8sNativeValidation") {
            Some(source) => Ok(compile_cel(source)),
            None => compile_rego(source("Rego").unwrap_or(target), || (*inventory).clone()),
        };
        let (code, logic) = match compiled {
            Ok((code, logic)) => (Ok(code), logic),
            Err(cause) => (Err(format!("the Rego of its template cannot be run: {cause}")), String::new()),
        };
        let schema = definition["validation"]["openAPIV3Schema"].clone();
        Some((kind.to_owned(), Arc::new(Template { object: id, logic, schema, code })))
    });
    templates.collect()
}

fn compile_cel(source: &Value) -> (Code, String) {
    let predefined = [
        json!({"name": "anyObject", "expression": "object == null ? oldObject : object"}),
        json!({"name": "params", "expression": "params.?spec.?parameters.orValue(null)"}),
    ];
    let variables = predefined.into_iter().chain(source["variables"].as_array().into_iter().flatten().cloned());
    let rules = Rules::new(&source["matchConditions"], &variables.collect(), &source["validations"]);
    let logic = rules.logic();
    (Code::Cel { rules, fails_closed: source["failurePolicy"] != "Ignore" }, logic)
}

fn compile_rego(source: &Value, inventory: impl FnOnce() -> (Data, Flow)) -> Result<(Code, String), String> {
    let main = Module::parse(source["rego"].as_str().ok_or("there is none")?)?;
    let libraries = source["libs"].as_array().into_iter().flatten().filter_map(Value::as_str).map(Module::parse);
    let entry = [main.package().to_vec(), vec!["violation".to_owned()]].concat();
    let modules: Vec<Module> = std::iter::once(Ok(main)).chain(libraries).collect::<Result<_, _>>()?;
    let logic = modules.iter().map(Module::logic).collect::<Vec<_>>().join("\n");
    let (data, known) = if logic.contains("inventory") { inventory() } else { (json!({}).into(), Flow::computed()) };
    Ok((Code::Rego(Box::new(Program::new(&modules, &data, &entry)?), known), logic))
}

impl Template {
    pub fn error(&self) -> Option<&str> {
        match &self.code {
            Ok(Code::Cel { rules, .. }) => rules.syntax_error(),
            Ok(Code::Rego(..)) => None,
            Err(cause) => Some(cause),
        }
    }

    pub fn fill_defaults(&self, constraint: &mut Value) {
        let schema = json!({"properties": {"spec": {"properties": {"parameters": self.schema}}}});
        fill_defaults(&schema, constraint);
    }

    pub fn reads(&self, reads: &mut Reads, constraint: &Value, installation: &Installation) {
        match &self.code {
            Ok(Code::Cel { rules, .. }) => rules.reads(reads, &Flow::constant(constraint.clone())),
            Ok(Code::Rego(program, data)) => {
                let input = [("review", Flow::request()), ("parameters", Flow::constant(parameters(constraint)))];
                let keys = || Keys::of(&format!("{} {}", self.logic, parameters(constraint)));
                let stored = if self.logic.contains("inventory") {
                    reads.stored(|| (installation.sources(), keys()))
                } else {
                    None
                };
                // All that counts is whether there is a violation, and whether its `msg` is text.
                let violations = program.reads(reads, Flow::record(input), stored.unwrap_or_else(|| data.clone()));
                let violation = reads.items(&violations);
                reads.field(&violation, "msg");
            }
            Err(_) => {}
        }
    }

    /// The condition under which it finds no violation.
    pub fn admits_if(&self, rbac: Rbac<'_>, request: &PartialRequest<'_>, constraint: &Value) -> Formula {
        let program = match &self.code {
            Ok(Code::Cel { rules, fails_closed }) => return rules.admits_if(rbac, request, constraint, *fails_closed),
            Ok(Code::Rego(program, _)) => program,
            Err(_) => return Formula::unknown("a ConstraintTemplate that cannot be run"),
        };
        let mut review = rego::partial_request(request);
        review.insert("object".to_owned(), request.subject());
        review.extend(namespace_fields(request.example).map(|(key, field)| (key.to_owned(), field.into())));
        let input =
            [("review".to_owned(), Partial::map(review)), ("parameters".to_owned(), parameters(constraint).into())];
        // Gatekeeper answers an error in a template with a denial.
        let question = Question {
            keys: &[],
            property: Property::HasObjectWithString("msg"),
            on_conflict: OnConflict::EitherAnswer,
        };
        !program.evaluate_partial(&Partial::map(input), &question)
    }

    pub fn evaluate(&self, rbac: Rbac<'_>, review: &AdmissionRequest, constraint: &Value) -> (RuleStatus, String) {
        let program = match &self.code {
            Ok(Code::Cel { rules, fails_closed }) => {
                return rules.evaluate(rbac, review, constraint).status(*fails_closed);
            }
            Ok(Code::Rego(program, _)) => program,
            Err(cause) => return (RuleStatus::Unknown, cause.clone()),
        };
        let mut request = rego::request(review);
        request["object"] = review.subject().clone();
        for (key, field) in namespace_fields(review) {
            request[key] = field;
        }
        match program.evaluate(json!({"review": request, "parameters": parameters(constraint)})) {
            Ok(Some(Value::Array(violations))) => {
                let messages: Option<Vec<&str>> =
                    violations.iter().map(|violation| violation["msg"].as_str()).collect();
                match messages {
                    Some(messages) if messages.is_empty() => (RuleStatus::Pass, String::new()),
                    Some(messages) => (RuleStatus::Fail, messages.join("; ")),
                    None => (RuleStatus::Unknown, "a violation has no `msg`".to_owned()),
                }
            }
            Ok(_) => (RuleStatus::Unknown, "its `violation` is not a set".to_owned()),
            Err(cause) => (RuleStatus::Unknown, cause),
        }
    }
}

/// What Gatekeeper adds to the request for an object in a namespace.
fn namespace_fields(review: &AdmissionRequest) -> impl Iterator<Item = (&'static str, Value)> {
    let namespace = &*review.namespace_object;
    let fields = || [("namespaceObject", namespace.clone()), ("_unstable", json!({"namespace": namespace}))];
    review.target.namespaced.then(fields).into_iter().flatten()
}

fn parameters(constraint: &Value) -> Value {
    constraint.pointer("/spec/parameters").filter(|given| !given.is_null()).cloned().unwrap_or_else(|| json!({}))
}

/// As the API server does for a custom resource: a default is set only within an object that is there.
fn fill_defaults(schema: &Value, value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| fill_defaults(&schema["items"], item)),
        Value::Object(fields) => {
            for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                if let Some(default) = property.get("default") {
                    fields.entry(name).or_insert_with(|| default.clone());
                }
                if let Some(field) = fields.get_mut(name) {
                    fill_defaults(property, field);
                }
            }
        }
        _ => {}
    }
}
