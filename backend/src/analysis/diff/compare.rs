//! Pairs the risks of two snapshots, and decides of each whether it has opened or closed.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::baseline::{Baseline, RiskKey, key_of};
use super::churn;
use super::gains::Earlier;
use super::pair::{ChangeKind, Pair};
use crate::analysis::FootholdKind;
use crate::analysis::risk::{Prerequisite, Risk};

pub fn compare(old: &Baseline, new: &Baseline) -> Vec<Pair> {
    let old_by_key = old.by_key();
    let new_by_key = new.by_key();
    let keys: BTreeSet<RiskKey<'_>> = old_by_key.keys().chain(new_by_key.keys()).copied().collect();
    let mut pairs = Vec::new();
    for key in keys {
        let old_index = old_by_key.get(&key).copied();
        let new_index = new_by_key.get(&key).copied();
        let kind = match (old_index, new_index) {
            (Some(old_index), Some(new_index)) => change_between(&old.risks[old_index], &new.risks[new_index]),
            (None, _) => ChangeKind::Opened,
            (_, None) => ChangeKind::Closed,
        };
        pairs.push(Pair { old: old_index, new: new_index, kind, gained: Vec::new() });
    }
    open_for_gains(&mut pairs, old, new);
    churn::remove(&mut pairs, old, new);
    pairs
}

fn change_between(old: &Risk, new: &Risk) -> ChangeKind {
    if old.is_expected() && !new.is_expected() {
        return ChangeKind::Opened;
    }
    let is_exposed = |risk: &Risk| risk.foothold_kind == FootholdKind::Exposed;
    // A worse status sorts first.
    match new.status.cmp(&old.status) {
        Ordering::Less => ChangeKind::Opened,
        Ordering::Greater => ChangeKind::Closed,
        Ordering::Equal if is_exposed(new) && !is_exposed(old) => ChangeKind::Opened,
        Ordering::Equal => ChangeKind::Kept,
    }
}

/// A risk that keeps its status still counts as opened if it has gained a prerequisite.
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
