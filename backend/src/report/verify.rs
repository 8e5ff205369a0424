//! What `verify` prints.

use std::fmt::{self, Write};

use serde::{Serialize, Serializer};

use super::json::{self, SCHEMA_VERSION};
use super::text::{counted, one_line, question};
use crate::attack::Status;
use crate::model::Name;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    #[strum(to_string = "confirmed")]
    Confirmed,
    /// The server refused nothing, but could not be asked everything.
    #[strum(to_string = "partly confirmed")]
    PartlyConfirmed,
    #[strum(to_string = "not checked")]
    NotChecked,
    #[strum(to_string = "denied")]
    Denied,
}

impl Verdict {
    /// The verdict on a whole that needs all of its parts.
    pub fn of_all(parts: impl IntoIterator<Item = Self>) -> Self {
        let both = |one, other| match (one, other) {
            (Self::Denied, _) | (_, Self::Denied) => Self::Denied,
            _ if one == other => one,
            _ => Self::PartlyConfirmed,
        };
        parts.into_iter().reduce(both).unwrap_or(Self::NotChecked)
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verification<'a> {
    schema_version: u32,
    /// The best path's, in the snapshot.
    #[serde(serialize_with = "serialize_status")]
    status: Status,
    /// The best path's, on the cluster.
    verdict: Verdict,
    paths: Vec<VerifiedPath<'a>>,
}

impl<'a> Verification<'a> {
    pub fn new(paths: Vec<VerifiedPath<'a>>) -> Self {
        let best = paths.first().map(|best| (best.status, best.verdict));
        let (status, verdict) = best.unwrap_or((Status::None, Verdict::NotChecked));
        Self { schema_version: SCHEMA_VERSION, status, verdict, paths }
    }
}

#[derive(Serialize)]
pub struct VerifiedPath<'a> {
    #[serde(serialize_with = "serialize_status")]
    pub status: Status,
    pub verdict: Verdict,
    pub steps: Vec<VerifiedStep<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct VerifiedStep<'a> {
    pub technique: &'a str,
    pub variant: &'a str,
    pub actor: &'a Name,
    pub summary: &'a str,
    #[serde(serialize_with = "serialize_status")]
    pub status: Status,
    pub verdict: Verdict,
    pub checks: Vec<Check>,
}

fn serialize_status<S: Serializer>(status: &Status, output: S) -> Result<S::Ok, S::Error> {
    json::Status::from(*status).serialize(output)
}

/// One question, which was put to the server or could not be.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    /// What was sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    pub verdict: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub denied_by: Option<String>,
    /// The server's words, or why there are none.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
}

impl Check {
    pub fn confirmed(reason: &str) -> Self {
        Self { request: None, verdict: Verdict::Confirmed, denied_by: None, reason: reason.to_owned() }
    }

    pub fn denied(by: &str, reason: &str) -> Self {
        Self { verdict: Verdict::Denied, denied_by: Some(by.to_owned()), ..Self::confirmed(reason) }
    }

    pub fn not_checked(reason: &str) -> Self {
        Self { verdict: Verdict::NotChecked, ..Self::confirmed(reason) }
    }

    pub fn of(self, request: &impl fmt::Display) -> Self {
        Self { request: Some(request.to_string()), ..self }
    }
}

pub fn plan(requests: &[String]) -> String {
    let lines = requests.iter().map(|request| format!("\n  {}", one_line(request)));
    let heading = "At most these requests are sent. None changes anything or returns a credential:";
    if requests.is_empty() {
        "There is nothing to send.".to_owned()
    } else {
        heading.to_owned() + &lines.collect::<String>()
    }
}

pub fn text(report: &Verification<'_>, from: &[Name], to: &Name) -> Result<String, fmt::Error> {
    let mut out = String::new();
    let question = question(from, to);
    if report.paths.is_empty() {
        return Ok(format!("{question}: none\nThe snapshot has no path, so there is nothing to verify."));
    }
    writeln!(out, "{question}: {}", report.verdict)?;
    if report.verdict == Verdict::Denied {
        writeln!(
            out,
            "That is the verdict on the best path alone. Another may be open: `--limit` sets how many are checked."
        )?;
    }
    for (number, path) in (1..).zip(&report.paths) {
        let steps = counted(path.steps.len(), "step");
        writeln!(out, "\nPATH {number}: {} ({} in the snapshot), {steps}", path.verdict, path.status)?;
        for (number, verified) in (1..).zip(&path.steps) {
            step(&mut out, number, verified)?;
        }
    }
    Ok(out)
}

fn step(out: &mut String, number: usize, step: &VerifiedStep<'_>) -> fmt::Result {
    let by = step.checks.iter().find_map(|check| check.denied_by.as_ref()).map(|by| format!(" by {by}"));
    let title = format!("{} [{}]: {}{}", step.summary, step.technique, step.verdict, by.unwrap_or_default());
    writeln!(out, "{number:>3}. {}", one_line(&title))?;
    for check in &step.checks {
        let mut label = check.verdict.to_string();
        for line in check.request.iter().chain([&check.reason]).filter(|line| !line.is_empty()) {
            writeln!(out, "     {:<11}  {}", std::mem::take(&mut label), one_line(line))?;
        }
    }
    Ok(())
}
