//! A diff in words, for a terminal and for the page.

use std::fmt::{self, Write};

use super::json::TOOL;
use super::text::{counted, one_line, some_of};
use crate::analysis::FootholdKind;
use crate::analysis::diff::{Diff, PathState, RiskChange, group_by_cause};

pub const NOTHING: &str = "No path or finding has opened or closed.";

pub fn text(diff: &Diff) -> Result<String, fmt::Error> {
    let mut out =
        format!("Snapshot {}\n against {}, read by {} {}\n", diff.new.digest, diff.old.digest, TOOL.name, TOOL.version);
    for warning in &diff.warnings {
        writeln!(out, "{}", one_line(warning))?;
    }
    if diff.is_empty() {
        writeln!(out, "\n{NOTHING}")?;
    }
    for (heading, changes) in sections(diff).into_iter().filter(|(_, changes)| !changes.is_empty()) {
        writeln!(out, "\n{}: {}", heading.to_uppercase(), tally(changes))?;
        for group in group_by_cause(changes) {
            writeln!(out)?;
            if let Some(note) = untraced_note(group.traced, group.by.len()) {
                writeln!(out, "  {note}")?;
            }
            for changed in group.by {
                writeln!(out, "  {} {}", one_line(&changed.object().to_string()), changed.change)?;
            }
            for same in &group.lines {
                line(&mut out, same)?;
            }
        }
    }
    Ok(out)
}

fn line(out: &mut String, same: &[&RiskChange]) -> fmt::Result {
    let Some(first) = same.first() else { return Ok(()) };
    let remark = remark(first).map(|remark| format!(", {remark}")).unwrap_or_default();
    match first.before.as_ref().zip(first.after.as_ref()) {
        Some((before, after)) => {
            let [before, after] = [state(before, after), state(after, before)];
            writeln!(out, "    [path, {before} -> {after}{remark}] {}", one_line(&first.title))?;
        }
        None => writeln!(out, "    [{}{remark}] {}: {}", first.severity, first.check, first.title)?,
    }
    writeln!(out, "      for: {}", some_of(same.iter().map(|change| &change.label)))?;
    for gained in &first.gained {
        writeln!(out, "      new or wider: {}", one_line(&gained.to_string()))?;
    }
    if let Some((when, cause)) = other_cause(first) {
        writeln!(out, "      {when}: {}", one_line(cause))?;
    }
    Ok(())
}

fn state(own: &PathState, other: &PathState) -> String {
    changed_foothold_kind(own, other).map_or_else(|| own.status.to_string(), |kind| format!("{} ({kind})", own.status))
}

pub fn sections(diff: &Diff) -> [(&'static str, &[RiskChange]); 4] {
    [
        ("Opened", &diff.opened),
        ("Closed", &diff.closed),
        ("Still there, but changed", &diff.changed),
        ("Not comparable, as a snapshot is partial", &diff.unseen),
    ]
}

/// Such as "2 paths and 1 finding".
pub fn tally(changes: &[RiskChange]) -> String {
    let paths = changes.iter().filter(|change| change.before.is_some()).count();
    let counts = [(paths, "path"), (changes.len() - paths, "finding")].into_iter().filter(|(count, _)| *count > 0);
    counts.map(|(count, noun)| counted(count, noun)).collect::<Vec<_>>().join(" and ")
}

/// What to say above the objects of a change that could not be traced.
pub fn untraced_note(traced: bool, changed_objects: usize) -> Option<&'static str> {
    match (traced, changed_objects) {
        (true, _) => None,
        (false, 0) => {
            Some("Nothing that these rest on differs. The cause is another object, where pods run, or a setting.")
        }
        (false, _) => Some("Nothing that these rest on differs. These are all the objects that do:"),
    }
}

pub fn remark(change: &RiskChange) -> Option<&'static str> {
    change.expected.then_some("expected").or(change.accepted.then_some("accepted"))
}

/// The kind of foothold in `own`, if the other snapshot has a different one.
pub fn changed_foothold_kind(own: &PathState, other: &PathState) -> Option<FootholdKind> {
    let kind = own.foothold_kind?;
    (kind != other.foothold_kind?).then_some(kind)
}

/// The path's cause in the other snapshot, if it has another there.
pub fn other_cause(change: &RiskChange) -> Option<(&'static str, &str)> {
    let states = [("was", &change.before), ("now", &change.after)];
    let mut causes = states.into_iter().filter_map(|(when, state)| Some((when, state.as_ref()?.cause.as_deref()?)));
    causes.find(|(_, cause)| *cause != change.title)
}
