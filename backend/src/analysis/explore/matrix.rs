//! Classes of nodes against the capabilities that their pools have.

use std::cmp::Reverse;

use indexmap::IndexMap;

use crate::analysis::checks::{Check, Parts};
use crate::analysis::{Analysis, checks, pool};
use crate::attack::Status;
use crate::model::{IdentityId, NodeId, Table};

/// What a pool has of one part of a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Cell {
    Absent,
    /// The pool lacks another part.
    Half,
    /// The pool has every part, though no one member does.
    Combined,
    /// One member has every part.
    Whole,
}

pub struct NodeClass {
    /// The worst first.
    pub nodes: Vec<NodeId>,
    pub status: Status,
    pub expected: bool,
    /// For each of the matrix's checks, a cell for each part.
    pub cells: Vec<Vec<Cell>>,
    pub splits: Vec<Split>,
}

/// A check that only the pool meets, and for each part a member that supplies it. None stands for the kubelet.
pub type Split = (usize, Vec<Option<IdentityId>>);

pub struct Matrix {
    /// Those with several parts come first. Each has a part on some node.
    pub checks: Vec<&'static Check>,
    /// In the order of the node ranking.
    pub classes: Vec<NodeClass>,
}

impl Analysis {
    pub fn matrix(&self) -> &Matrix {
        self.memo.matrix.get_or_init(|| self.classify_nodes())
    }

    fn classify_nodes(&self) -> Matrix {
        let (cluster, context) = (&self.cluster, self.check_context());
        let pools: Table<NodeId, Vec<IdentityId>> = cluster.nodes.ids().map(|node| pool(cluster, node)).collect();
        let of_permissions = checks::ALL.into_iter().filter(|check| !check.parts().is_empty());
        let mut held: Vec<_> = of_permissions.map(|check| (check, check.parts_of_all(&context))).collect();
        held.retain(|(_, parts)| pools.rows().flatten().any(|&member| parts[member] != 0));
        held.sort_by_key(|(check, _)| (Reverse(check.parts().len()), Reverse(check.severity)));

        let mut classes: IndexMap<_, Vec<NodeId>> = IndexMap::new();
        for risk in self.node_ranking() {
            let (pool, kubelet) = (&pools[risk.node], cluster.nodes[risk.node].kubelet);
            let cells: Vec<_> = held.iter().map(|(check, parts)| cells(check, pool, parts)).collect();
            let split = held.iter().enumerate().filter(|&(index, _)| cells[index].contains(&Cell::Combined));
            let splits = split.map(|(index, (check, parts))| {
                let supplier =
                    |part: usize| pool.iter().copied().find(|&id| id != kubelet && parts[id] & (1 << part) != 0);
                (index, (0..check.parts().len()).map(supplier).collect())
            });
            let splits: Vec<Split> = splits.collect();
            classes.entry((risk.status(), risk.is_expected(), cells, splits)).or_default().push(risk.node);
        }
        let classes = (classes.into_iter()).map(|((status, expected, cells, splits), nodes)| NodeClass {
            nodes,
            status,
            expected,
            cells,
            splits,
        });
        Matrix { checks: held.iter().map(|(check, _)| *check).collect(), classes: classes.collect() }
    }
}

fn cells(check: &Check, pool: &[IdentityId], held: &Table<IdentityId, Parts>) -> Vec<Cell> {
    let (all, pooled) = (check.all_parts(), pool.iter().fold(0, |pooled, &member| pooled | held[member]));
    let present = match pool.iter().any(|&member| held[member] == all) {
        true => Cell::Whole,
        false if pooled == all => Cell::Combined,
        false => Cell::Half,
    };
    (0..check.parts().len()).map(|part| if pooled & (1 << part) == 0 { Cell::Absent } else { present }).collect()
}
