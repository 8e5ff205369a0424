//! Who counts as a tenant, an add-on, or an expected administrator.

mod add_ons;
mod expected;

use serde_json::Value;

use crate::program::items;

/// The kind of foothold of a subject that has a path or a finding.
fn foothold_kind<'a>(scan: &'a Value, subject: &str) -> &'a str {
    let mut risks = items(&scan["exposure"]).iter().chain(items(&scan["findings"]));
    let risk = risks.find(|risk| risk["subject"] == subject).unwrap_or_else(|| panic!("{subject} has no risk"));
    risk["standing"].as_str().unwrap()
}

#[track_caller]
fn assert_foothold_kind(scan: &Value, expected: &str, subjects: &[&str]) {
    for subject in subjects {
        assert_eq!(foothold_kind(scan, subject), expected, "{subject}");
    }
}
