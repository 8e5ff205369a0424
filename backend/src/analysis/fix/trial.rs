//! Tries measures on a graph, by searching it without the edges that they cut.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::cuts::Cutter;
use super::grants::Grants;
use super::ground::Ground;
use super::measure::Measure;
use crate::graph::{Edge, Outline, Search, Status};

pub struct Trial<'a> {
    pub ground: &'a Ground<'a>,
    pub grants: Grants<'a>,
    pub applied: IndexSet<Measure, FxBuildHasher>,
    search: Search<'a>,
    edges: FxHashMap<Measure, Vec<Edge>>,
    /// How many of the applied measures cut each edge whatever the grants.
    severed: FxHashMap<Edge, i32>,
}

/// A foothold that must not get a path as strong as `bar`, with the cuts that keep it from one.
pub struct Watch {
    foothold: usize,
    bar: Status,
    stopped: FxHashSet<Edge>,
}

impl<'a> Trial<'a> {
    pub fn new(ground: &'a Ground<'a>) -> Self {
        let mut search = Search::new(ground.graph, ground.goal.as_ref().map(|(_, distances)| distances));
        search.certain.clone_from(&ground.certain);
        let (applied, edges, severed) = Default::default();
        Self { ground, grants: Grants::new(ground.rbac), applied, search, edges, severed }
    }

    pub fn footholds(&self) -> std::ops::Range<usize> {
        0..self.ground.starts.len()
    }

    pub fn apply(&mut self, measure: &Measure) {
        if self.applied.insert(measure.clone()) {
            self.update(measure, true);
        }
    }

    /// Returns the edges that come back.
    pub fn withdraw(&mut self, measure: &Measure) -> FxHashSet<Edge> {
        if self.applied.shift_remove(measure) { self.update(measure, false) } else { FxHashSet::default() }
    }

    fn update(&mut self, measure: &Measure, applied: bool) -> FxHashSet<Edge> {
        let cutter = Cutter { rbac: self.ground.rbac, graph: self.ground.graph };
        let of_rbac = matches!(measure, Measure::RemoveSubject { .. } | Measure::Revoke { .. });
        self.grants.set(measure, applied);
        let mut mended = FxHashSet::default();
        for &edge in &*self.edges.entry(measure.clone()).or_insert_with(|| cutter.edges(measure)) {
            let severed = self.severed.entry(edge).or_default();
            if !of_rbac {
                *severed += if applied { 1 } else { -1 };
            }
            if *severed > 0 || !cutter.supports(&self.grants, edge) {
                self.search.cuts.insert(edge);
            } else if self.search.cuts.remove(&edge) {
                mended.insert(edge);
            }
        }
        mended
    }

    /// The status of the first path that is found, if it is as strong as `bar`. The search then holds its proof.
    fn seek(&mut self, foothold: usize, bar: Status, stopped: &mut impl Extend<Edge>) -> Option<Status> {
        let &(goal, _) = self.ground.goal.as_ref()?;
        self.ground.starts[foothold].iter().find_map(|start| {
            let reached = self.search.run_until(start, goal, bar);
            stopped.extend(self.search.stopped().iter().copied());
            reached.map(|reached| reached.status)
        })
    }

    pub fn reaches(&mut self, foothold: usize, bar: Status) -> bool {
        self.seek(foothold, bar, &mut Vec::new()).is_some()
    }

    pub fn path(&mut self, foothold: usize, bar: Status) -> Option<Outline> {
        self.seek(foothold, bar, &mut Vec::new())?;
        Outline::new(self.ground.rbac, &self.search, self.ground.goal.as_ref()?.0, &[])
    }

    /// That of the best path from any of the foothold's starts.
    pub fn status(&mut self, foothold: usize) -> Status {
        let mut best = Status::None;
        while let Some(found) = stronger(best).and_then(|bar| self.seek(foothold, bar, &mut Vec::new())) {
            best = found;
            if self.ground.starts[foothold].len() == 1 {
                break;
            }
        }
        best
    }

    /// Watches each foothold that has a bar, and that only the cuts keep under it.
    pub fn watch(&mut self, bars: &[Option<Status>]) -> Vec<Watch> {
        let watch = |(foothold, bar): (usize, &Option<Status>)| {
            let (bar, mut stopped) = ((*bar)?, FxHashSet::default());
            let is_under = self.seek(foothold, bar, &mut stopped).is_none();
            (is_under && !stopped.is_empty()).then_some(Watch { foothold, bar, stopped })
        };
        bars.iter().enumerate().filter_map(watch).collect()
    }

    /// Withdraws the measure, and lists up to `limit` footholds that reach their bars without it, each with its status.
    pub fn leave_out(&mut self, measure: &Measure, watches: &mut [Watch], limit: usize) -> Vec<(usize, Status)> {
        let mended = self.withdraw(measure);
        let affected = watches.iter_mut().filter(|watch| !watch.stopped.is_disjoint(&mended));
        let reopened =
            |watch: &mut Watch| Some((watch.foothold, self.seek(watch.foothold, watch.bar, &mut watch.stopped)?));
        affected.filter_map(reopened).take(limit).collect()
    }
}

/// The next status towards `open`.
pub fn stronger(status: Status) -> Option<Status> {
    match status {
        Status::Open => None,
        Status::Possible => Some(Status::Open),
        Status::Blocked => Some(Status::Possible),
        Status::None => Some(Status::Blocked),
    }
}
