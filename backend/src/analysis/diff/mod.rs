//! The paths and findings that one snapshot opens and closes against another, each with the objects that did it.

mod blind_spots;
mod changed_object;
mod compare;
mod gains;
mod normalize;
mod object_diff;

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::accepted::Register;
use super::checks::{Context, Severity};
use super::provenance::Provenance;
use super::risk::{Dependencies, Prerequisite, Risk, Source};
use super::{Analysis, FootholdKind};
use crate::attack::Status;
use crate::model::{Coverage, IdentityId, Name};
pub use changed_object::{ChangedObject, ObjectChange};
pub use compare::{Baseline, Bindings, ChangeKind, Pair, compare, key_of};
use object_diff::{Differences, ObjectDiff};

/// With more changed objects than this, a list of them says nothing of a change that could not be traced.
const MAX_SUSPECTS: usize = 10;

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
    /// The paths that keep their status, but have another cause or standing.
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
    /// The objects that did it.
    pub by: Vec<ChangedObject>,
    /// If false, nothing that it rests on differs, and `by` has every object that does, if those are few.
    pub traced: bool,
    /// Whether the subject, the title and the severity are the old snapshot's.
    pub is_old: bool,
    is_worse: bool,
}

/// A path in one of the snapshots.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct PathState {
    pub status: Status,
    pub standing: Option<FootholdKind>,
    pub cause: Option<String>,
}

/// The shifts that the same objects caused, with those that differ only in their subjects together.
pub struct ChangeGroup<'a> {
    pub by: &'a [ChangedObject],
    pub traced: bool,
    pub lines: Vec<Vec<&'a RiskChange>>,
}

impl Diff {
    pub fn new(old: &Analysis, new: &Analysis, register: &Register) -> Self {
        let mut sides = [Side::new(old, new, ObjectChange::Removed), Side::new(new, old, ObjectChange::Added)];
        let lost = new.coverage.lost_since(&old.coverage);
        let mut pairs = compare(&sides[0].baseline, &sides[1].baseline);
        pairs.sort_by_key(|pair| if pair.kind == ChangeKind::Closed { pair.old } else { pair.new });
        let ([mut opened, mut closed, mut changed, mut unseen], mut suspects) =
            (<[Vec<RiskChange>; 4]>::default(), None);
        for pair in pairs {
            let (indexes, worse) = ([pair.old, pair.new], usize::from(pair.kind != ChangeKind::Closed));
            let Some(index) = indexes[worse] else { continue };
            let [before, after] = [0, 1].map(|side| sides[side].state(indexes[side]));
            if pair.kind == ChangeKind::Kept && before == after {
                continue;
            }
            let mut by = blame(&mut sides, &pair, before.status == after.status);
            let traced = !by.is_empty();
            // Which of two equal paths is shown may turn on a name.
            if pair.kind == ChangeKind::Kept && !traced {
                continue;
            }
            if !traced {
                by.clone_from(suspects.get_or_insert_with(|| suspects_of(&sides)));
            }
            let may_only_seem_closed = pair.kind == ChangeKind::Closed && !lost.is_empty();
            if pair.kind != ChangeKind::Opened && !lost.is_empty() {
                doubt_removals(&mut by, &new.coverage);
            }
            let list = match pair.kind {
                _ if may_only_seem_closed => &mut unseen,
                _ if !by.is_empty() && by.iter().all(ChangedObject::is_unseen) => &mut unseen,
                ChangeKind::Opened => &mut opened,
                ChangeKind::Closed => &mut closed,
                ChangeKind::Kept => &mut changed,
            };
            if !traced && by.len() > MAX_SUSPECTS {
                by.clear();
            }
            let (analysis, source, risk) = sides[worse].at(index);
            list.push(RiskChange {
                id: risk.id.clone(),
                check: risk.check().to_owned(),
                subject: risk.subject.clone(),
                label: analysis.label_of(source),
                title: analysis.title_of(source).to_owned(),
                severity: risk.severity,
                expected: risk.is_expected(),
                accepted: register.covering_after_gain(risk, &pair.gained).is_some(),
                before: risk.status.and(Some(before)),
                after: risk.status.and(Some(after)),
                gained: if pair.old.is_some() { without_status(pair.gained) } else { Vec::new() },
                by,
                traced,
                is_old: pair.kind == ChangeKind::Closed,
                is_worse: pair.kind == ChangeKind::Opened,
            });
        }
        for list in [&mut opened, &mut closed, &mut changed, &mut unseen] {
            list.sort_by_key(|change| change.expected);
        }
        Self {
            old: old.provenance(),
            new: new.provenance(),
            warnings: warnings(old, new, &lost),
            lost,
            opened,
            closed,
            changed,
            unseen,
        }
    }

