//! An expression's text, and its tree.

use std::sync::OnceLock;

use cel::{Env, IdedExpr};
use serde_json::Value;

/// In bytes. The parser takes time and stack in proportion.
const MAX_LENGTH: usize = 20_000;
const PARSER_STACK: usize = 48 << 20;

/// It is parsed when it is first needed, since most policies never meet a request.
pub struct Expression {
    pub text: String,
    tree: OnceLock<Result<IdedExpr, String>>,
}

impl Expression {
    pub fn new(text: &Value) -> Self {
        let text = text.as_str().map_or_else(|| text.to_string(), |text| text.trim().to_owned());
        Self { text, tree: OnceLock::new() }
    }

    /// Macros stay calls, for the evaluation to carry out. The error is why it does not parse.
    pub fn tree(&self) -> Result<&IdedExpr, &str> {
        let parse = || {
            if self.text.len() > MAX_LENGTH {
                return Err(format!("an expression is longer than {MAX_LENGTH} bytes"));
            }
            let parser = Env::default().parser().enable_ident_escape_syntax(true);
            parser.parse(&self.text).map_err(|errors| {
                let first = errors.errors.first().map_or("", |error| &error.msg);
                format!("an expression does not parse: {first:.200}")
            })
        };
        let tree = self.tree.get_or_init(|| stacker::maybe_grow(PARSER_STACK, PARSER_STACK, parse));
        tree.as_ref().map_err(String::as_str)
    }
}
