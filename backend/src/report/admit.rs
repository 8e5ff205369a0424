//! `admit` for a terminal.

use std::fmt::{self, Write};

use super::text::one_line;
use crate::admission::chain::admit::AdmitResponse;

pub fn text(responses: &[AdmitResponse]) -> Result<String, fmt::Error> {
    let mut out = String::new();
    for response in responses {
        let mut line = |text: String| writeln!(out, "{}", one_line(text.trim_end_matches([':', ' '])));
        let slash = if response.namespace.is_empty() { "" } else { "/" };
        line(format!("{} {}{slash}{}: {}", response.kind, response.namespace, response.name, response.verdict))?;
        for report in &response.results {
            let result = report.result.to_string();
            let rule = report.rule.as_ref().map(|rule| format!(", rule {rule}")).unwrap_or_default();
            let audit = if report.enforced { "" } else { " (not enforced)" };
            line(format!("  {result:<9} {} {}{rule}{audit}: {}", report.engine, report.policy, report.message))?;
        }
        for unmatched in &response.unmatched {
            line(format!("  unmatched {} {}: {}", unmatched.engine, unmatched.policy, unmatched.reason))?;
        }
        for operation in response.patch.iter() {
            line(format!("  patch     {}", serde_json::json!(operation)))?;
        }
        if response.results.is_empty() && response.unmatched.is_empty() {
            line("  No policy in the input is about this kind.".to_owned())?;
        }
    }
    Ok(out)
}
