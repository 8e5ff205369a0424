//! A fix plan for a terminal, as a file to lay over a snapshot, and as a shell script.

use std::fmt::{self, Write};

use indexmap::IndexMap;

use super::text::{assumptions, counted, one_line, some_of};
use crate::analysis::fix::{Change, Fate, Obstacle, Plan};
use crate::graph::Status;

/// Footholds that end the same way for the same reason.
pub struct Group<'a> {
    pub subjects: Vec<&'a str>,
    pub depends_on: Option<&'static str>,
    pub responsible: &'a [Obstacle],
}

/// What a plan does to the footholds.
pub struct Effect<'a> {
    /// No path is left, or only one that a guard refuses.
    pub closed: Vec<&'a str>,
    /// The rest, worst first, under each heading that has any.
    pub left: Vec<(&'static str, Vec<Group<'a>>)>,
}

impl<'a> Effect<'a> {
    pub fn of(plan: &'a Plan) -> Self {
        let groups = |wanted: fn(&Fate) -> bool| -> Vec<Group<'a>> {
            let mut groups: IndexMap<_, Group<'a>> = IndexMap::new();
            for Fate { subject, depends_on, responsible, .. } in plan.footholds.iter().filter(|fate| wanted(fate)) {
                let key = (depends_on, Vec::from_iter(responsible.iter().map(|obstacle| &obstacle.grant.text)));
                let new = || Group { subjects: Vec::new(), depends_on: *depends_on, responsible };
                groups.entry(key).or_insert_with(new).subjects.push(subject);
            }
            groups.into_values().collect()
        };
        let closed = plan.footholds.iter().filter(|fate| fate.after > Status::Possible);
        let mut left = vec![
            ("Still open", groups(|fate| fate.after == Status::Open)),
            ("Only fell to possible", groups(|fate| fate.after == Status::Possible && fate.before == Status::Open)),
            ("Still possible", groups(|fate| fate.after == Status::Possible && fate.before != Status::Open)),
        ];
        left.retain(|(_, groups)| !groups.is_empty());
        Self { closed: closed.map(|fate| fate.subject.as_str()).collect(), left }
    }
}

pub fn size(groups: &[Group<'_>]) -> usize {
    groups.iter().map(|group| group.subjects.len()).sum()
}

pub fn text(plan: &Plan) -> Result<String, fmt::Error> {
    let (mut out, effect, Plan { before, after, .. }) = (String::new(), Effect::of(plan), plan);
    writeln!(out, "Footholds with a path to {}", one_line(&plan.to.to_string()))?;
    writeln!(out, "  now:   {} open, {} possible", before.open, before.possible)?;
    writeln!(
        out,
        "  after: {} open, {} possible, with {}",
        after.open,
        after.possible,
        counted(plan.changes.len(), "change")
    )?;
    for flag in &plan.flags {
        writeln!(out, "\nOnly an API server flag can close some of these: start it with {flag}, and plan again.")?;
    }
    for (number, set) in (1..).zip(&plan.sets) {
        let closes = match set.closes.len() {
            0 => "paths that are not open".to_owned(),
            count => format!("{}: {}", counted(count, "foothold"), some_of(set.closes.iter())),
        };
        writeln!(out, "\nSET {number}: closes {closes}")?;
        let mut own = plan.changes.iter().filter(|one| set.changes.contains(&one.number));
        own.try_for_each(|one| change(&mut out, one))?;
    }
    if !effect.closed.is_empty() {
        writeln!(out, "\nCLOSED: {}\n  {}", effect.closed.len(), some_of(effect.closed.iter()))?;
    }
    effect.left.iter().rev().try_for_each(|(heading, left)| groups(&mut out, heading, left))?;
    assumptions(&mut out, &plan.assumptions)?;
    Ok(out)
}

fn change(out: &mut String, change: &Change) -> fmt::Result {
    writeln!(out, "{:>3}. {} [{} risk]", change.number, one_line(&change.title), change.risk)?;
    let mut line = |label: &str, text: &str| writeln!(out, "     {label:<10} {}", one_line(text));
    match &change.owner {
        Some(owner) => line("owner", &format!("{owner}: change it there too, or it comes back"))?,
        None => line("owner", "none by its labels")?,
    }
    line("needed for", &some_of(change.needed_for.iter()))?;
    line("may break", &change.may_break)?;
    change.kubectl.iter().try_for_each(|command| line("run", command))?;
    change.rollback.kubectl.iter().try_for_each(|command| line("rollback", command))?;
    change.rollback.note.iter().try_for_each(|note| line("rollback", note))?;
    line("or keep it", &format!("--pin {}", crate::graph::kubectl::literal(&change.pin)))
}

fn groups(out: &mut String, heading: &str, groups: &[Group<'_>]) -> fmt::Result {
    writeln!(out, "\n{}: {}", heading.to_uppercase(), size(groups))?;
    for group in groups {
        writeln!(out, "  {}", one_line(&group.subjects.join(", ")))?;
        group.depends_on.iter().try_for_each(|doubt| writeln!(out, "     only if  {doubt}"))?;
        for Obstacle { grant, reason, .. } in group.responsible {
            writeln!(out, "     because  {} ({})", one_line(&grant.text), one_line(reason))?;
        }
        if group.depends_on.is_none() && group.responsible.is_empty() {
            writeln!(out, "     because  no change of the kinds that a plan has breaks its path")?;
        }
    }
    Ok(())
}

fn comment(out: &mut String, change: &Change) -> fmt::Result {
    writeln!(out, "# {}. {}", change.number, one_line(&change.title))?;
    change.owner.iter().try_for_each(|owner| writeln!(out, "# Owner: {}", one_line(owner)))?;
    writeln!(out, "# May break: {}", one_line(&change.may_break))
}

/// One document for each request. It is an input like any other.
pub fn yaml(plan: &Plan) -> Result<String, fmt::Error> {
    let mut out = "# A kubereach fix plan. To see its effect: kubereach scan SNAPSHOT THIS-FILE\n".to_owned();
    for change in &plan.changes {
        for request in &change.requests {
            writeln!(out, "---")?;
            comment(&mut out, change)?;
            let document = request.document(&format!("change-{}", change.number));
            serde_saphyr::to_fmt_writer(&mut out, &document).map_err(|_| fmt::Error)?;
        }
    }
    if plan.changes.is_empty() {
        writeln!(out, "apiVersion: v1\nkind: List\nitems: []")?;
    }
    Ok(out)
}

/// It stops at the first line that fails, since a change's later lines rest on its earlier ones.
pub fn script(plan: &Plan) -> Result<String, fmt::Error> {
    let mut out =
        "#!/bin/sh\n# A kubereach fix plan. It changes the cluster of kubectl's current context.\nset -e\n".to_owned();
    for change in &plan.changes {
        writeln!(out)?;
        comment(&mut out, change)?;
        change.kubectl.iter().try_for_each(|line| writeln!(out, "{line}"))?;
        let undoing = change.rollback.kubectl.iter().map(String::as_str).chain(change.rollback.note);
        undoing.into_iter().try_for_each(|line| writeln!(out, "# Rollback: {}", one_line(line)))?;
    }
    Ok(out)
}
