//! Reads a finished search back into the steps that a person would take, with the shared facts folded away.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::trace::{RawAlternative, Trace};
use crate::admission::Guard;
use crate::attack::fact::{Fact, FactId, StepId};
use crate::attack::request_options::{GuardRemoval, RequestOptions};
use crate::attack::step_context::UsedPermission;
use crate::attack::step_targets::StepTargets;
use crate::attack::technique::{Status, Variant};
use crate::attack::{InstructionRef, Step};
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
    /// The one fact that the path needs, of those that the step gives.
    pub gives: Fact,
    pub status: Status,
    pub precondition: Option<&'static str>,
    /// The guards that deny it.
    pub denied_by: Vec<Guard>,
    /// The guards that would deny it, had an earlier step not removed them.
    pub removed: Vec<Guard>,
    pub options: Option<Arc<RequestOptions>>,
    /// How it removes a guard, if that is what it does.
    pub removal: Option<Arc<GuardRemoval>>,
    pub instruction: Option<InstructionRef>,
    /// The indexes of the earlier steps that it builds on.
    pub needs: Vec<usize>,
    pub alternatives: Vec<RawAlternative>,
    /// The roles or identities that its permissions come from, or else what it gives. A search for a different path
    /// excludes these.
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
        let mut reader = Reader::new(Trace { rbac, search, detour: None });
        reader.entered_pods = pods.iter().map(|&pod| (search.graph.pod(pod), pod)).collect();
        reader.finds_alternatives = true;
        Some(Self { status, steps: reader.steps_to(goal) })
    }

    /// Without its steps' alternatives, which take the longest to find.
    pub fn without_alternatives(rbac: Rbac<'_>, search: &Search<'_>, goal: FactId) -> Option<Self> {
        let status = search.reached(goal)?.status;
        Some(Self { status, steps: Reader::new(Trace { rbac, search, detour: None }).steps_to(goal) })
    }

    /// The search's path, and then each that gets one of its facts in another way. The search has gone no further than
    /// `weakest`. They have no alternatives.
    pub fn with_detours<'a>(
        rbac: Rbac<'a>,
        search: &'a Search<'a>,
        goal: FactId,
        weakest: Status,
    ) -> impl Iterator<Item = Self> {
        let direct = Trace { rbac, search, detour: None };
        let detours = direct.detours(goal, weakest).map(move |detour| Trace { detour: Some(detour), ..direct });
        [direct].into_iter().chain(detours).map(move |trace| {
            let steps = Reader::new(trace).steps_to(goal);
            Self { status: steps.iter().map(|step| step.status).max().unwrap_or(Status::Open), steps }
        })
    }

    pub fn techniques(&self) -> Vec<&'static str> {
        self.steps.iter().map(|step| step.variant.technique.id).collect()
    }
}

/// The indexes of the steps that a fact directly comes from.
type Sources = Vec<usize>;

struct Reader<'a> {
    trace: Trace<'a>,
    steps: Vec<RawStep>,
    /// The facts that have been read already.
    sources: FxHashMap<(FactId, StepTargets), Sources>,
    /// Which pod of a class the attacker is really in.
    entered_pods: FxHashMap<Fact, PodId>,
    finds_alternatives: bool,
}

impl<'a> Reader<'a> {
    fn new(trace: Trace<'a>) -> Self {
        Self {
            trace,
            steps: Vec::new(),
            sources: FxHashMap::default(),
            entered_pods: FxHashMap::default(),
            finds_alternatives: false,
        }
    }

    fn steps_to(mut self, goal: FactId) -> Vec<RawStep> {
        self.read(goal, StepTargets::default(), None);
        self.steps
    }

    /// Adds the steps that lead to the fact. A general fact, such as "any node", does not say what it is used for, so
    /// `wanted` has the targets of its use, and `goal` the specific fact that it leads to.
    fn read(&mut self, id: FactId, wanted: StepTargets, goal: Option<FactId>) -> Sources {
        let fact = self.trace.fact(id);
        let own_targets = fact.targets(self.trace.rbac.cluster);
        let (targets, goal) =
            if fact.is_general() { (wanted.or(own_targets), goal.unwrap_or(id)) } else { (own_targets, id) };
        if let Some(known) = self.sources.get(&(id, targets)) {
            return known.clone();
        }
        let sources = match self.trace.giving_step(id) {
            None => Vec::new(),
            Some((step_id, step)) => match step.variant() {
                Some(variant) => self.read_step(goal, (step_id, step), variant, targets),
                None => self.read_implied(id, step, targets, goal),
            },
        };
        self.sources.insert((id, targets), sources.clone());
        sources
    }

