//! Follows a finished search backwards from each fact to the step that gave it, to learn who takes a step, where, and
//! how else it could be done.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::admission::Guard;
use crate::attack::fact::{Fact, FactId, Permission, StepId};
use crate::attack::step_context::{Impersonation, UsedPermission};
use crate::attack::step_targets::StepTargets;
use crate::attack::technique::{Status, Variant};
use crate::attack::{Action, Step, impersonation};
use crate::authz::{Rbac, Verb, allowed_verb};
use crate::graph::{Edge, Search};
use crate::model::{IdentityId, Name, NodeId};

/// Another variant that would give the same fact as a step of the path.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RawAlternative {
    pub variant: &'static Variant,
    pub actor: Name,
    pub status: Status,
}

#[derive(Clone, Copy)]
pub struct Trace<'a> {
    pub rbac: Rbac<'a>,
    pub search: &'a Search<'a>,
    /// A step that is taken to give a fact, in place of the one that gave it first.
    pub detour: Option<Edge>,
}

impl<'a> Trace<'a> {
    pub fn fact(&self, id: FactId) -> Fact {
        self.search.graph.fact(id)
    }

    /// The step that first gave the fact. A foothold and a waived guard have none.
    pub fn giving_step(&self, fact: FactId) -> Option<(StepId, &'a Step)> {
        let step = match self.detour {
            Some((step, given)) if given == fact => step,
            _ => self.search.reached(fact)?.giving_step?,
        };
        Some((step, &self.search.graph.steps[step]))
    }

    /// The status of the step itself, whatever that of the steps before it.
    pub fn own_status(&self, step: &Step) -> Status {
        if !self.denying_guards(step).is_empty() {
            Status::Blocked
        } else if step.precondition.is_some() {
            Status::Possible
        } else {
            Status::Open
        }
    }

    /// The guards that deny the step, and that no earlier step removes.
    pub fn denying_guards(&self, step: &Step) -> Vec<Guard> {
        self.guards_among(step.needs.iter().filter(|&&need| self.giving_step(need).is_none()))
    }

    /// The guards that would deny the step, but that an earlier step removes.
    pub fn removed_guards(&self, step: &Step) -> Vec<Guard> {
        self.guards_among(step.needs.iter().filter(|&&need| self.giving_step(need).is_some()))
    }

