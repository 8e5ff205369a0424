//! Pairs the risks of two snapshots, and leaves out what only restarts and replacements account for.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::gains::Earlier;
use crate::analysis::risk::{Prerequisite, Risk};
use crate::analysis::{Analysis, FootholdKind};
use crate::attack::Status;
use crate::model::{Cluster, Coverage, Kind, Name, RBAC_GROUP};

/// All that a comparison needs of a snapshot. A JSON export has it too.
pub struct Baseline {
    pub risks: Vec<Risk>,
    pub nodes: BTreeSet<String>,
    pub coverage: Coverage,
    pub bindings: Bindings,
}

/// Enough of a snapshot's bindings to tell those that a chart adds, where a baseline does not list its risks' grants.
pub struct Bindings {
    pub count: usize,
    /// Of a report, those that its evidence names. Of a snapshot, those that are manifests.
    pub names: BTreeSet<String>,
}

impl Bindings {
    fn of(cluster: &Cluster) -> Self {
        let kinds = [Kind::RoleBinding, Kind::ClusterRoleBinding];
        let all: Vec<_> = kinds.into_iter().flat_map(|kind| cluster.all(RBAC_GROUP, kind.into())).collect();
        let manifests = all.iter().filter(|(_, binding)| !binding.json.contains("\"uid\""));
        Self { count: all.len(), names: manifests.map(|(_, binding)| binding.key.to_string()).collect() }
    }

    fn added_since(&self, report: &Self) -> BTreeSet<String> {
        if self.count > report.count { &self.names - &report.names } else { BTreeSet::new() }
    }
}

impl Baseline {
    /// Its risks are in the order of [`Analysis::sources`].
    pub fn of(analysis: &Analysis) -> Self {
        let nodes = analysis.cluster.nodes.rows().map(|node| node.name.clone()).collect();
        let risks = analysis.sources().map(|source| analysis.risk(source)).collect();
        Self { risks, nodes, coverage: analysis.coverage.clone(), bindings: Bindings::of(&analysis.cluster) }
    }

    /// The worst risk under each key: the Jobs of one CronJob share theirs.
    fn by_key(&self) -> BTreeMap<RiskKey<'_>, usize> {
        let mut worst = BTreeMap::new();
        for (index, risk) in self.risks.iter().enumerate() {
            let rank = |risk: &Risk| (risk.is_expected(), risk.status, risk.standing);
            let known = worst.entry(key_of(risk)).or_insert(index);
            if rank(risk) < rank(&self.risks[*known]) {
                *known = index;
            }
        }
        worst
    }
}

/// A risk's id, and the kind of its workload.
pub type RiskKey<'a> = (&'a str, Option<&'a str>);

pub fn key_of(risk: &Risk) -> RiskKey<'_> {
    (&risk.id, risk.workload_kind())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ChangeKind {
    /// It is new, is worse than it was, or rests on more than it did.
    Opened,
    /// It is gone, or its status is better.
    Closed,
    Kept,
}

/// One key, with its risk's index in each ledger that has it.
pub struct Pair {
    pub old: Option<usize>,
    pub new: Option<usize>,
    pub kind: ChangeKind,
    /// What it rests on now, and its predecessor did not.
    pub gained: Vec<Arc<Prerequisite>>,
}

pub fn compare(old: &Baseline, new: &Baseline) -> Vec<Pair> {
    let before = old.by_key();
    let after = new.by_key();
    let keys: BTreeSet<RiskKey<'_>> = before.keys().chain(after.keys()).copied().collect();
    let pair = |key: RiskKey<'_>| {
        let was = before.get(&key).copied();
        let is = after.get(&key).copied();
        let kind = kind(was.map(|was| &old.risks[was]), is.map(|is| &new.risks[is]));
        Pair { old: was, new: is, kind, gained: Vec::new() }
    };
    let mut pairs: Vec<Pair> = keys.into_iter().map(pair).collect();
    open_for_gains(&mut pairs, old, new);

    // Moving and replacing account for no gain.
    let differing = || pairs.iter().filter(|pair| pair.kind != ChangeKind::Kept && pair.gained.is_empty());
    let mut lost = loose(old, new, differing().filter_map(|pair| Some((pair.old?, pair.new.is_none()))));
    let mut gained = loose(new, old, differing().filter_map(|pair| Some((pair.new?, pair.old.is_none()))));
    // A pod has moved to a like node, and taken its risks along.
    cancel(&mut lost, &mut gained, |one| Some(likeness(one.risk)));
    // Several pods have, and not to the same node.
    let (was, is) = (spread(old), spread(new));
    forgive_scattering(&mut lost, &was, &is);
    forgive_scattering(&mut gained, &is, &was);
    // One subject has taken another's place.
    cancel(&mut lost, &mut gained, |one| one.unique.then(|| likeness(one.risk).0));
    // A pool of nodes has grown or shrunk.
    forgive_scaling(&mut lost, new);
    forgive_scaling(&mut gained, old);

    let [lost, gained] = [lost, gained]
        .map(|side| side.iter().filter(|one| one.explained).map(|one| one.index).collect::<FxHashSet<usize>>());
    pairs.retain(|pair| match pair.kind {
        ChangeKind::Opened => !pair.new.is_some_and(|index| gained.contains(&index)),
        ChangeKind::Closed => !pair.old.is_some_and(|index| lost.contains(&index)),
        ChangeKind::Kept => true,
    });
    pairs
}

