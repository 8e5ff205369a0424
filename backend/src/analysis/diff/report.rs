//! The result of comparing two snapshots.

use std::sync::Arc;

use indexmap::IndexMap;

use super::changed_object::ChangedObject;
use crate::analysis::FootholdKind;
use crate::analysis::checks::Severity;
use crate::analysis::provenance::Provenance;
use crate::analysis::risk::Prerequisite;
use crate::attack::Status;
use crate::model::Name;

pub struct Diff {
    pub old: Provenance,
    pub new: Provenance,
    /// Why the two snapshots may differ where the cluster does not.
    pub warnings: Vec<String>,
    /// What the old snapshot showed and the new one cannot, in words. Unless this is empty, nothing counts as closed.
    pub lost: Vec<String>,
    /// What is new, is worse than it was, or rests on more than it did.
    pub opened: Vec<RiskChange>,
    /// What is gone, or has a better status.
    pub closed: Vec<RiskChange>,
    /// The paths that keep their status, but have another cause or kind of foothold.
    pub changed: Vec<RiskChange>,
    /// What differs only by objects that one snapshot cannot show. The cluster may be as it was.
    pub unseen: Vec<RiskChange>,
}

/// What became of one path or finding.
pub struct RiskChange {
    pub id: String,
    /// A check's id, or `exposure` for a path to cluster admin.
    pub check: String,
    pub subject: Name,
    pub label: String,
    /// The finding's title, or the path's root cause: the old one for what is closed, and otherwise the new one.
    pub title: String,
    pub severity: Severity,
    pub expected: bool,
    pub accepted: bool,
    /// Absent for a finding.
    pub before: Option<PathState>,
    pub after: Option<PathState>,
    /// What it rests on now and did not before, if it was there already.
    pub gained: Vec<Arc<Prerequisite>>,
    /// The objects whose change caused it.
    pub by: Vec<ChangedObject>,
    /// If false, no object that the risk depends on has changed, and `by` lists all changed objects if they are few.
    pub traced: bool,
    /// Whether the subject, the title and the severity are the old snapshot's.
    pub is_old: bool,
    /// Whether the risk has opened, even if it is listed as unseen.
    pub(super) is_worse: bool,
}

/// A path in one of the snapshots.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct PathState {
    pub status: Status,
    pub foothold_kind: Option<FootholdKind>,
    pub cause: Option<String>,
}

/// The changes that the same objects caused.
pub struct ChangeGroup<'a> {
    pub by: &'a [ChangedObject],
    pub traced: bool,
    /// The changes on one line differ only in their subjects.
    pub lines: Vec<Vec<&'a RiskChange>>,
}

impl Diff {
    pub fn is_empty(&self) -> bool {
        [&self.opened, &self.closed, &self.changed, &self.unseen].iter().all(|list| list.is_empty())
    }

    /// The opened risks that fail `--fail-on` at this severity.
    pub fn failing(&self, threshold: Severity) -> impl Iterator<Item = &RiskChange> {
        self.opened.iter().filter(move |change| change.fails(threshold))
    }

    /// The risks that would fail it too, but that may have been hidden by a gap in the old snapshot.
    pub fn perhaps_failing(&self, threshold: Severity) -> impl Iterator<Item = &RiskChange> {
        self.unseen.iter().filter(move |change| change.is_worse && change.fails(threshold))
    }
}

impl RiskChange {
    fn fails(&self, threshold: Severity) -> bool {
        !self.expected && !self.accepted && self.severity >= threshold
    }
}

/// Drops the status from what a path has gained, since a report shows its old and new status anyway.
pub fn without_status(mut gained: Vec<Arc<Prerequisite>>) -> Vec<Arc<Prerequisite>> {
    gained.retain(|prerequisite| !matches!(**prerequisite, Prerequisite::Status(_)));
    gained
}

/// The groups are in the order of their most urgent changes.
pub fn group_by_cause(changes: &[RiskChange]) -> Vec<ChangeGroup<'_>> {
    let mut groups: IndexMap<_, IndexMap<_, Vec<&RiskChange>>> = IndexMap::new();
    for change in changes {
        let statuses = [&change.before, &change.after].map(|state| state.as_ref().map(|state| state.status));
        let line = (&change.check, &change.title, statuses, change.expected, change.accepted, &change.gained);
        groups.entry((change.by.as_slice(), change.traced)).or_default().entry(line).or_default().push(change);
    }
    groups
        .into_iter()
        .map(|((by, traced), lines)| ChangeGroup { by, traced, lines: lines.into_values().collect() })
        .collect()
}
