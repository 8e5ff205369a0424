//! Results for a terminal.

mod scan;

use std::fmt::{self, Write};

use comfy_table::{Table, presets};

pub use super::escape::{one_line, printable};
use super::json::Paths;
use crate::model::Name;
use crate::path::PathStep;
pub use scan::scan;

/// How many names a line lists before it only counts.
const LISTED: usize = 4;

pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    let rows = rows.into_iter().map(|row| row.map(|cell| one_line(&cell)));
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

/// Such as "a, b, c, d and 7 more".
pub fn some_of(names: impl ExactSizeIterator<Item = impl ToString>) -> String {
    let more = names.len().saturating_sub(LISTED);
    let listed = names.take(LISTED).map(|name| one_line(&name.to_string())).collect::<Vec<_>>().join(", ");
    if more == 0 { listed } else { format!("{listed} and {more} more") }
}

/// Such as "1 node" and "2 nodes".
pub fn counted(count: usize, noun: &str) -> String {
    match (count, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{count} {stem}ies"),
        _ => format!("{count} {noun}s"),
    }
}

/// Says that the snapshot is partial, if it is.
pub fn partial(lacks: &[String]) -> Option<String> {
    let sentence = || format!("The snapshot is partial, so paths and findings may be missing: {}.", lacks.join("; "));
    (!lacks.is_empty()).then(sentence)
}

/// Such as "node:a + user:b -> cluster-admin".
pub(super) fn question(from: &[Name], to: &Name) -> String {
    one_line(&format!("{} -> {to}", from.iter().map(Name::to_string).collect::<Vec<_>>().join(" + ")))
}

pub(super) fn assumptions(out: &mut String, assumptions: &[String]) -> fmt::Result {
    writeln!(out, "\nASSUMPTIONS")?;
    assumptions.iter().try_for_each(|assumption| writeln!(out, "- {}", one_line(assumption)))
}

pub fn paths(report: &Paths<'_>, from: &[Name], to: &Name) -> Result<String, fmt::Error> {
    let mut out = format!("{}: {}\n", question(from, to), report.status);
    partial(&report.lacks).iter().try_for_each(|partial| writeln!(out, "{}", one_line(partial)))?;
    if report.paths.is_empty() {
        writeln!(out, "No path by the modelled techniques, even with the guards ignored.")?;
    }
    for (number, path) in (1..).zip(&report.paths) {
        writeln!(out, "\nPATH {number}: {}, {}", path.status, counted(path.steps.len(), "step"))?;
        path.steps.iter().enumerate().try_for_each(|(index, one)| step(&mut out, index, one))?;
    }
    assumptions(&mut out, report.assumptions)?;
    Ok(out)
}

fn step(out: &mut String, index: usize, step: &PathStep) -> fmt::Result {
    let needs: Vec<String> = step.needs.iter().map(|need| (need + 1).to_string()).collect();
    let after = if needs.is_empty() { String::new() } else { format!(", after {}", needs.join(", ")) };
    writeln!(out, "{:>3}. {} [{}, {}{after}]", index + 1, one_line(&step.summary), step.technique, step.status)?;
    let mut line =
        |label: &str, text: &dyn fmt::Display| writeln!(out, "     {label:<7} {}", one_line(&text.to_string()));
    line("as", &step.actor)?;
    step.depends_on.iter().try_for_each(|doubt| line("only if", doubt))?;
    step.evidence.iter().try_for_each(|evidence| line("because", &evidence.text))?;
    step.guards
        .iter()
        .try_for_each(|guard| line("guard", &format!("{} {}: {}", guard.guard, guard.verdict, guard.message)))?;
    step.requests.iter().try_for_each(|request| line("run", &request.kubectl))?;
    let alternatives: Vec<String> =
        step.alternatives.iter().map(|other| format!("{} ({})", other.technique, other.variant)).collect();
    if !alternatives.is_empty() {
        line("or", &alternatives.join(", "))?;
    }
    line("remedy", &step.remedy)
}
