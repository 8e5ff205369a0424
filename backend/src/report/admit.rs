//! What `admit` prints.

use std::fmt::{self, Write};

use serde::Serialize;

use super::json::SCHEMA_VERSION;
use super::text::one_line;
use crate::admission::chain::admit::AdmitResponse;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Admitted {
    schema_version: u32,
    objects: Vec<AdmitResponse>,
}

impl Admitted {
    pub fn new(objects: Vec<AdmitResponse>) -> Self {
        Self { schema_version: SCHEMA_VERSION, objects }
    }

    pub fn text(&self) -> Result<String, fmt::Error> {
        let mut out = String::new();
        for answer in &self.objects {
            let slash = if answer.namespace.is_empty() { "" } else { "/" };
            let mut line = |text: String| writeln!(out, "{}", one_line(text.trim_end_matches([':', ' '])));
            line(format!("{} {}{slash}{}: {}", answer.kind, answer.namespace, answer.name, answer.verdict))?;
            for said in &answer.results {
                let rule = said.rule.as_ref().map(|rule| format!(", rule {rule}")).unwrap_or_default();
                let audit = if said.enforced { "" } else { " (not enforced)" };
                line(format!(
                    "  {:<9} {} {}{rule}{audit}: {}",
                    said.result.to_string(),
                    said.engine,
                    said.policy,
                    said.message
                ))?;
            }
            for other in &answer.unmatched {
                line(format!("  unmatched {} {}: {}", other.engine, other.policy, other.reason))?;
            }
            answer.patch.iter().try_for_each(|change| line(format!("  patch     {}", serde_json::json!(change))))?;
            if answer.results.is_empty() && answer.unmatched.is_empty() {
                line("  No policy in the input is about this kind.".to_owned())?;
            }
        }
        Ok(out)
    }
}
