//! Runs Rego within bounds.
//!
//! regorus parses a module, and evaluates a rewritten copy of it. The copy does what OPA does where regorus would
//! differ, and reports its work to a meter.

mod builtins;
mod glob;
mod meter;
mod module;
mod packages;
mod partial;
mod reads;
mod repair;
mod rewrite;
mod terms;

use std::collections::{BTreeMap, BTreeSet};
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use regorus::utils::limits::ExecutionTimerConfig;
use regorus::{Engine, PolicyLengthConfig};
use serde_json::{Value, json};

use crate::admission::cache::reads::{Flow, Reads};
use crate::admission::partial::{Formula, Partial, PartialRequest};
use crate::admission::request::admission_request::AdmissionRequest;
pub use module::Module;
use packages::Packages;
pub use partial::{OnConflict, Property, Question};

/// Only a backstop: the meter's steps run out long before.
const TIME: Duration = Duration::from_secs(10);
const STACK: usize = 48 << 20;
/// The rewritten text is longer than a module, and has each rule on one line.
const LENGTHS: PolicyLengthConfig =
    PolicyLengthConfig { max_col: NonZeroU32::MAX, max_file_bytes: NonZeroUsize::MAX, max_lines: NonZeroUsize::MAX };

/// The document under `data` that is not made by rules. Copies share it.
#[derive(Clone)]
pub struct Data(regorus::Value);

impl Data {
    /// Sets a value in the JSON that the data is made from, in place of whatever is in its way.
    pub fn put<'a>(json: &mut Value, path: impl IntoIterator<Item = &'a str>, value: Value) {
        *path.into_iter().fold(json, |outer, key| {
            if !outer.is_object() {
                *outer = json!({});
            }
            &mut outer[key]
        }) = value;
    }
}

impl From<Value> for Data {
    fn from(json: Value) -> Self {
        Self(json.into())
    }
}

/// Modules that are compiled together, with the path of the document that they are asked for.
pub struct Program {
    engine: Engine,
    packages: Packages,
    data: Data,
    /// From `data` on.
    entry: Vec<String>,
}

impl Program {
    /// The error is why they cannot be compiled.
    pub fn new<'a>(
        modules: impl IntoIterator<Item = &'a Module>,
        data: &Data,
        entry: &[String],
    ) -> Result<Self, String> {
        stacker::maybe_grow(STACK, STACK, || {
            let mut engine = Engine::new();
            engine.set_rego_v0(true);
            engine.set_policy_length_config(LENGTHS);
            engine.set_execution_timer_config(ExecutionTimerConfig { limit: TIME, check_interval: NonZeroU32::MIN });
            let (mut called, mut trees) = (BTreeSet::new(), Vec::new());
            for module in modules {
                engine.add_policy(String::new(), module.rewritten.clone()).map_err(cause)?;
                trees.push(module.tree.clone());
                called.extend(module.calls.iter().map(String::as_str));
            }
            builtins::install(&mut engine, called)?;
            let path: String = entry.iter().map(|part| format!("[{}]", json!(part))).collect();
            let query = format!("package kubereach__\nready = true\nresult = data{path}");
            engine.add_policy(String::new(), query).map_err(cause)?;
            engine.add_data(data.0.clone()).map_err(cause)?;
            // The first evaluation compiles, and every copy of the engine shares that work.
            engine.eval_rule("data.kubereach__.ready".to_owned()).map_err(cause)?;
            let entry = [&["data".to_owned()], entry].concat();
            Ok(Self { engine, packages: Packages::new(trees), data: data.clone(), entry })
        })
    }

    /// Notes what the document may read, and gives its value. `data` is what lies there beside the rules.
    pub fn reads(&self, reads: &mut Reads, input: Flow, data: Flow) -> Flow {
        let followed =
            reads::Reader { reads, trees: &self.packages.trees, input, data, depth: 0 }.document(&self.entry);
        followed.unwrap_or_else(|| reads.whole(&Flow::request()))
    }

    /// The condition on the input's free fields under which the document has the property that is asked about.
    pub fn evaluate_partial(&self, input: &Partial, question: &Question<'_>) -> Formula {
        stacker::maybe_grow(STACK, STACK, || {
            partial::answer(&self.packages, &self.data.0, &self.entry, input, question)
        })
    }

    /// The document, if it is defined. The error is why that is unknown.
    pub fn evaluate(&self, input: Value) -> Result<Option<Value>, String> {
        stacker::maybe_grow(STACK, STACK, || {
            let mut engine = self.engine.clone();
            engine.set_input(input.into());
            let result = meter::metered(|| {
                let result = engine.eval_rule("data.kubereach__.result".to_owned()).map_err(cause)?;
                meter::weigh(&result).map_err(cause)?;
                Ok(result)
            })?;
            (result != regorus::Value::Undefined).then(|| serde_json::to_value(&result).map_err(cause)).transpose()
        })
    }
}

/// The `request` of an AdmissionReview. If its caller is not known, a policy that reads of it gets no further.
pub fn request(review: &AdmissionRequest) -> Value {
    let mut request = review.to_json();
    if review.caller.is_none() {
        request["userInfo"] = json!({"username": meter::SOMEONE, "groups": [meter::SOMEONE]});
    }
    request
}

/// The fields of the `request` of an AdmissionReview, for partial evaluation.
pub fn partial_request(request: &PartialRequest<'_>) -> BTreeMap<String, Partial> {
    let whole = request.to_partial();
    let example = request.example.to_json();
    let keys = example.as_object().into_iter().flat_map(|fields| fields.keys()).map(String::as_str).chain(["name"]);
    let mut fields: BTreeMap<String, Partial> = keys.map(|key| (key.to_owned(), whole.get(key))).collect();
    if request.example.caller.is_none() {
        fields.insert("userInfo".to_owned(), Partial::unknown("who sends the request"));
    }
    fields
}

/// regorus draws the line of source above its message, and that line is a rewritten one.
fn cause(error: impl ToString) -> String {
    let text = error.to_string();
    let message = text.rsplit("error: ").next().and_then(|message| message.trim().lines().next()).unwrap_or_default();
    format!("{:.200}", message.split(" (path [").next().unwrap_or(message))
}