    pub fn is_empty(&self) -> bool {
        [&self.opened, &self.closed, &self.changed, &self.unseen].iter().all(|list| list.is_empty())
    }

    /// What has opened that fails a pipeline at this severity.
    pub fn failing(&self, threshold: Severity) -> impl Iterator<Item = &RiskChange> {
        self.opened.iter().filter(move |change| change.fails(threshold))
    }

    /// What would fail it too, unless the old snapshot only hides that it was there already.
    pub fn perhaps_failing(&self, threshold: Severity) -> impl Iterator<Item = &RiskChange> {
        self.unseen.iter().filter(move |change| change.is_worse && change.fails(threshold))
    }
}

impl RiskChange {
    fn fails(&self, threshold: Severity) -> bool {
        !self.expected && !self.accepted && self.severity >= threshold
    }
}

/// A path's two statuses are shown anyway.
pub fn without_status(mut gained: Vec<Arc<Prerequisite>>) -> Vec<Arc<Prerequisite>> {
    gained.retain(|prerequisite| !matches!(**prerequisite, Prerequisite::Status(_)));
    gained
}

/// An object that the new snapshot would not show anyway may not have been removed.
fn doubt_removals(objects: &mut [ChangedObject], new: &Coverage) {
    for object in
        objects.iter_mut().filter(|object| object.change == ObjectChange::Removed && new.may_hide(&object.kind))
    {
        object.change = ObjectChange::Unseen;
    }
}

/// In the order of their most urgent shifts.
pub fn group_by_cause(changes: &[RiskChange]) -> Vec<ChangeGroup<'_>> {
    let mut group_by_cause: IndexMap<_, IndexMap<_, Vec<&RiskChange>>> = IndexMap::new();
    for change in changes {
        let statuses = [&change.before, &change.after].map(|state| state.as_ref().map(|state| state.status));
        let line = (&change.check, &change.title, statuses, change.expected, change.accepted, &change.gained);
        group_by_cause.entry((change.by.as_slice(), change.traced)).or_default().entry(line).or_default().push(change);
    }
    let group_by_cause = group_by_cause.into_iter();
    group_by_cause
        .map(|((by, traced), lines)| ChangeGroup { by, traced, lines: lines.into_values().collect() })
        .collect()
}

/// What the risks that rest on the same permissions and steps have in common.
#[derive(PartialEq, Eq, Hash)]
enum Route {
    Class(usize),
    Members(&'static str, Vec<IdentityId>),
}

struct Side<'a> {
    viewpoint: ObjectDiff<'a>,
    context: Context<'a>,
    baseline: Baseline,
    sources: Vec<Source<'a>>,
    routes: FxHashMap<Route, Differences>,
}

impl<'a> Side<'a> {
    fn new(own: &'a Analysis, other: &'a Analysis, alone: ObjectChange) -> Self {
        let (viewpoint, sources) = (ObjectDiff::new(own, other, alone), own.sources().collect());
        Self {
            viewpoint,
            context: own.check_context(),
            baseline: Baseline::of(own),
            sources,
            routes: FxHashMap::default(),
        }
    }

    fn at(&self, index: usize) -> (&'a Analysis, Source<'a>, &Risk) {
        (self.viewpoint.own, self.sources[index], &self.baseline.risks[index])
    }

    fn state(&self, index: Option<usize>) -> PathState {
        match index.map(|index| self.at(index)) {
            Some((analysis, source @ Source::Path(row), _)) => PathState {
                status: row.status,
                standing: Some(row.standing),
                cause: Some(analysis.title_of(source).to_owned()),
            },
            _ => PathState { status: Status::None, standing: None, cause: None },
        }
    }

