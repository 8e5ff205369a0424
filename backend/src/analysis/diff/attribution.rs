//! Traces a change in a risk back to the objects that caused it.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::baseline::Baseline;
use super::changed_object::{ChangedObject, ObjectChange};
use super::object_diff::{Differences, ObjectDiff};
use super::pair::{ChangeKind, Pair};
use super::report::PathState;
use crate::analysis::Analysis;
use crate::analysis::checks::Context;
use crate::analysis::risk::{Dependencies, Source};
use crate::attack::Status;
use crate::model::IdentityId;

/// A change that cannot be traced lists all changed objects, unless they are more than this.
pub const MAX_UNTRACED_OBJECTS: usize = 10;

pub struct Attribution<'a> {
    pub old: Side<'a>,
    pub new: Side<'a>,
    all_changed_objects: Option<Vec<ChangedObject>>,
}

impl<'a> Attribution<'a> {
    pub fn new(old: &'a Analysis, new: &'a Analysis) -> Self {
        Self {
            old: Side::new(old, new, ObjectChange::Removed),
            new: Side::new(new, old, ObjectChange::Added),
            all_changed_objects: None,
        }
    }

    /// The changed objects that the risk needs where it is worse, and the changed guards in either snapshot.
    pub fn causes_of(&mut self, pair: &Pair, has_same_status: bool) -> Vec<ChangedObject> {
        let mut edited = BTreeSet::new();
        let mut moved = BTreeSet::new();
        // A risk that is neither opened nor closed is traced in both snapshots.
        let sides = [
            (&mut self.old, pair.old, pair.kind != ChangeKind::Opened),
            (&mut self.new, pair.new, pair.kind != ChangeKind::Closed),
        ];
        for (side, index, is_worse_here) in sides {
            let Some(index) = index else { continue };
            let source = side.sources[index];
            let differences = side.differences(source);
            edited.extend(differences.guards);
            if !is_worse_here {
                continue;
            }
            edited.extend(differences.needed);
            // A Service or an Ingress changes the kind of foothold, and never the status.
            if has_same_status {
                edited.extend(differences.exposed_by);
            }
            let gained = Dependencies::of_prerequisites(side.analysis, source, &pair.gained);
            edited.extend(side.objects.differences(&gained).needed);
            if pair.kind != ChangeKind::Kept && edited.iter().all(ChangedObject::is_unseen) {
                moved.extend(side.objects.placement(source));
            }
        }
        // Where pods run is the explanation only if no edit is.
        if edited.iter().all(ChangedObject::is_unseen) {
            edited.append(&mut moved);
        }
        // Incidental objects are dropped if there is a better cause. But an object that is known to have changed is
        // never dropped in favour of an unseen one.
        let all_are_unseen = edited.iter().all(ChangedObject::is_unseen);
        if edited.iter().any(|object| !object.is_incidental() && (all_are_unseen || !object.is_unseen())) {
            edited.retain(|object| !object.is_incidental());
        }
        edited.into_iter().collect()
    }

    /// The objects that differ between the snapshots. The list stops once it shows that there are too many, and
    /// whether all of them are unseen.
    pub fn all_changed_objects(&mut self) -> &[ChangedObject] {
        self.all_changed_objects.get_or_insert_with(|| {
            let mut changed = BTreeSet::new();
            for unseen in [false, true] {
                for side in [&self.old, &self.new] {
                    let objects = side.objects.all().filter(|object| object.is_unseen() == unseen);
                    changed.extend(objects.take(MAX_UNTRACED_OBJECTS + 1));
                }
            }
            changed.into_iter().collect()
        })
    }
}

/// Risks with the same key depend on the same permissions and steps.
#[derive(PartialEq, Eq, Hash)]
enum RouteKey {
    /// Indexes `Exposure::classes`.
    PathClass(usize),
    NodeFinding {
        check: &'static str,
        members: Vec<IdentityId>,
    },
}

/// One of the two snapshots.
pub struct Side<'a> {
    pub analysis: &'a Analysis,
    pub baseline: Baseline,
    /// In the order of the baseline's risks.
    pub sources: Vec<Source<'a>>,
    objects: ObjectDiff<'a>,
    context: Context<'a>,
    route_cache: FxHashMap<RouteKey, Differences>,
}

impl<'a> Side<'a> {
    fn new(analysis: &'a Analysis, other: &'a Analysis, if_only_here: ObjectChange) -> Self {
        Self {
            analysis,
            baseline: Baseline::of(analysis),
            sources: analysis.sources().collect(),
            objects: ObjectDiff::new(analysis, other, if_only_here),
            context: analysis.check_context(),
            route_cache: FxHashMap::default(),
        }
    }

    /// `index` is that of the risk in this snapshot, if it has the risk.
    pub fn path_state(&self, index: Option<usize>) -> PathState {
        match index.map(|index| self.sources[index]) {
            Some(source @ Source::Path(row)) => PathState {
                status: row.status,
                foothold_kind: Some(row.foothold_kind),
                cause: Some(self.analysis.title_of(source).to_owned()),
            },
            _ => PathState { status: Status::None, foothold_kind: None, cause: None },
        }
    }

    fn differences(&mut self, source: Source<'a>) -> Differences {
        let key = match source {
            Source::Path(row) => Some(RouteKey::PathClass(row.class)),
            Source::Finding(finding) if finding.is_combined() => {
                let members = finding.members.iter().map(|&(id, _)| id).collect();
                Some(RouteKey::NodeFinding { check: finding.check.id, members })
            }
            Source::Finding(_) => None,
        };
        let compare_route = || self.objects.differences(&Dependencies::of_route(self.analysis, &self.context, source));
        let mut differences = match key {
            Some(key) => self.route_cache.entry(key).or_insert_with(compare_route).clone(),
            None => compare_route(),
        };
        let of_subject = self.objects.differences(&Dependencies::of_subject(self.analysis, source));
        differences.needed.extend(of_subject.needed);
        differences.exposed_by = of_subject.exposed_by;
        differences
    }
}
