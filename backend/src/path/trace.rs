//! Follows a finished search's proofs backwards, to learn who takes a step, where, and how else it could be done.

use rustc_hash::FxHashSet;

use crate::admission::Guard;
use crate::attack::fact::{Fact, FactId, Permission, StepId};
use crate::attack::step_context::UsedPermission;
use crate::attack::step_targets::StepTargets;
use crate::attack::technique::{Status, Variant};
use crate::attack::{Action, Step};
use crate::authz::{Rbac, Verb, allowed_verb};
use crate::graph::Search;
use crate::model::{IdentityId, Name, NodeId};

#[derive(Clone, Copy)]
pub struct Trace<'a> {
    pub rbac: Rbac<'a>,
    pub search: &'a Search<'a>,
}

impl<'a> Trace<'a> {
    pub fn fact(&self, id: FactId) -> Fact {
        self.search.graph.fact(id)
    }

    pub fn proof(&self, fact: FactId) -> Option<(StepId, &'a Step)> {
        let step = self.search.reached(fact)?.proof?;
        Some((step, &self.search.graph.steps[step]))
    }

    pub fn own_status(&self, step: &Step) -> Status {
        let waived = |&need: &FactId| matches!(self.fact(need), Fact::GuardOff(_)) && self.proof(need).is_none();
        match step.precondition {
            _ if step.needs.iter().any(waived) => Status::Blocked,
            Some(_) => Status::Possible,
            None => Status::Open,
        }
    }

    /// The guards in the step's way: those that an earlier step takes away, or else those that nothing does.
    pub fn guards(&self, step: &Step, removed: bool) -> Vec<Guard> {
        let needs =
            step.needs.iter().filter(|&&need| self.proof(need).is_some() == removed).map(|&need| self.fact(need));
        needs.filter_map(|fact| if let Fact::GuardOff(guard) = fact { Some(guard) } else { None }).collect()
    }

    /// The node whose kubelet the step, or the fit that it needs, rests on.
    pub fn held_node(&self, step: &Step) -> Option<NodeId> {
        step.needs.iter().find_map(|&need| match self.fact(need) {
            Fact::Identity(identity) => self.rbac.cluster.node_of(identity),
            Fact::KubeletIn(_) | Fact::Fits(_) => self.held_node(self.proof(need)?.1),
            _ => None,
        })
    }

    pub fn uses(&self, step: &Step) -> Vec<UsedPermission> {
        step.needs.iter().flat_map(|&need| self.uses_of(need)).collect()
    }

    fn uses_of(&self, need: FactId) -> Vec<UsedPermission> {
        let permissions = match self.fact(need) {
            Fact::CreatesPods(..) => return self.proof(need).map(|(_, step)| self.uses(step)).unwrap_or_default(),
            _ => self.search.graph.permissions_of(need),
        };
        if permissions.is_empty() {
            return Vec::new();
        }
        let actor = self.actor(need);
        let used = |permission: &Permission| {
            let Permission { access, scope, name } = permission;
            let granted = actor.and_then(|actor| self.rbac.grant(actor, *access, *scope, name.as_deref()));
            let verb = granted.map(|(_, verb)| verb).or_else(|| self.verb_of_new_role(need, permission));
            UsedPermission { actor, verb: verb.unwrap_or(access.verbs[0]), permission: permission.clone() }
        };
        permissions.into_iter().map(|permission| used(self.search.graph.permission(permission))).collect()
    }

    fn verb_of_new_role(&self, need: FactId, permission: &Permission) -> Option<Verb> {
        let (Fact::Role { role, .. } | Fact::BindableRole(role, _)) = self.fact(self.granting(need)) else {
            return None;
        };
        self.rbac.rules(role).find_map(|(_, rule)| allowed_verb(rule, permission.access))
    }

    /// The roles or identities that the step's permissions come from.
    pub fn grants(&self, step: &Step) -> Vec<FactId> {
        step.needs.iter().filter(|&&need| is_permission(self.fact(need))).map(|&need| self.granting(need)).collect()
    }