    fn differences(&mut self, index: usize) -> Differences {
        let (viewpoint, source) = (&self.viewpoint, self.sources[index]);
        let of_route = || viewpoint.differences(&Dependencies::of_route(viewpoint.own, &self.context, source));
        let route = match source {
            Source::Path(row) => Some(Route::Class(row.class)),
            Source::Finding(finding) => (finding.is_combined())
                .then(|| Route::Members(finding.check.id, finding.members.iter().map(|&(id, _)| id).collect())),
        };
        let mut all = route.map_or_else(of_route, |route| self.routes.entry(route).or_insert_with(of_route).clone());
        let own = viewpoint.differences(&Dependencies::of_subject(viewpoint.own, source));
        all.needed.extend(own.needed);
        Differences { entry: own.entry, ..all }
    }
}

/// What the worse side needs and the better side lacks, and the guards of either.
fn blame(sides: &mut [Side<'_>; 2], pair: &Pair, same_status: bool) -> Vec<ChangedObject> {
    let kind = pair.kind;
    let worse = [kind != ChangeKind::Opened, kind != ChangeKind::Closed];
    let (mut edits, mut placements) = (BTreeSet::new(), BTreeSet::new());
    for ((side, index), worse) in sides.iter_mut().zip([pair.old, pair.new]).zip(worse) {
        let Some(index) = index else { continue };
        let Differences { mut needed, guards, entry } = side.differences(index);
        needed.extend(entry.filter(|_| same_status));
        if worse {
            let gained = Dependencies::of_prerequisites(side.viewpoint.own, side.sources[index], &pair.gained);
            needed.extend(side.viewpoint.differences(&gained).needed);
        }
        edits.extend(guards.into_iter().chain(needed.into_iter().filter(|_| worse)));
        if worse && kind != ChangeKind::Kept && edits.iter().all(ChangedObject::is_unseen) {
            placements.extend(side.viewpoint.placement(side.sources[index]));
        }
    }
    if edits.iter().all(ChangedObject::is_unseen) {
        edits.append(&mut placements);
    }
    // What is known to have changed never gives way to what is unseen.
    let is_seen = edits.iter().any(|object| !object.is_unseen());
    if edits.iter().any(|object| !object.is_incidental() && object.is_unseen() != is_seen) {
        edits.retain(|object| !object.is_incidental());
    }
    edits.into_iter().collect()
}

/// The objects that differ, as far as it takes to tell that they are too many, and whether all are unseen.
fn suspects_of(sides: &[Side<'_>; 2]) -> Vec<ChangedObject> {
    let some = |unseen: bool| {
        let all = sides.iter().map(move |side| side.viewpoint.all().filter(move |one| one.is_unseen() == unseen));
        all.flat_map(|objects| objects.take(MAX_SUSPECTS + 1))
    };
    some(false).chain(some(true)).collect::<BTreeSet<_>>().into_iter().collect()
}

fn warnings(old: &Analysis, new: &Analysis, lost: &[String]) -> Vec<String> {
    let mut warnings = Vec::new();
    if let (Some(old_uid), Some(new_uid)) = (old.cluster.kube_system_uid(), new.cluster.kube_system_uid())
        && old_uid != new_uid
    {
        warnings.push(
            "The snapshots are of two clusters, since their kube-system namespaces have different uids. A risk that \
             is listed as closed may still be open in the old one."
                .to_owned(),
        );
    }
    if old.settings != new.settings {
        warnings.push("The snapshots were analysed with different settings.".to_owned());
    }
    for (name, lacks, seems) in [("old", old.coverage.lacks(), "opened"), ("new", new.coverage.lacks(), "closed")] {
        if !lacks.is_empty() {
            let lacks = lacks.join("; ");
            warnings.push(format!("The {name} snapshot is partial, so a risk may only seem {seems}: {lacks}."));
        }
    }
    if !lost.is_empty() {
        let lacks = new.coverage.lacks();
        let untold: String =
            lost.iter().filter(|lost| !lacks.contains(lost)).map(|lost| format!(" ({lost})")).collect();
        warnings.push(format!("The new snapshot shows less than the old one{untold}, so nothing counts as closed."));
    }
    warnings
}
