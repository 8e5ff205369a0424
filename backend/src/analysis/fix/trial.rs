//! Tries measures on a graph, by searching it without the edges that they cut.

use indexmap::IndexSet;
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::cuts::Cutter;
use super::grants::Grants;
use super::ground::Problem;
use super::measure::Remediation;
use super::sieve::BatchReachability;
use crate::attack::Status;
use crate::graph::{Edge, Search};
use crate::path::RawPath;

const BARS: [Status; 3] = [Status::Open, Status::Possible, Status::Blocked];

/// Setting a search up costs as much as a few runs of it, so a thread takes at least this many.
const BATCH: usize = 32;

pub type Applied = IndexSet<Remediation, FxBuildHasher>;

pub struct WhatIf<'a> {
    pub ground: &'a Problem<'a>,
    pub grants: Grants<'a>,
    pub applied: Applied,
    cuts: FxHashSet<Edge>,
    edges: FxHashMap<Remediation, Vec<Edge>>,
    /// How many of the applied measures cut each edge whatever the grants.
    severed: FxHashMap<Edge, i32>,
}

/// A foothold, and a status that its paths must not be as strong as.
pub type Watch = (usize, Status);

impl<'a> WhatIf<'a> {
    pub fn new(ground: &'a Problem<'a>) -> Self {
        let (applied, cuts, edges, severed) = Default::default();
        Self { ground, grants: Grants::new(ground.rbac), applied, cuts, edges, severed }
    }

    pub fn apply(&mut self, measure: &Remediation) {
        if self.applied.insert(measure.clone()) {
            self.update(measure, true);
        }
    }

    /// Says whether any edge comes back.
    fn update(&mut self, measure: &Remediation, applied: bool) -> bool {
        let cutter = Cutter { rbac: self.ground.rbac, graph: self.ground.graph };
        let of_rbac = matches!(measure, Remediation::RemoveSubject { .. } | Remediation::Revoke { .. });
        self.grants.set(measure, applied);
        let mut mended = false;
        for &edge in &*self.edges.entry(measure.clone()).or_insert_with(|| cutter.edges(measure)) {
            let severed = self.severed.entry(edge).or_default();
            if !of_rbac {
                *severed += if applied { 1 } else { -1 };
            }
            if *severed > 0 || !cutter.supports(&self.grants, edge) {
                self.cuts.insert(edge);
            } else {
                mended |= self.cuts.remove(&edge);
            }
        }
        mended
    }

    pub fn sieve(&self, bar: Status) -> BatchReachability<'_> {
        BatchReachability::new(self.ground, &self.cuts, bar)
    }

    /// Tells whether a foothold has a path as strong as a bar.
    fn reaching(&self) -> impl FnMut(Watch) -> bool {
        let mut sieves = FxHashMap::default();
        move |(foothold, bar)| sieves.entry(bar).or_insert_with(|| self.sieve(bar)).reaches(foothold)
    }

    /// That of each foothold's best path.
    pub fn statuses(&self) -> Vec<Status> {
        let mut reaches = self.reaching();
        let status = |foothold| BARS.into_iter().find(|&bar| reaches((foothold, bar))).unwrap_or(Status::None);
        (0..self.ground.starts.len()).map(status).collect()
    }

    /// Reads the best path of each of the footholds that has one as strong as `bar`. They keep their order.
    pub fn paths<T: Send>(
        &self,
        footholds: &[usize],
        bar: Status,
        read: impl Fn(&RawPath) -> T + Sync,
    ) -> Vec<(usize, T)> {
        let Problem { rbac, graph, goal: Some((goal, distances)), .. } = self.ground else { return Vec::new() };
        let mut sieve = self.sieve(bar);
        let starts: Vec<_> =
            footholds.iter().filter_map(|&foothold| Some((foothold, sieve.start(foothold)?))).collect();
        let search = || {
            let mut search = Search::new(graph, Some(distances));
            search.cuts = self.cuts.clone();
            search
        };
        let paths = starts.into_par_iter().with_min_len(BATCH).map_init(search, |search, (foothold, start)| {
            search.run_until(start, *goal, bar)?;
            Some((foothold, read(&RawPath::new(*rbac, search, *goal, &[])?)))
        });
        paths.flatten().collect()
    }

    /// Watches each foothold that has a bar and is under it, unless its path is accepted.
    pub fn watch(&self, bars: &[Option<Status>]) -> Vec<Watch> {
        let mut reaches = self.reaching();
        let watches = bars.iter().enumerate().filter_map(|(foothold, bar)| Some((foothold, (*bar)?)));
        watches.filter(|&watch| !self.ground.question.accepted.contains(&watch.0) && !reaches(watch)).collect()
    }

    /// Withdraws the measure, and gives the watched footholds that reach their bars without it.
    pub fn leave_out<'t>(
        &'t mut self,
        measure: &Remediation,
        watches: &'t [Watch],
    ) -> impl Iterator<Item = Watch> + use<'t, 'a> {
        let matters = self.applied.shift_remove(measure) && self.update(measure, false);
        let (mut reaches, watches) = (self.reaching(), if matters { watches } else { &[] });
        watches.iter().copied().filter(move |&watch| reaches(watch))
    }

    /// Withdraws the measure unless a watched foothold would reach its bar, and says whether it did.
    pub fn drop_if_needless(&mut self, measure: &Remediation, watches: &[Watch]) -> bool {
        let is_needed = self.leave_out(measure, watches).next().is_some();
        if is_needed {
            self.apply(measure);
        }
        !is_needed
    }
}

/// The next status towards `open`.
pub fn stronger(status: Status) -> Option<Status> {
    BARS.into_iter().rfind(|&bar| bar < status)
}
