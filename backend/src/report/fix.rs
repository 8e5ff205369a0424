//! A fix plan for a terminal, as a file to lay over a snapshot, and as a shell script.

use std::fmt::{self, Write};

use indexmap::{IndexMap, IndexSet};

use super::text::{assumptions, counted, one_line, partial, some_of};
use crate::analysis::fix::{Change, FootholdResult, Obstacle, Plan};
use crate::attack::Status;
use crate::path::kubectl::literal;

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
        let groups = |wanted: fn(&FootholdResult) -> bool| -> Vec<Group<'a>> {
            let mut groups: IndexMap<_, Group<'a>> = IndexMap::new();
            for FootholdResult { subject, depends_on, responsible, .. } in
                plan.footholds.iter().filter(|fate| wanted(fate))
            {
                let key = (depends_on, Vec::from_iter(responsible.iter().map(|obstacle| &obstacle.grant.text)));
                let new = || Group { subjects: Vec::new(), depends_on: *depends_on, responsible };
                groups.entry(key).or_insert_with(new).subjects.push(subject);
            }
            groups.into_values().collect()
        };
        let closed = plan.footholds.iter().filter(|fate| fate.after > Status::Possible);
        let mut left = vec![
            ("Still open", groups(|fate| fate.after == Status::Open && !is_due_to_add_ons(fate))),
            ("Open because of add-ons", groups(|fate| fate.after == Status::Open && is_due_to_add_ons(fate))),
            ("Only fell to possible", groups(|fate| fate.after == Status::Possible && fate.before == Status::Open)),
            ("Still possible", groups(|fate| fate.after == Status::Possible && fate.before != Status::Open)),
        ];
        left.retain(|(_, groups)| !groups.is_empty());
        Self { closed: closed.map(|fate| fate.subject.as_str()).collect(), left }
    }
}

fn is_due_to_add_ons(fate: &FootholdResult) -> bool {
    fate.responsible.iter().any(|obstacle| obstacle.add_on.is_some())
}

/// Each piece of advice, with the add-ons that it is for.
pub type Advice<'a> = IndexMap<&'static str, IndexSet<&'a str>>;

/// For the add-ons that keep a path from being closed.
pub fn advice(plan: &Plan) -> Advice<'_> {
    let mut advice = Advice::new();
    for obstacle in plan.footholds.iter().flat_map(|fate| &fate.responsible) {
        if let (Some(text), Some(add_on)) = (obstacle.advice, &obstacle.add_on) {
            advice.entry(text).or_default().insert(add_on);
        }
    }
    advice
}

pub fn size(groups: &[Group<'_>]) -> usize {
    groups.iter().map(|group| group.subjects.len()).sum()
}

pub fn text(plan: &Plan) -> Result<String, fmt::Error> {
    let (mut out, effect, Plan { before, after, .. }) = (String::new(), Effect::of(plan), plan);
    if let Some(notice) = partial(&plan.lacks) {
        writeln!(out, "{}\n", one_line(&notice))?;
    }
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
    undeclared_admins(&mut out, plan)?;
    accepted_risks(&mut out, plan)?;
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
    add_on_advice(&mut out, plan)?;
    assumptions(&mut out, &plan.assumptions)?;
    Ok(out)
}

fn undeclared_admins(out: &mut String, plan: &Plan) -> fmt::Result {
    if plan.undeclared_admins.is_empty() {
        return Ok(());
    }
    writeln!(out, "\nWHO IS MEANT TO BE CLUSTER ADMIN?")?;
    writeln!(out, "  The plan leaves all of these. Plan again with the intended ones, and it removes the others:")?;
    for admin in &plan.undeclared_admins {
        writeln!(out, "  --admin {}", one_line(&literal(&admin.to_string())))?;
    }
    Ok(())
}

fn accepted_risks(out: &mut String, plan: &Plan) -> fmt::Result {
    if plan.accepted.is_empty() {
        return Ok(());
    }
    writeln!(out, "\nACCEPTED, AND LEFT ALONE: {}", plan.accepted.len())?;
    for risk in &plan.accepted {
        let line = format!("{}, by {} until {}: {}", risk.id, risk.approver, risk.expires, risk.reason);
        writeln!(out, "  {}", one_line(&line))?;
    }
    Ok(())
}

fn add_on_advice(out: &mut String, plan: &Plan) -> fmt::Result {
    let advice = advice(plan);
    if advice.is_empty() {
        return Ok(());
    }
    writeln!(out, "\nADVICE ON ADD-ONS")?;
    for (text, add_ons) in advice {
        writeln!(out, "  {}\n     {text}", one_line(&Vec::from_iter(add_ons).join(", ")))?;
    }
    writeln!(out, "  Accept the risks that remain. With --change-add-ons the plan closes them, and breaks add-ons.")
}

fn change(out: &mut String, change: &Change) -> fmt::Result {
    writeln!(out, "{:>3}. {} [{}]", change.number, one_line(&change.title), change.risk.label())?;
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
    line("or keep it", &format!("--pin {}", literal(&change.pin)))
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
    writeln!(out, "# Risk: {}", change.risk)?;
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

/// `set -e` does not apply in a condition, so `exists` itself exits when it cannot ask the cluster.
const SCRIPT_HEAD: &str = r#"#!/bin/sh
# A kubereach fix plan. It changes the cluster of kubectl's current context.
# A change is skipped if an object that it patches is gone. Any other failure stops the script.
set -e

exists() {
  found=$(kubectl get "$@" --ignore-not-found -o name) || exit
  [ -n "$found" ] && return
  printf 'Skipping a change, as %s is gone.\n' "$*" >&2
  return 1
}
"#;

/// A change's later lines rest on its earlier ones, so it is skipped as a whole: a workload must not be tied to a node
/// that is gone, and a role must not be bound in a namespace in place of a binding that is gone.
pub fn script(plan: &Plan) -> Result<String, fmt::Error> {
    let mut out = SCRIPT_HEAD.to_owned();
    if let Some(notice) = partial(&plan.lacks) {
        writeln!(out, "\n# {}", one_line(&notice))?;
    }
    for change in &plan.changes {
        writeln!(out)?;
        comment(&mut out, change)?;
        let lines = change.kubectl.join("\n");
        if change.patched.is_empty() {
            writeln!(out, "{lines}")?;
        } else {
            writeln!(out, "if exists {}; then\n{lines}\nfi", change.patched.join(" && exists "))?;
        }
        let undoing = change.rollback.kubectl.iter().map(String::as_str).chain(change.rollback.note);
        undoing.into_iter().try_for_each(|line| writeln!(out, "# Rollback: {}", one_line(line)))?;
    }
    Ok(out)
}
