//! Fix plans: few and harmless changes that close the paths, proven by analysing the changed cluster.

mod changes;
mod choices;
mod choose;
mod closer;
mod cuts;
mod grants;
mod ground;
mod measure;
mod own_node;
mod pins;
mod plan;
mod planner;
mod proof;
mod ranking;
mod sieve;
mod trial;

use std::collections::BTreeSet;

use super::accepted::Register;
use super::risk::Source;
use super::{Analysis, UnknownName};
use crate::attack::Status;
use crate::authz::Evidence;
use crate::import::NormalizeError;
use crate::model::Name;
use choices::Limits;
use closer::Stuck;
use ground::{Foothold, Problem, Question};
use measure::Remediation;
use pins::{Accepted, Pins, accepted_risks};
pub use plan::{Change, ChangeSet, FootholdResult, Obstacle, Plan, Tally};
use planner::Planner;
pub use planner::Progress;
use proof::Statuses;
use rustc_hash::FxHashMap;
use trial::WhatIf;

/// What a plan is asked to do.
#[derive(Clone, PartialEq)]
pub struct FixRequest {
    /// Pooled. Without any, each foothold that is not expected.
    pub from: Vec<Name>,
    pub to: Name,
    pub pins: Vec<String>,
    /// Intended administrators, besides those of the snapshot's settings. They stay among the footholds.
    pub admins: Vec<Name>,
    /// Whether the plan may take from add-ons, and restrict where node agents run.
    pub change_add_ons: bool,
    /// Whether `possible` paths are to be closed too.
    pub possible: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum FixError {
    #[error(transparent)]
    UnknownName(#[from] UnknownName),
    #[error(
        "the pin `{0}` matches nothing: use add-ons, sa:NS/NAME, user:NAME, group:NAME, role:NS/NAME, clusterrole:NAME, \
         rolebinding:NS/NAME, clusterrolebinding:NAME, secret:NS/NAME, workload:NS/NAME, ns:NAME, node:NAME or \
         own-node:NS/NAME, in which * is any text"
    )]
    UnknownPin(String),
    #[error("the administrator `{0}` is not in the snapshot: use user:NAME or group:NAME, as a binding names it")]
    UnknownAdmin(Name),
    #[error("the plan has no change {0}")]
    UnknownChange(usize),
    #[error("the plan cannot be laid over the snapshot: {0}")]
    Overlay(#[from] NormalizeError),
}

/// A plan, with what it takes to try a part of it.
pub struct Proposal {
    pub plan: Plan,
    footholds: Vec<Foothold>,
    is_whole_cluster: bool,
    /// Those of each change.
    measures: Vec<Vec<Remediation>>,
    before: Vec<Status>,
    stuck: Stuck,
}

impl Proposal {
    /// `register` has the accepted risks.
    pub fn new(
        analysis: &Analysis,
        brief: &FixRequest,
        register: &Register,
        progress: &dyn Fn(Progress),
    ) -> Result<Self, FixError> {
        let rbac = analysis.rbac();
        let floor = if brief.possible { Status::Possible } else { Status::Open };
        let accepted = accepted_risks(analysis, register);
        let pins = Pins::new(analysis, brief, &accepted)?;
        let footholds = footholds(analysis, brief)?;
        let accepted_paths = accepted_paths(analysis, brief, &footholds, &accepted);
        let is_whole_cluster = brief.from.is_empty();
        let question = Question {
            original: &analysis.cluster,
            footholds: &footholds,
            accepted: &accepted_paths.keys().copied().collect(),
            is_whole_cluster,
            settings: &analysis.settings,
            to: &brief.to,
        };
        let original = Problem::new(rbac, &analysis.graph, question);
        let before = WhatIf::new(&original).statuses();

        let mut planner = Planner::new(analysis, question, floor, progress);
        let mut privileged = analysis.settings.privileged();
        privileged.push("kube-system");
        planner.close(&original, Limits { pins: &pins, privileged: &privileged, held: &brief.from, done: &[] })?;
        planner.soften()?;
        let needs = planner.justify(&original)?;
        let Planner { measures, after, mut stuck, .. } = planner;
        stuck.extend(accepted_paths);

        let groups = changes::by_object(&measures);
        let is_closed = |&foothold: &usize| before[foothold] <= floor && after.statuses[foothold] > floor;
        let closed: Vec<usize> = (0..footholds.len()).filter(is_closed).collect();
        let (mut measures, mut changes, mut sets) = (Vec::new(), Vec::new(), Vec::new());
        for rank in ranking::rank(&original, &groups, &needs, &closed, floor) {
            let first = changes.len() + 1;
            for group in rank.changes.iter().map(|&change| &groups[change]) {
                let needed: BTreeSet<usize> =
                    group.iter().filter_map(|m| needs.get(m)).flatten().map(|n| n.0).collect();
                let needed_for = needed.into_iter().map(|foothold| footholds[foothold].title()).collect();
                changes.push(changes::describe(rbac, &pins, group, changes.len() + 1, needed_for));
                measures.push(group.clone());
            }
            let closes = rank.closes.iter().map(|&foothold| footholds[foothold].title()).collect();
            sets.push(ChangeSet { changes: (first..=changes.len()).collect(), closes });
        }
        // What seems to be unused may be used by something that the snapshot lacks.
        if analysis.coverage.essential().next().is_some() {
            for change in changes.iter_mut().filter(|change| change.risk == plan::Risk::Low) {
                change.risk = plan::Risk::Medium;
            }
        }
        let fates = fates(&footholds, &before, &after, &stuck);
        let flags: BTreeSet<_> = fates.iter().flat_map(|fate| &fate.responsible).filter_map(|o| o.flag).collect();
        let plan = Plan {
            schema_version: 1,
            to: brief.to.clone(),
            pins: brief.pins.clone(),
            change_add_ons: pins.may_change_add_ons,
            undeclared_admins: pins.undeclared_admins,
            accepted: accepted.into_iter().map(|accepted| accepted.risk).collect(),
            changes,
            sets,
            before: Tally::of(&before),
            after: after.tally,
            footholds: fates,
            flags: flags.into_iter().collect(),
            lacks: analysis.coverage.lacks(),
            assumptions: analysis.assumptions.clone(),
        };
        Ok(Self { plan, footholds, is_whole_cluster, measures, before, stuck })
    }

