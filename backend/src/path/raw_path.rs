//! Reads a finished search's proof into the steps that a person would take, with the shared facts folded away.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::trace::Trace;
use crate::admission::Guard;
use crate::attack::Step;
use crate::attack::fact::{Fact, FactId, StepId};
use crate::attack::request_options::{GuardRemoval, RequestOptions};
use crate::attack::step_context::UsedPermission;
use crate::attack::step_targets::StepTargets;
use crate::attack::technique::{Status, Variant};
use crate::authz::Rbac;
use crate::graph::Search;
use crate::model::{Name, PodId};

/// One step of a path.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RawStep {
    pub variant: &'static Variant,
    pub targets: StepTargets,
    pub uses: Vec<UsedPermission>,
    pub actor: Name,
    /// What the path takes from it.
    pub gives: Fact,
    pub status: Status,
    pub precondition: Option<&'static str>,
    /// The guards that refuse it, and those that would but for an earlier move.
    pub refusing: Vec<Guard>,
    pub removed: Vec<Guard>,
    pub options: Option<Arc<RequestOptions>>,
    pub removal: Option<Arc<GuardRemoval>>,
    /// Earlier moves.
    pub needs: Vec<usize>,
    pub alternatives: Vec<(&'static Variant, Name, Status)>,
    /// The facts of its own permissions, or else what it gives. A path without these is another path.
    pub keys: Vec<FactId>,
}

/// A path, in an order in which it can be carried out. It is cheap to make, as it has no text.
#[derive(Clone, Debug)]
pub struct RawPath {
    pub status: Status,
    pub steps: Vec<RawStep>,
}

impl RawPath {
    /// `pods` are the footholds that are pods, which the graph knows only by their classes.
    pub fn new(rbac: Rbac<'_>, search: &Search<'_>, goal: FactId, pods: &[PodId]) -> Option<Self> {
        let status = search.reached(goal)?.status;
        let entered = pods.iter().map(|&pod| (search.graph.pod(pod), pod)).collect();
        let mut reader =
            Reader { trace: Trace { rbac, search }, steps: Vec::new(), read: FxHashMap::default(), entered };
        reader.read(goal, StepTargets::default(), None);
        Some(Self { status, steps: reader.steps })
    }

    pub fn techniques(&self) -> Vec<&'static str> {
        self.steps.iter().map(|step| step.variant.technique.id).collect()
    }
}

/// The moves that a fact directly comes from.
type Sources = Vec<usize>;

struct Reader<'a> {
    trace: Trace<'a>,
    steps: Vec<RawStep>,
    read: FxHashMap<(FactId, StepTargets), Sources>,
    /// Which pod of a class the attacker is really in.
    entered: FxHashMap<Fact, PodId>,
}

impl Reader<'_> {
    /// `wanted` and `prize` say what the fact is used for, which matters if it is a general one.
    fn read(&mut self, id: FactId, wanted: StepTargets, goal: Option<FactId>) -> Sources {
        let (cluster, fact) = (self.trace.rbac.cluster, self.trace.fact(id));
        let (targets, goal) = match fact.is_general() {
            true => (wanted.or(fact.targets(cluster)), goal.unwrap_or(id)),
            false => (fact.targets(cluster), id),
        };
        if let Some(known) = self.read.get(&(id, targets)) {
            return known.clone();
        }
        let sources = match self.trace.proof(id) {
            None => Vec::new(),
            Some((step_id, step)) => match step.variant() {
                Some(variant) => self.read_step(goal, (step_id, step), variant, targets),
                None => {
                    self.note_entry(fact, step);
                    // A role that is handed over goes to the identity that has the other half.
                    let receiver = self
                        .trace
                        .actor(id)
                        .filter(|_| matches!(fact, Fact::CanBoth(..) | Fact::Can(_) | Fact::CanAs(..)));
                    let targets = receiver
                        .map_or(targets, |identity| StepTargets { identity: Some(identity), ..StepTargets::default() });
                    self.read_needs(step, targets, Some(goal).filter(|_| receiver.is_none()))
                }
            },
        };
        self.read.insert((id, targets), sources.clone());
        sources
    }

    /// Root on a node is in the replica that runs there.
    fn note_entry(&mut self, fact: Fact, step: &Step) {
        if let (Fact::Pod(_), Some(Fact::Node(node))) = (fact, step.needs.first().map(|&need| self.trace.fact(need))) {
            let mut pods = self.trace.rbac.cluster.nodes[node].pods.iter();
            self.entered.extend(pods.find(|&&pod| self.trace.search.graph.pod(pod) == fact).map(|&pod| (fact, pod)));
        }
    }

    fn read_needs(&mut self, step: &Step, targets: StepTargets, goal: Option<FactId>) -> Sources {
        let mut all = Sources::default();
        for &need in &step.needs {
            let cleared = all.iter().any(|&earlier| self.clears_home(&self.steps[earlier]));
            if !(cleared && matches!(self.trace.fact(need), Fact::PodRecreated(_))) {
                all.extend(self.read(need, targets, goal));
            }
        }
        all.sort_unstable();
        all.dedup();
        all
    }

    /// Steering by name leaves out the nodes that are closed already, and the victim may be on one of those.
    fn clears_home(&self, steering: &RawStep) -> bool {
        let cluster = self.trace.rbac.cluster;
        let home = steering.targets.workload.and_then(|workload| cluster.pods[cluster.weakest_pod(workload)?].node);
        let reaches =
            |used: &UsedPermission| used.permission.name.as_ref().is_none_or(|name| cluster.node(name) == home);
        steering.variant.removes_the_victim && steering.uses.iter().any(reaches)
    }

    fn read_step(
        &mut self,
        given: FactId,
        (id, step): (StepId, &Step),
        variant: &'static Variant,
        wanted: StepTargets,
    ) -> Sources {
        let (cluster, gives) = (self.trace.rbac.cluster, self.trace.fact(given));
        let held = StepTargets { node: self.trace.held_node(step), ..StepTargets::default() };
        let mut targets = step.targets.or(held).or(wanted);
        let for_needs = StepTargets { workload: targets.workload, node: targets.node, ..StepTargets::default() };
        let needs = self.read_needs(step, for_needs, None);

        let inside = step.needs.iter().map(|&need| self.trace.fact(need)).find(|fact| matches!(fact, Fact::Pod(_)));
        if let Some(class @ Fact::Pod(first)) = inside {
            targets = StepTargets::pod(cluster, self.entered.get(&class).copied().unwrap_or(first)).or(targets);
        }
        if let (Fact::Pod(_), Some(pod)) = (gives, targets.pod) {
            self.entered.insert(gives, pod);
        }
        let uses = self.trace.uses(step);
        let keys = self.trace.grants(step);
        self.steps.push(RawStep {
            variant,
            actor: self.trace.actor_name(step, &uses, targets),
            gives: if let (Fact::Pod(_), Some(pod)) = (gives, targets.pod) { Fact::Pod(pod) } else { gives },
            status: self.trace.own_status(step),
            precondition: step.precondition,
            refusing: self.trace.guards(step, false),
            removed: self.trace.guards(step, true),
            options: step.options.clone(),
            removal: step.removal.clone(),
            alternatives: self.trace.alternatives(given, id, targets),
            keys: if keys.is_empty() { vec![given] } else { keys },
            targets,
            uses,
            needs,
        });
        vec![self.steps.len() - 1]
    }
}