    /// A step that takes no action is not shown, so the fact comes from whatever its needs come from.
    fn read_implied(&mut self, id: FactId, step: &Step, targets: StepTargets, goal: FactId) -> Sources {
        let fact = self.trace.fact(id);
        self.note_entered_pod(fact, step);
        // If an earlier step binds a role for this permission, it must bind it to the identity that uses it.
        if matches!(fact, Fact::CanBoth(..) | Fact::CanAll(_) | Fact::Can(_) | Fact::CanAs(..))
            && let Some(actor) = self.trace.actor(id)
        {
            return self.read_needs(step, StepTargets { identity: Some(actor), ..StepTargets::default() }, None);
        }
        // The step that binds a role gives that role, and not the one permission that is wanted of it.
        let goal = if let Fact::Grantable(_) = fact { None } else { Some(goal) };
        self.read_needs(step, targets, goal)
    }

    /// Of a class of replicas, root on a node enters the one that runs on that node.
    fn note_entered_pod(&mut self, fact: Fact, step: &Step) {
        let Fact::Pod(_) = fact else { return };
        let Some(Fact::Node(node)) = step.needs.first().map(|&need| self.trace.fact(need)) else { return };
        let pods = &self.trace.rbac.cluster.nodes[node].pods;
        if let Some(&pod) = pods.iter().find(|&&pod| self.trace.search.graph.pod(pod) == fact) {
            self.entered_pods.insert(fact, pod);
        }
    }

    fn read_needs(&mut self, step: &Step, targets: StepTargets, goal: Option<FactId>) -> Sources {
        let mut all = Sources::default();
        for &need in &step.needs {
            let is_met_already = matches!(self.trace.fact(need), Fact::PodRecreated(_))
                && all.iter().any(|&earlier| self.removes_victim_pod(&self.steps[earlier]));
            if !is_met_already {
                all.extend(self.read(need, targets, goal));
            }
        }
        all.sort_unstable();
        all.dedup();
        all
    }

    /// Whether a step that excludes nodes also has the victim's pod recreated. With a permission for named nodes, it
    /// does so only if one of them is the node that the pod runs on.
    fn removes_victim_pod(&self, step: &RawStep) -> bool {
        let cluster = self.trace.rbac.cluster;
        let node = step.targets.workload.and_then(|workload| cluster.pods[cluster.weakest_pod(workload)?].node);
        let covers_node =
            |used: &UsedPermission| used.permission.name.as_ref().is_none_or(|name| cluster.node(name) == node);
        step.variant.removes_the_victim && step.uses.iter().any(covers_node)
    }

    /// Adds the steps that lead to this one, and then the step itself.
    fn read_step(
        &mut self,
        given: FactId,
        (id, step): (StepId, &Step),
        variant: &'static Variant,
        wanted: StepTargets,
    ) -> Sources {
        let cluster = self.trace.rbac.cluster;
        let held = StepTargets { node: self.trace.held_node(step), ..StepTargets::default() };
        let mut targets = step.targets.or(held).or(wanted);
        // A step that needs a role bound may say to whom.
        let needs_a_role = step.needs.iter().any(|&need| matches!(self.trace.fact(need), Fact::BindableRole(..)));
        let identity = if needs_a_role { step.targets.identity } else { None };
        let for_needs =
            StepTargets { workload: targets.workload, node: targets.node, identity, ..StepTargets::default() };
        let needs = self.read_needs(step, for_needs, None);

        // The graph names a class of replicas by its first pod. The path names the pod that the attacker is in.
        let held_pod = step.needs.iter().map(|&need| self.trace.fact(need)).find(|fact| matches!(fact, Fact::Pod(_)));
        if let Some(class @ Fact::Pod(first)) = held_pod {
            let pod = self.entered_pods.get(&class).copied().unwrap_or(first);
            targets = StepTargets::pod(cluster, pod).or(targets);
        }
        let mut gives = self.trace.fact(given);
        if let (Fact::Pod(_), Some(pod)) = (gives, targets.pod) {
            self.entered_pods.insert(gives, pod);
            gives = Fact::Pod(pod);
        }
        let uses = self.trace.uses(step);
        let keys = self.trace.grants(step);
        self.steps.push(RawStep {
            variant,
            actor: self.trace.actor_name(step, &uses, targets),
            gives,
            status: self.trace.own_status(step),
            precondition: step.precondition,
            denied_by: self.trace.denying_guards(step),
            removed: self.trace.removed_guards(step),
            options: step.options.clone(),
            removal: step.removal.clone(),
            instruction: step.instruction.clone(),
            alternatives: if self.finds_alternatives {
                self.trace.alternatives(given, id, targets)
            } else {
                Vec::new()
            },
            keys: if keys.is_empty() { vec![given] } else { keys },
            targets,
            uses,
            needs,
        });
        vec![self.steps.len() - 1]
    }
}
