//! Analyses the cluster as a plan leaves it.

use super::ground::{Foothold, Problem, Question};
use super::measure::Remediation;
use super::plan::Tally;
use super::trial::WhatIf;
use super::{FixError, changes};
use crate::analysis::{Analysis, authorization, graph};
use crate::attack::Status;
use crate::import::Overlay;
use crate::model::{Cluster, Origin};
use crate::path::RawPath;

/// Where each foothold stands in one state of the cluster.
#[derive(Default)]
pub struct Statuses {
    pub statuses: Vec<Status>,
    /// For each foothold that is `possible`, what its best path depends on.
    pub doubts: Vec<Option<&'static str>>,
    pub tally: Tally,
}

impl Statuses {
    pub fn of(ground: &Problem<'_>) -> Self {
        Self::explaining(ground, WhatIf::new(ground).statuses())
    }

    /// This takes a search for each doubt, so it is only for a state that may be the last.
    pub fn explaining(ground: &Problem<'_>, statuses: Vec<Status>) -> Self {
        let possible: Vec<usize> = (0..statuses.len()).filter(|&one| statuses[one] == Status::Possible).collect();
        let (doubt, mut doubts) =
            (|path: &RawPath| path.moves.iter().find_map(|step| step.doubt), vec![None; statuses.len()]);
        for (foothold, doubt) in WhatIf::new(ground).paths(&possible, Status::Possible, doubt) {
            doubts[foothold] = doubt;
        }
        let tally = if ground.question.is_whole_cluster { tally_as_scanned(ground) } else { Tally::of(&statuses) };
        Self { statuses, doubts, tally }
    }
}

/// A change can add a foothold, remove one, or make one expected. So the figures count the changed cluster's own
/// footholds, as `scan` of it does.
fn tally_as_scanned(ground: &Problem<'_>) -> Tally {
    let cluster = ground.rbac.cluster;
    let footholds = &Foothold::all(cluster, ground.question.settings, ground.question.to, Vec::new());
    let question = Question { original: cluster, footholds, accepted: &Default::default(), ..ground.question };
    Tally::of(&WhatIf::new(&Problem::new(ground.rbac, ground.graph, question)).statuses())
}

/// Lays the measures' own patches over the snapshot, just as the plan's file would be, and builds the graph anew.
pub fn changed<T>(
    analysis: &Analysis,
    question: Question<'_>,
    measures: &[Remediation],
    look: impl FnOnce(&Problem<'_>) -> T,
) -> Result<T, FixError> {
    let (mut overlay, origin) = (Overlay::of(&analysis.cluster), Origin { file: "the plan".into(), line: 1 });
    for group in changes::by_object(measures) {
        for amendment in changes::draft(analysis.rbac(), &group).amendments {
            overlay.apply(&amendment, &origin)?;
        }
    }
    let cluster = Cluster::from(overlay);
    let (index, ..) = authorization(&cluster, &analysis.settings);
    let rbac = index.on(&cluster);
    Ok(look(&Problem::new(rbac, &graph(rbac, &analysis.settings), question)))
}