/// A risk that keeps its status is opened all the same if it has gained a prerequisite.
fn open_for_gains(pairs: &mut [Pair], old: &Baseline, new: &Baseline) {
    let added_bindings = new.bindings.added_since(&old.bindings);
    let earlier = Earlier::new(&old.risks, &added_bindings);
    let mut gaining: FxHashMap<RiskKey<'_>, (usize, Vec<Arc<Prerequisite>>)> = FxHashMap::default();
    for (index, risk) in new.risks.iter().enumerate() {
        let gained = earlier.gained(risk);
        if !gained.is_empty() {
            gaining.entry(key_of(risk)).or_insert((index, gained));
        }
    }
    for pair in pairs.iter_mut().filter(|pair| pair.kind != ChangeKind::Closed) {
        let Some((index, gained)) = pair.new.and_then(|index| gaining.remove(&key_of(&new.risks[index]))) else {
            continue;
        };
        if pair.kind == ChangeKind::Kept {
            pair.new = Some(index);
        }
        pair.kind = ChangeKind::Opened;
        pair.gained = gained;
    }
}

fn kind(old: Option<&Risk>, new: Option<&Risk>) -> ChangeKind {
    let (Some(old), Some(new)) = (old, new) else {
        return if new.is_some() { ChangeKind::Opened } else { ChangeKind::Closed };
    };
    let exposed = |risk: &Risk| risk.standing == FootholdKind::Exposed;
    match new.status.cmp(&old.status) {
        _ if old.is_expected() && !new.is_expected() => ChangeKind::Opened,
        Ordering::Less => ChangeKind::Opened,
        Ordering::Greater => ChangeKind::Closed,
        Ordering::Equal if exposed(new) && !exposed(old) => ChangeKind::Opened,
        Ordering::Equal => ChangeKind::Kept,
    }
}

/// A risk of a replaceable subject that the other snapshot does not have as it is.
struct Loose<'a> {
    index: usize,
    risk: &'a Risk,
    /// The other snapshot does not have its subject at all.
    unique: bool,
    explained: bool,
}

/// `differing` says of each risk whether its id is in this ledger alone.
fn loose<'a>(own: &'a Baseline, other: &Baseline, differing: impl Iterator<Item = (usize, bool)>) -> Vec<Loose<'a>> {
    let one = |(index, alone): (usize, bool)| {
        let risk = &own.risks[index];
        let unique = risk.node().map_or(alone, |node| !other.nodes.contains(node));
        risk.traits.role.is_some().then_some(Loose { index, risk, unique, explained: false })
    };
    differing.filter_map(one).collect()
}

/// A risk's check, role, status and standing.
type Sort<'a> = (&'a str, Option<&'a str>, Option<Status>, FootholdKind);
/// That, and whom it comes through.
type Likeness<'a> = (Sort<'a>, &'a [Name]);

fn likeness(risk: &Risk) -> Likeness<'_> {
    ((risk.check(), risk.traits.role.as_deref(), risk.status, risk.standing), &risk.traits.through)
}

/// Lets each lost risk explain one gained risk that has the same key.
fn cancel<'a, K: Eq + Hash>(lost: &mut [Loose<'a>], gained: &mut [Loose<'a>], key: impl Fn(&Loose<'a>) -> Option<K>) {
    let mut waiting: FxHashMap<K, Vec<&mut Loose<'a>>> = FxHashMap::default();
    for one in lost.iter_mut().filter(|one| !one.explained) {
        if let Some(key) = key(one) {
            waiting.entry(key).or_default().push(one);
        }
    }
    for one in gained.iter_mut().filter(|one| !one.explained) {
        if let Some(partner) = key(one).and_then(|key| waiting.get_mut(&key)?.pop()) {
            (partner.explained, one.explained) = (true, true);
        }
    }
}

/// To how many nodes each identity gives each sort of risk.
type Spread<'a> = FxHashMap<(Sort<'a>, &'a Name), usize>;

fn spread(baseline: &Baseline) -> Spread<'_> {
    let mut spread = Spread::default();
    for (sort, through) in baseline.risks.iter().filter(|risk| risk.node().is_some()).map(likeness) {
        through.iter().for_each(|identity| *spread.entry((sort, identity)).or_default() += 1);
    }
    spread
}

/// A node's risk is no news if each identity behind it gives that risk to as many like nodes in the other snapshot.
fn forgive_scattering<'a>(loose: &mut [Loose<'a>], own: &Spread<'a>, other: &Spread<'a>) {
    for one in loose.iter_mut().filter(|one| one.risk.node().is_some()) {
        let (sort, through) = likeness(one.risk);
        let as_many = |identity| other.get(&(sort, identity)) >= own.get(&(sort, identity));
        one.explained |= !through.is_empty() && through.iter().all(as_many);
    }
}

fn forgive_scaling(loose: &mut [Loose<'_>], other: &Baseline) {
    let known: FxHashSet<_> = other.risks.iter().filter(|risk| risk.node().is_some()).map(likeness).collect();
    for one in loose {
        one.explained |= one.unique && known.contains(&likeness(one.risk));
    }
}
