//! The report of `diff`. It borrows its text from the comparison.

use serde::Serialize;
use utoipa::ToSchema;

use super::prerequisite::Prerequisite;
use super::provenance::{Provenance, SCHEMA_VERSION, TOOL, Tool};
use super::rating::{Severity, Standing, Status};
use crate::analysis::diff;
use crate::model::Name;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DiffReport<'a> {
    schema_version: u32,
    tool: Tool,
    #[serde(flatten)]
    diff: Diff<'a>,
}

impl<'a> From<&'a diff::Diff> for DiffReport<'a> {
    fn from(diff: &'a diff::Diff) -> Self {
        Self { schema_version: SCHEMA_VERSION, tool: TOOL, diff: diff.into() }
    }
}

#[derive(Serialize, ToSchema)]
pub struct Diff<'a> {
    pub old: Provenance,
    pub new: Provenance,
    /// Why the two snapshots may differ where the cluster does not.
    pub warnings: &'a [String],
    /// What the old snapshot showed and the new one cannot, in words. Unless this is empty, nothing counts as closed.
    pub lost: &'a [String],
    /// What is new, is worse than it was, or rests on more than it did.
    pub opened: Vec<RiskChange<'a>>,
    /// What is gone, or has a better status.
    pub closed: Vec<RiskChange<'a>>,
    /// The paths that keep their status, but have another cause or standing.
    pub changed: Vec<RiskChange<'a>>,
    /// What differs only by objects that one snapshot cannot show. The cluster may be as it was.
    pub unseen: Vec<RiskChange<'a>>,
}

impl<'a> From<&'a diff::Diff> for Diff<'a> {
    fn from(diff: &'a diff::Diff) -> Self {
        Self {
            old: diff.old.clone().into(),
            new: diff.new.clone().into(),
            warnings: &diff.warnings,
            lost: &diff.lost,
            opened: diff.opened.iter().map(RiskChange::from).collect(),
            closed: diff.closed.iter().map(RiskChange::from).collect(),
            changed: diff.changed.iter().map(RiskChange::from).collect(),
            unseen: diff.unseen.iter().map(RiskChange::from).collect(),
        }
    }
}

/// What became of one path or finding.
#[derive(Serialize, ToSchema)]
#[schema(as = Shift)]
pub struct RiskChange<'a> {
    pub id: &'a str,
    /// A check's id, or `exposure` for a path to cluster admin.
    pub check: &'a str,
    pub subject: &'a Name,
    /// The finding's title, or the path's root cause: the old one for what is closed, and otherwise the new one.
    pub title: &'a str,
    pub severity: Severity,
    pub expected: bool,
    pub accepted: bool,
    /// Absent for a finding.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<PathState<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<PathState<'a>>,
    /// What it rests on now and did not before, if it was there already.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gained: Vec<Prerequisite>,
    /// The objects that did it.
    pub by: Vec<ChangedObject<'a>>,
    /// If false, nothing that it rests on differs, and `by` has every object that does, if those are few.
    pub traced: bool,
}

impl<'a> From<&'a diff::RiskChange> for RiskChange<'a> {
    fn from(change: &'a diff::RiskChange) -> Self {
        Self {
            id: &change.id,
            check: &change.check,
            subject: &change.subject,
            title: &change.title,
            severity: change.severity.into(),
            expected: change.expected,
            accepted: change.accepted,
            before: change.before.as_ref().map(PathState::from),
            after: change.after.as_ref().map(PathState::from),
            gained: Prerequisite::list(&change.gained),
            by: change.by.iter().map(ChangedObject::from).collect(),
            traced: change.traced,
        }
    }
}

/// A path in one of the snapshots.
#[derive(Serialize, ToSchema)]
#[schema(as = Stage)]
pub struct PathState<'a> {
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub standing: Option<Standing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<&'a str>,
}

impl<'a> From<&'a diff::PathState> for PathState<'a> {
    fn from(state: &'a diff::PathState) -> Self {
        Self {
            status: state.status.into(),
            standing: state.foothold_kind.map(Standing::from),
            cause: state.cause.as_deref(),
        }
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = Culprit)]
pub struct ChangedObject<'a> {
    pub kind: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub namespace: &'a str,
    pub name: &'a str,
    pub change: ObjectChange,
}

impl<'a> From<&'a diff::ChangedObject> for ChangedObject<'a> {
    fn from(object: &'a diff::ChangedObject) -> Self {
        Self { kind: &object.kind, namespace: &object.namespace, name: &object.name, change: object.change.into() }
    }
}

#[derive(Clone, Copy, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = Deed)]
pub enum ObjectChange {
    Added,
    Removed,
    Changed,
    Moved,
    /// One snapshot is partial, and would not show it as the other does even if nothing had changed.
    Unseen,
}

impl From<diff::ObjectChange> for ObjectChange {
    fn from(value: diff::ObjectChange) -> Self {
        match value {
            diff::ObjectChange::Added => Self::Added,
            diff::ObjectChange::Removed => Self::Removed,
            diff::ObjectChange::Changed => Self::Changed,
            diff::ObjectChange::Moved => Self::Moved,
            diff::ObjectChange::Unseen => Self::Unseen,
        }
    }
}
