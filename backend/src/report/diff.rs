//! A diff in words, for a terminal and for the page.

use std::fmt::{self, Write};

use super::json::TOOL;
use super::text::{counted, one_line, some_of};
use crate::analysis::FootholdKind;
use crate::analysis::diff::{Diff, Shift, Stage, incidents};

pub const NOTHING: &str = "No path or finding has opened or closed.";

pub fn text(diff: &Diff) -> Result<String, fmt::Error> {
    let mut out =
        format!("Snapshot {}\n against {}, read by {} {}\n", diff.new.digest, diff.old.digest, TOOL.name, TOOL.version);
    diff.warnings.iter().try_for_each(|warning| writeln!(out, "{}", one_line(warning)))?;
    if diff.is_empty() {
        writeln!(out, "\n{NOTHING}")?;
    }
    for (heading, shifts) in sections(diff).into_iter().filter(|(_, shifts)| !shifts.is_empty()) {
        writeln!(out, "\n{}: {}", heading.to_uppercase(), tally(shifts))?;
        for incident in incidents(shifts) {
            writeln!(out)?;
            doubt(incident.traced, incident.by.len()).iter().try_for_each(|doubt| writeln!(out, "  {doubt}"))?;
            for culprit in incident.by {
                writeln!(out, "  {} {}", one_line(&culprit.object().to_string()), culprit.change)?;
            }
            incident.lines.iter().try_for_each(|same| line(&mut out, same))?;
        }
    }
    Ok(out)
}

fn line(out: &mut String, same: &[&Shift]) -> fmt::Result {
    let Some(first) = same.first() else { return Ok(()) };
    let remark = remark(first).map(|remark| format!(", {remark}")).unwrap_or_default();
    match first.before.as_ref().zip(first.after.as_ref()) {
        Some((before, after)) => {
            let [before, after] = [stage(before, after), stage(after, before)];
            writeln!(out, "    [path, {before} -> {after}{remark}] {}", one_line(&first.title))?;
        }
        None => writeln!(out, "    [{}{remark}] {}: {}", first.severity, first.check, first.title)?,
    }
    writeln!(out, "      for: {}", some_of(same.iter().map(|shift| &shift.label)))?;
    first
        .gained
        .iter()
        .try_for_each(|gained| writeln!(out, "      new or wider: {}", one_line(&gained.to_string())))?;
    other_cause(first).iter().try_for_each(|(when, cause)| writeln!(out, "      {when}: {}", one_line(cause)))
}

fn stage(own: &Stage, other: &Stage) -> String {
    changed_standing(own, other)
        .map_or_else(|| own.status.to_string(), |standing| format!("{} ({standing})", own.status))
}

pub fn sections(diff: &Diff) -> [(&'static str, &[Shift]); 4] {
    [
        ("Opened", &diff.opened),
        ("Closed", &diff.closed),
        ("Still there, but changed", &diff.changed),
        ("Not comparable, as a snapshot is partial", &diff.unseen),
    ]
}

/// Such as "2 paths and 1 finding".
pub fn tally(shifts: &[Shift]) -> String {
    let paths = shifts.iter().filter(|shift| shift.before.is_some()).count();
    let counts = [(paths, "path"), (shifts.len() - paths, "finding")].into_iter().filter(|(count, _)| *count > 0);
    counts.map(|(count, noun)| counted(count, noun)).collect::<Vec<_>>().join(" and ")
}

/// What to say above the objects of a change that could not be traced.
pub fn doubt(traced: bool, suspects: usize) -> Option<&'static str> {
    match (traced, suspects) {
        (true, _) => None,
        (false, 0) => {
            Some("Nothing that these rest on differs. The cause is another object, where pods run, or a setting.")
        }
        (false, _) => Some("Nothing that these rest on differs. These are all the objects that do:"),
    }
}

pub fn remark(shift: &Shift) -> Option<&'static str> {
    shift.expected.then_some("expected").or(shift.accepted.then_some("accepted"))
}

pub fn changed_standing(own: &Stage, other: &Stage) -> Option<FootholdKind> {
    own.standing.filter(|&standing| other.standing.is_some_and(|other| other != standing))
}

/// The path's cause in the other snapshot, if it has another there.
pub fn other_cause(shift: &Shift) -> Option<(&'static str, &str)> {
    let stages = [("was", &shift.before), ("now", &shift.after)];
    let mut causes = stages.into_iter().filter_map(|(when, stage)| Some((when, stage.as_ref()?.cause.as_deref()?)));
    causes.find(|(_, cause)| *cause != shift.title)
}
