//! Chooses measures on one graph: breaks each foothold's best path, again and again, and then drops what is needless.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use super::choices::{Choice, Choices, Limits};
use super::ground::Ground;
use super::measure::{Cost, Measure};
use super::plan::Obstacle;
use super::trial::{Trial, stronger};
use crate::graph::Status;
use crate::rbac::Rbac;

/// For each foothold that cannot be closed, what keeps one of its paths from being broken.
pub type Stuck = BTreeMap<usize, Vec<Obstacle>>;

/// Measures that leave no foothold a path as strong as `floor`, as far as this graph can tell.
pub fn choose(ground: &Ground<'_>, statuses: &[Status], floor: Status, limits: Limits<'_>) -> (Vec<Measure>, Stuck) {
    let mut trial = Trial::new(ground);
    let within = |bar: Status| (0..statuses.len()).filter(move |&foothold| statuses[foothold] <= bar);
    let stuck = close(&mut trial, within(floor).collect(), floor, limits, |_| true);
    if !stuck.is_empty() {
        // What cannot be closed must not sway the choice for the rest.
        trial = Trial::new(ground);
        close(
            &mut trial,
            within(floor).filter(|foothold| !stuck.contains_key(foothold)).collect(),
            floor,
            limits,
            |_| true,
        );
    }
    prune(&mut trial, floor, false);
    if ground.rbac.cluster.secrets.rows().any(|secret| secret.credential.is_some()) {
        close(&mut trial, within(Status::Blocked).collect(), Status::Blocked, limits, Measure::deletes_credential);
        prune(&mut trial, floor, false);
        prune(&mut trial, floor, true);
    }
    (trial.applied.into_iter().collect(), stuck)
}

fn close(
    trial: &mut Trial<'_>,
    mut footholds: Vec<usize>,
    bar: Status,
    limits: Limits<'_>,
    wanted: impl Fn(&Measure) -> bool,
) -> Stuck {
    let mut stuck = Stuck::new();
    while !footholds.is_empty() {
        let mut paths = Paths::default();
        footholds.retain(|&foothold| {
            let Some(path) = trial.path(foothold, bar) else { return false };
            let Choices { mut found, obstacles, .. } = Choices::against(&path, trial, limits);
            found.retain(|choice| choice.iter().all(&wanted));
            if found.is_empty() {
                stuck.insert(foothold, obstacles.into_values().collect());
                return false;
            }
            paths.add(found);
            true
        });
        paths.break_all(trial.ground.rbac).iter().for_each(|measure| trial.apply(measure));
    }
    stuck
}

/// Paths, each known only by the choices that break it.
#[derive(Default)]
struct Paths {
    choices: IndexSet<Choice, FxBuildHasher>,
    /// With the number of footholds that have such a path.
    counts: IndexMap<Vec<usize>, u64, FxBuildHasher>,
}

impl Paths {
    fn add(&mut self, choices: Vec<Choice>) {
        let ids = choices.into_iter().map(|choice| self.choices.insert_full(choice).0).collect();
        *self.counts.entry(ids).or_default() += 1;
    }

    /// A greedy hitting set: takes the choice that breaks the most paths for its cost, until none is left.
    fn break_all(mut self, rbac: Rbac<'_>) -> Vec<Measure> {
        let cost = |choice: &Choice| choice.iter().map(|measure| measure.cost(rbac)).sum::<Cost>();
        let costs: Vec<u64> = self.choices.iter().map(|choice| cost(choice).into()).collect();
        let mut taken = Vec::new();
        loop {
            let mut broken = vec![0; costs.len()];
            self.counts.iter().for_each(|(choices, count)| choices.iter().for_each(|&choice| broken[choice] += count));
            let useful = (0..costs.len()).filter(|&choice| broken[choice] > 0);
            let Some(best) = useful.min_by(|&a, &b| (costs[a] * broken[b]).cmp(&(costs[b] * broken[a]))) else {
                return taken;
            };
            self.counts.retain(|choices, _| !choices.contains(&best));
            taken.extend(self.choices[best].iter().cloned());
        }
    }
}

/// The status that a foothold must stay clear of, for a measure to be needless. Any measure is needed if the foothold
/// reopens without it. A credential's deletion costs so little that it is needed if the foothold gains anything at all.
pub fn bar(status: Status, floor: Status, of_credential: bool) -> Option<Status> {
    if of_credential { stronger(status) } else { (status > floor).then_some(floor) }
}

/// The deletions of credentials, or else the other measures, dearest first.
pub fn by_cost<'a>(measures: impl IntoIterator<Item = &'a Measure>, rbac: Rbac<'_>, credentials: bool) -> Vec<Measure> {
    let of_kind = measures.into_iter().filter(|measure| measure.deletes_credential() == credentials);
    let mut measures: Vec<Measure> = of_kind.cloned().collect();
    measures.sort_by_cached_key(|measure| Reverse(measure.cost(rbac)));
    measures
}

fn prune(trial: &mut Trial<'_>, floor: Status, credentials: bool) {
    let measures = by_cost(&trial.applied, trial.ground.rbac, credentials);
    if measures.is_empty() {
        return;
    }
    let footholds = trial.footholds();
    let bar_of = |foothold| if credentials { stronger(trial.status(foothold)) } else { Some(floor) };
    let bars: Vec<_> = footholds.map(bar_of).collect();
    let mut watches = trial.watch(&bars);
    for measure in measures {
        if !trial.leave_out(&measure, &mut watches, 1).is_empty() {
            trial.apply(&measure);
        }
    }
}