    /// The plan with only the changes of these numbers, proven anew. It has no sets.
    pub fn part(&self, analysis: &Analysis, numbers: &BTreeSet<usize>) -> Result<Plan, FixError> {
        let mut plan = self.plan.clone();
        if let Some(&unknown) = numbers.iter().find(|number| !(1..=plan.changes.len()).contains(number)) {
            return Err(FixError::UnknownChange(unknown));
        }
        if numbers.len() < plan.changes.len() {
            let question = Question {
                original: &analysis.cluster,
                footholds: &self.footholds,
                accepted: &Default::default(),
                is_whole_cluster: self.is_whole_cluster,
                settings: &analysis.settings,
                to: &plan.to,
            };
            let measures: Vec<Remediation> =
                numbers.iter().flat_map(|number| self.measures[number - 1].clone()).collect();
            let after = proof::changed(analysis, question, &measures, Statuses::of)?;
            plan.changes.retain(|change| numbers.contains(&change.number));
            plan.sets.clear();
            plan.after = after.tally;
            plan.footholds = fates(&self.footholds, &self.before, &after, &self.stuck);
        }
        Ok(plan)
    }
}

/// Those that the brief names, or else all that are not expected, most urgent first.
fn footholds(analysis: &Analysis, brief: &FixRequest) -> Result<Vec<Foothold>, UnknownName> {
    // It refuses the names that `paths` refuses.
    analysis.paths(&brief.from, &brief.to, 0)?;
    if !brief.from.is_empty() {
        return Ok(vec![Foothold::Pool(brief.from.clone())]);
    }
    let urgent = analysis.exposure().rows.iter().map(|row| row.subject).collect();
    Ok(Foothold::all(&analysis.cluster, &analysis.settings, &brief.to, urgent))
}

/// The footholds whose paths are accepted, each with that as its reason. Only a path to cluster admin can be accepted.
fn accepted_paths(analysis: &Analysis, brief: &FixRequest, footholds: &[Foothold], accepted: &[Accepted<'_>]) -> Stuck {
    if brief.to != Name::ClusterAdmin {
        return Stuck::new();
    }
    let mut obstacles = FxHashMap::default();
    for risk in accepted {
        if let Source::Path(row) = risk.source {
            let cause = Evidence::note(analysis.title_of(risk.source).to_owned());
            obstacles.insert(Foothold::of(&analysis.cluster, row.subject), Obstacle::new(cause, &risk.why()));
        }
    }
    let with_reason = |(place, foothold)| Some((place, vec![obstacles.remove(foothold)?]));
    footholds.iter().enumerate().filter_map(with_reason).collect()
}

fn fates(footholds: &[Foothold], before: &[Status], after: &Statuses, stuck: &Stuck) -> Vec<FootholdResult> {
    let fate = |(index, foothold): (usize, &Foothold)| {
        let (before, status) = (before[index], after.statuses[index]);
        (before.min(status) <= Status::Possible).then(|| FootholdResult {
            subject: foothold.title(),
            before,
            after: status,
            depends_on: after.doubts[index],
            responsible: stuck.get(&index).cloned().unwrap_or_default(),
        })
    };
    footholds.iter().enumerate().filter_map(fate).collect()
}
