//! Modules that are compiled together, and the three ways to run them: on a request, on a partial one, and for a read set.

use std::collections::BTreeSet;
use std::num::{NonZeroU32, NonZeroUsize};

use regorus::{Engine, PolicyLengthConfig};
use serde_json::{Value, json};

use super::error::message;
use super::limits::{self, with_stack};
use super::module::Module;
use super::packages::Packages;
use super::partial::{self, Question};
use super::{builtins, reads};
use crate::admission::cache::reads::{Flow, Reads};
use crate::admission::partial::{Formula, Partial};

/// The rewritten text is longer than a module, and has each rule on one line.
const LENGTHS: PolicyLengthConfig =
    PolicyLengthConfig { max_col: NonZeroU32::MAX, max_file_bytes: NonZeroUsize::MAX, max_lines: NonZeroUsize::MAX };

/// The document under `data` that is not made by rules. Copies share it.
#[derive(Clone)]
pub struct Data(regorus::Value);

impl Data {
    /// Sets a value in the JSON that the data is made from, replacing anything on the path that is not an object.
    pub fn put<'a>(json: &mut Value, path: impl IntoIterator<Item = &'a str>, value: Value) {
        let mut place = json;
        for key in path {
            if !place.is_object() {
                *place = json!({});
            }
            place = &mut place[key];
        }
        *place = value;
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
        with_stack(|| {
            let mut engine = Engine::new();
            engine.set_rego_v0(true);
            engine.set_policy_length_config(LENGTHS);
            limits::limit_operations(&mut engine, limits::MAX_OPERATIONS);
            let mut called = BTreeSet::new();
            let mut trees = Vec::new();
            for module in modules {
                engine.add_policy(String::new(), module.rewritten.clone()).map_err(message)?;
                trees.push(module.tree.clone());
                called.extend(module.calls.iter().map(String::as_str));
            }
            builtins::install(&mut engine, called)?;
            let path: String = entry.iter().map(|part| format!("[{}]", json!(part))).collect();
            let query = format!("package kubereach__\nready = true\nresult = data{path}");
            engine.add_policy(String::new(), query).map_err(message)?;
            engine.add_data(data.0.clone()).map_err(message)?;
            // The first evaluation compiles, and every copy of the engine shares that work.
            engine.eval_rule("data.kubereach__.ready".to_owned()).map_err(message)?;
            let entry = [&["data".to_owned()], entry].concat();
            Ok(Self { engine, packages: Packages::new(trees), data: data.clone(), entry })
        })
    }

    /// Notes what the document may read, and gives its value. `data` is what lies there beside the rules.
    pub fn reads(&self, reads: &mut Reads, input: Flow, data: Flow) -> Flow {
        let followed = with_stack(|| reads::Reader::new(reads, &self.packages, input, data).document(&self.entry));
        followed.unwrap_or_else(|| reads.whole(&Flow::request()))
    }

    /// The condition on the input's free fields under which the document has the property that is asked about.
    pub fn evaluate_partial(&self, input: &Partial, question: &Question<'_>) -> Formula {
        with_stack(|| partial::answer(&self.packages, &self.data.0, &self.entry, input, question))
    }

    /// The document, if it is defined. The error is why that is unknown.
    pub fn evaluate(&self, input: Value) -> Result<Option<Value>, String> {
        with_stack(|| {
            let result = limits::evaluate(&self.engine, "data.kubereach__.result", &input.into())?;
            (result != regorus::Value::Undefined).then(|| serde_json::to_value(&result).map_err(message)).transpose()
        })
    }
}
