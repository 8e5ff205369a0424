//! `reach` and `sources` for a terminal.

use std::fmt::{self, Write};

use super::format::{assumptions, counted};
use super::paths::{write_notices, write_unclassified};
use crate::analysis::Analysis;
use crate::analysis::explore::{Branch, Tree};
use crate::attack::Status;
use crate::model::Name;
use crate::report::escape::one_line;
use crate::report::figures::blast_radius;

pub fn reach(analysis: &Analysis, tree: &Tree, from: &[Name]) -> Result<String, fmt::Error> {
    let admin = tree.status_of_admin(from);
    let mut out = format!("What {} reaches\ncluster-admin: {admin}\n", list(from, " + "));
    if admin != Status::None {
        writeln!(out, "Cluster admin holds everything, so only what comes before it is listed.")?;
    }
    if let Some(radius) = &tree.blast {
        writeln!(out, "Blast radius, with the foothold itself: {}", blast_radius(radius))?;
    }
    write_notices(&mut out, analysis)?;
    if admin >= Status::Blocked {
        write_unclassified(&mut out, &analysis.unclassified_of(from))?;
    }
    write_groups(&mut out, tree, "from")?;
    assumptions(&mut out, &analysis.assumptions)?;
    Ok(out)
}

pub fn sources(analysis: &Analysis, tree: &Tree, to: &[Name]) -> Result<String, fmt::Error> {
    let mut out = format!("What reaches {}\n", list(to, " or "));
    write_notices(&mut out, analysis)?;
    write_groups(&mut out, tree, "to")?;
    assumptions(&mut out, &analysis.assumptions)?;
    Ok(out)
}

fn list(names: &[Name], separator: &str) -> String {
    one_line(&names.iter().map(Name::to_string).collect::<Vec<_>>().join(separator))
}

/// The most urgent first. `direction` leads from a group to its parent.
fn write_groups(out: &mut String, tree: &Tree, direction: &str) -> fmt::Result {
    if tree.branches.is_empty() {
        return writeln!(out, "\nNothing by the modelled techniques, even with the guards ignored.");
    }
    let mut numbers = vec![0; tree.branches.len()];
    for (number, &index) in (1..).zip(&tree.order) {
        numbers[index] = number;
    }
    for &index in &tree.order {
        let branch @ Branch { link, members } = &tree.branches[index];
        let expected = if link.expected { ", expected" } else { "" };
        let size = counted(members.len(), branch.noun());
        write!(out, "\n{:>3}. [{}{expected}] {size}", numbers[index], link.status)?;
        if let Some(parent) = link.parent {
            write!(out, ", {direction} group {}", numbers[parent])?;
        }
        if !link.techniques.is_empty() {
            write!(out, ", by {}", link.techniques.join(" > "))?;
        }
        writeln!(out)?;
        members.iter().try_for_each(|member| writeln!(out, "     {}", one_line(&member.to_string())))?;
    }
    Ok(())
}