    fn granting(&self, mut fact: FactId) -> FactId {
        while let Some(&need) =
            self.proof(fact).filter(|_| is_permission(self.fact(fact))).and_then(|(_, s)| s.needs.first())
        {
            fact = need;
        }
        fact
    }

    /// The identity that has the permission or role. A role that is won goes to the identity that wins it.
    pub fn actor(&self, mut fact: FactId) -> Option<IdentityId> {
        loop {
            let proof = self.proof(fact).map(|(_, step)| step);
            if let Fact::Identity(identity)
            | Fact::Credential(identity)
            | Fact::KubeletName(identity)
            | Fact::UnknownGroupMember(identity) = self.fact(fact)
            {
                let own = |need: &FactId| self.fact(*need) == Fact::Credential(identity);
                if !proof.is_some_and(|step| step.action == Action::Membership || step.needs.iter().any(own)) {
                    return Some(identity);
                }
            }
            fact = *proof?.needs.first()?;
        }
    }

    pub fn actor_name(&self, step: &Step, uses: &[UsedPermission], targets: StepTargets) -> Name {
        let cluster = self.rbac.cluster;
        let by_permission = uses.first().and_then(|used| used.actor).map(|actor| cluster.identity_name(actor));
        let by_holding = || {
            let &need = step.needs.first()?;
            match self.fact(need) {
                Fact::Pod(_) => Some(cluster.pod_name(targets.pod?)),
                Fact::Node(node) => Some(cluster.node_name(node)),
                Fact::Fits(_) | Fact::KubeletIn(_) => Some(cluster.identity_name(cluster.nodes[targets.node?].kubelet)),
                _ => self.actor(need).map(|actor| cluster.identity_name(actor)),
            }
        };
        let by_foothold = || self.search.holdings().find_map(|(fact, _)| self.fact(fact).name(cluster));
        by_permission.or_else(by_holding).or_else(by_foothold).unwrap_or(Name::ClusterAdmin)
    }

    /// The other ways to the same fact whose needs the search had met by the time that it stopped.
    pub fn alternatives(
        &self,
        fact: FactId,
        chosen: StepId,
        targets: StepTargets,
    ) -> Vec<(&'static Variant, Name, Status)> {
        let graph = self.search.graph;
        let mut steps = Vec::new();
        self.givers(fact, &mut steps);
        let mut seen: FxHashSet<&Variant> = graph.steps[chosen].variant().into_iter().collect();
        let mut found: Vec<_> = (steps.into_iter())
            .filter_map(|id| {
                let step = &graph.steps[id];
                let variant = step.variant()?;
                let weakest = step.needs.iter().filter_map(|&need| Some(self.search.reached(need)?.status));
                let mut visited = FxHashSet::default();
                let circular = step.needs.iter().any(|&need| self.rests_on(need, fact, &mut visited));
                let status = weakest.fold(self.own_status(step), Status::max);
                (!circular).then(|| (variant, self.actor_name(step, &self.uses(step), targets), status))
            })
            .collect();
        found.sort_by_key(|&(variant, _, status)| (status, variant.disruption() as u8));
        found.retain(|&(variant, ..)| seen.insert(variant));
        found
    }

    /// The steps with their needs met that give the fact, directly or through general facts.
    fn givers(&self, fact: FactId, steps: &mut Vec<StepId>) {
        let graph = self.search.graph;
        for id in graph.given_by(fact).filter(|&id| graph.needs(id).all(|need| self.search.reached(need).is_some())) {
            match (graph.steps[id].variant(), graph.steps[id].needs.as_slice()) {
                (None, &[need]) if self.fact(need).is_general() => self.givers(need, steps),
                _ => steps.extend(self.search.has_met(id).then_some(id)),
            }
        }
    }

    fn rests_on(&self, fact: FactId, base: FactId, visited: &mut FxHashSet<FactId>) -> bool {
        fact == base
            || (visited.insert(fact)
                && self
                    .proof(fact)
                    .is_some_and(|(_, step)| step.needs.iter().any(|&need| self.rests_on(need, base, visited))))
    }
}

fn is_permission(fact: Fact) -> bool {
    matches!(fact, Fact::Can(_) | Fact::CanBoth(..) | Fact::CreatesPods(..) | Fact::CanAs(..))
}