    fn guards_among<'n>(&self, needs: impl Iterator<Item = &'n FactId>) -> Vec<Guard> {
        needs.filter_map(|&need| self.fact(need).guard()).collect()
    }

    /// The node whose kubelet the step needs, directly or so that a victim's pod fits there.
    pub fn held_node(&self, step: &Step) -> Option<NodeId> {
        step.needs.iter().find_map(|&need| match self.fact(need) {
            Fact::Identity(identity) => self.rbac.cluster.node_of(identity),
            Fact::KubeletIn(_) | Fact::Fits(_) | Fact::Steered(_) => self.held_node(self.giving_step(need)?.1),
            _ => None,
        })
    }

    pub fn uses(&self, step: &Step) -> Vec<UsedPermission> {
        step.needs.iter().flat_map(|&need| self.uses_of(need)).collect()
    }

    fn uses_of(&self, need: FactId) -> Vec<UsedPermission> {
        if let Fact::CreatesPods(..) = self.fact(need) {
            return self.giving_step(need).map(|(_, step)| self.uses(step)).unwrap_or_default();
        }
        let permissions = self.search.graph.permissions_of(need);
        if permissions.is_empty() {
            return Vec::new();
        }
        let actor = self.actor(need);
        let used = |permission: &Permission| {
            let Permission { access, scope, name } = permission;
            let granted = actor.and_then(|actor| self.rbac.grant(actor, *access, *scope, name.as_deref()));
            let verb = granted.map(|(_, verb)| verb).or_else(|| self.verb_of_new_role(need, permission));
            UsedPermission::new(actor, verb.unwrap_or(access.verbs[0]), permission.clone())
        };
        let mut uses: Vec<_> = permissions.into_iter().map(|id| used(self.search.graph.permission(id))).collect();
        self.add_impersonation(need, &mut uses);
        uses
    }

    /// Says whom the actor impersonates, if that is how it has the need.
    fn add_impersonation(&self, need: FactId, uses: &mut [UsedPermission]) -> Option<()> {
        let origin = self.origin_of(need);
        let Fact::SendsAs { holders, verb, .. } = self.fact(origin) else { return None };
        let (_, step) = self.giving_step(origin)?;
        let sent_as = impersonation::sent_as(self.rbac.cluster, step.targets.identity?, &self.uses(step))?;
        for (index, used) in uses.iter_mut().enumerate() {
            let holder = holders[index.min(1)];
            used.impersonation = Some(Arc::new(Impersonation { sent_as: sent_as.clone(), holder }));
        }
        let first = uses.first_mut()?;
        first.verb = *first.permission.access.verbs.get(usize::from(verb))?;
        Some(())
    }

    /// The verb that the role allows, where an earlier step binds that role and the snapshot therefore has no grant.
    fn verb_of_new_role(&self, need: FactId, permission: &Permission) -> Option<Verb> {
        let (Fact::Role { role, .. } | Fact::BindableRole(role, _)) = self.fact(self.origin_of(need)) else {
            return None;
        };
        self.rbac.rules(role).find_map(|(_, rule)| allowed_verb(rule, permission.access))
    }

    /// The roles or identities that the step's permissions come from.
    pub fn grants(&self, step: &Step) -> Vec<FactId> {
        step.needs.iter().filter(|&&need| self.fact(need).is_permission()).map(|&need| self.origin_of(need)).collect()
    }

    /// Follows a permission back to the role or identity that it comes from.
    fn origin_of(&self, mut fact: FactId) -> FactId {
        while self.fact(fact).is_permission()
            && let Some((_, step)) = self.giving_step(fact)
            && let Some(&need) = step.needs.first()
        {
            fact = need;
        }
        fact
    }

    /// The identity that has the permission or role. A role that a step binds belongs to the identity that takes the
    /// step.
    pub fn actor(&self, mut fact: FactId) -> Option<IdentityId> {
        loop {
            let step = self.giving_step(fact).map(|(_, step)| step);
            if let Fact::Identity(identity)
            | Fact::Credential(identity)
            | Fact::KubeletName(identity)
            | Fact::UnknownGroupMember(identity) = self.fact(fact)
            {
                // The actor is the member and not its group. The credential may itself be held as a member.
                let is_own_credential = |need: &FactId| self.fact(*need) == Fact::Credential(identity);
                let is_derived = step
                    .is_some_and(|step| step.action == Action::Membership || step.needs.iter().any(is_own_credential));
                if !is_derived {
                    return Some(identity);
                }
            }
            fact = *step?.needs.first()?;
        }
    }

    /// Who takes the step: the user of its first permission, or else what it needs first, or else the foothold.
    pub fn actor_name(&self, step: &Step, uses: &[UsedPermission], targets: StepTargets) -> Name {
        let cluster = self.rbac.cluster;
        let by_permission = uses.first().and_then(|used| used.actor).map(|actor| cluster.identity_name(actor));
        let by_first_need = || {
            let &need = step.needs.first()?;
            match self.fact(need) {
                Fact::Pod(_) => Some(cluster.pod_name(targets.pod?)),
                Fact::Node(node) => Some(cluster.node_name(node)),
                Fact::Fits(_) | Fact::Steered(_) | Fact::KubeletIn(_) => {
                    Some(cluster.identity_name(cluster.nodes[targets.node?].kubelet))
                }
                _ => self.actor(need).map(|actor| cluster.identity_name(actor)),
            }
        };
        let by_foothold = || self.search.reached_facts().find_map(|(fact, _)| self.fact(fact).name(cluster));
        by_permission.or_else(by_first_need).or_else(by_foothold).unwrap_or(Name::ClusterAdmin)
    }

    /// The other ways to the same fact whose needs the search had met by the time that it stopped.
    pub fn alternatives(&self, fact: FactId, chosen: StepId, targets: StepTargets) -> Vec<RawAlternative> {
        let graph = self.search.graph;
        let mut steps = Vec::new();
        self.collect_steps_giving(fact, &mut steps);
        let mut found: Vec<_> =
            steps.into_iter().filter_map(|id| self.as_alternative(&graph.steps[id], fact)).collect();
        found.sort_by_key(|&(_, variant, status)| (status, variant.disruption() as u8));
        let mut seen: FxHashSet<&Variant> = graph.steps[chosen].variant().into_iter().collect();
        found.retain(|&(_, variant, _)| seen.insert(variant));
        let with_actor = |(step, variant, status)| RawAlternative {
            variant,
            actor: self.actor_name(step, &self.uses(step), targets),
            status,
        };
        found.into_iter().map(with_actor).collect()
    }

    /// Absent for a step that takes no action, or whose needs came from the very fact that it is to give.
    fn as_alternative(&self, step: &'a Step, fact: FactId) -> Option<(&'a Step, &'static Variant, Status)> {
        let variant = step.variant()?;
        if self.builds_on(step, fact) {
            return None;
        }
        let statuses_of_needs = step.needs.iter().filter_map(|&need| Some(self.search.reached(need)?.status));
        let status = statuses_of_needs.fold(self.own_status(step), Status::max);
        Some((step, variant, status))
    }

    /// The steps with their needs met that give the fact, directly or through general facts.
    fn collect_steps_giving(&self, fact: FactId, steps: &mut Vec<StepId>) {
        let graph = self.search.graph;
        for id in self.search.met_steps_giving(fact) {
            match (graph.steps[id].variant(), graph.steps[id].needs.as_slice()) {
                (None, &[need]) if self.fact(need).is_general() => self.collect_steps_giving(need, steps),
                _ => steps.push(id),
            }
        }
    }

    /// Each other step that would give one of the facts on the way to the goal, with that fact. None makes the path
    /// weaker than `weakest`.
    pub fn detours(self, goal: FactId, weakest: Status) -> impl Iterator<Item = Edge> {
        let mut on_the_way = vec![goal];
        let mut seen = FxHashSet::from_iter([goal]);
        let mut taken = Vec::new();
        while let Some(fact) = on_the_way.pop() {
            if let Some((id, step)) = self.giving_step(fact) {
                taken.push((id, fact));
                on_the_way.extend(step.needs.iter().filter(|&&need| seen.insert(need)));
            }
        }
        let others = taken.into_iter().flat_map(move |(chosen, fact)| {
            let steps = self.search.met_steps_giving(fact).into_iter();
            steps.filter(move |&step| step != chosen).map(move |step| (step, fact))
        });
        others.filter(move |&(id, fact)| {
            let step = &self.search.graph.steps[id];
            !self.search.cuts.contains(&(id, fact)) && self.own_status(step) <= weakest && !self.builds_on(step, fact)
        })
    }

    /// Whether one of the step's needs was reached by way of the fact.
    fn builds_on(&self, step: &Step, fact: FactId) -> bool {
        let mut visited = FxHashSet::default();
        step.needs.iter().any(|&need| self.depends_on(need, fact, &mut visited))
    }

    /// Whether the search reached `fact` by way of `base`.
    fn depends_on(&self, fact: FactId, base: FactId, visited: &mut FxHashSet<FactId>) -> bool {
        if fact == base {
            return true;
        }
        if !visited.insert(fact) {
            return false;
        }
        let Some((_, step)) = self.giving_step(fact) else { return false };
        step.needs.iter().any(|&need| self.depends_on(need, base, visited))
    }
}
