//! Reads a finished search's proof into the steps that a person would take, with the shared facts folded away.

use rustc_hash::{FxHashMap, FxHashSet};

use super::fact::{Fact, FactId, Permission, StepId};
use super::scene::{Cast, Use};
use super::search::Search;
use super::technique::{Status, Variant};
use super::techniques::removes_the_victim;
use super::{Action, Step};
use crate::cluster::{IdentityId, Name, NodeId, PodId};
use crate::rbac::Rbac;

/// One step of a path.
#[derive(Clone, Debug)]
pub struct Move {
    pub variant: &'static Variant,
    pub cast: Cast,
    pub uses: Vec<Use>,
    pub actor: Name,
    /// What the path takes from it.
    pub gives: Fact,
    pub status: Status,
    pub doubt: Option<&'static str>,
    /// Earlier moves.
    pub needs: Vec<usize>,
    pub alternatives: Vec<(&'static Variant, Name, Status)>,
    /// The facts of its own permissions, or else what it gives. A path without these is another path.
    pub keys: Vec<FactId>,
}

/// A path, in an order in which it can be carried out. It is cheap to make, as it has no text.
#[derive(Clone, Debug)]
pub struct Outline {
    pub status: Status,
    pub moves: Vec<Move>,
}

impl Outline {
    /// `pods` are the footholds that are pods, which the graph knows only by their classes.
    pub fn new(rbac: Rbac<'_>, search: &Search<'_>, goal: FactId, pods: &[PodId]) -> Option<Self> {
        let status = search.reached(goal)?.status;
        let entered = pods.iter().map(|&pod| (search.graph.pod(pod), pod)).collect();
        let mut reader = Reader { rbac, search, moves: Vec::new(), read: FxHashMap::default(), entered };
        reader.read(goal, Cast::default(), None);
        Some(Self { status, moves: reader.moves })
    }

    pub fn techniques(&self) -> Vec<&'static str> {
        self.moves.iter().map(|step| step.variant.technique.id).collect()
    }
}

/// The moves that a fact directly comes from.
type Sources = Vec<usize>;

struct Reader<'a> {
    rbac: Rbac<'a>,
    search: &'a Search<'a>,
    moves: Vec<Move>,
    read: FxHashMap<(FactId, Cast), Sources>,
    /// Which pod of a class the attacker is really in.
    entered: FxHashMap<Fact, PodId>,
}

impl<'a> Reader<'a> {
    fn fact(&self, id: FactId) -> Fact {
        self.search.graph.fact(id)
    }

    fn proof(&self, fact: FactId) -> Option<(StepId, &'a Step)> {
        let step = self.search.reached(fact)?.proof?;
        Some((step, &self.search.graph.steps[step]))
    }

    /// `wanted` and `prize` say what the fact is used for, which matters if it is a general one.
    fn read(&mut self, id: FactId, wanted: Cast, prize: Option<FactId>) -> Sources {
        let (cluster, fact) = (self.rbac.cluster, self.fact(id));
        let (cast, prize) = match fact.is_general() {
            true => (wanted.or(fact.cast(cluster)), prize.unwrap_or(id)),
            false => (fact.cast(cluster), id),
        };
        if let Some(known) = self.read.get(&(id, cast)) {
            return known.clone();
        }
        let sources = match self.proof(id) {
            None => Vec::new(),
            Some((step_id, step)) => match step.variant() {
                Some(variant) => self.read_move(prize, (step_id, step), variant, cast),
                None => {
                    self.note_entry(fact, step);
                    // A role that is handed over goes to the identity that has the other half.
                    let receiver = self.actor(id).filter(|_| matches!(fact, Fact::CanBoth(..) | Fact::Can(_)));
                    let cast = receiver.map_or(cast, |identity| Cast { identity: Some(identity), ..Cast::default() });
                    self.read_needs(step, cast, Some(prize).filter(|_| receiver.is_none()))
                }
            },
        };
        self.read.insert((id, cast), sources.clone());
        sources
    }

    /// Root on a node is in the replica that runs there.
    fn note_entry(&mut self, fact: Fact, step: &Step) {
        if let (Fact::Pod(_), Some(Fact::Node(node))) = (fact, step.needs.first().map(|&need| self.fact(need))) {
            let mut pods = self.rbac.cluster.nodes[node].pods.iter();
            self.entered.extend(pods.find(|&&pod| self.search.graph.pod(pod) == fact).map(|&pod| (fact, pod)));
        }
    }

    fn read_needs(&mut self, step: &Step, cast: Cast, prize: Option<FactId>) -> Sources {
        let mut all = Sources::default();
        for &need in &step.needs {
            let cleared = all.iter().any(|&earlier| self.clears_home(&self.moves[earlier]));
            if !(cleared && matches!(self.fact(need), Fact::Displaced(_))) {
                all.extend(self.read(need, cast, prize));
            }
        }
        all.sort_unstable();
        all.dedup();
        all
    }

    /// Steering by name leaves out the nodes that are closed already, and the victim may be on one of those.
    fn clears_home(&self, steering: &Move) -> bool {
        let cluster = self.rbac.cluster;
        let home = steering.cast.workload.and_then(|workload| cluster.pods[cluster.weakest_pod(workload)?].node);
        let reaches = |used: &Use| used.permission.name.as_ref().is_none_or(|name| cluster.node(name) == home);
        removes_the_victim(steering.variant) && steering.uses.iter().any(reaches)
    }

    fn read_move(
        &mut self,
        given: FactId,
        (id, step): (StepId, &Step),
        variant: &'static Variant,
        wanted: Cast,
    ) -> Sources {
        let (cluster, gives) = (self.rbac.cluster, self.fact(given));
        let held = Cast { node: self.held_node(step), ..Cast::default() };
        let steering = matches!(gives, Fact::Steered(_));
        let mut cast = step.cast.or(if steering { wanted.or(held) } else { held.or(wanted) });
        let for_needs = Cast { workload: cast.workload, node: cast.node, ..Cast::default() };
        let needs = self.read_needs(step, for_needs, None);

        let inside = step.needs.iter().map(|&need| self.fact(need)).find(|fact| matches!(fact, Fact::Pod(_)));
        if let Some(class @ Fact::Pod(first)) = inside {
            cast = Cast::pod(cluster, self.entered.get(&class).copied().unwrap_or(first)).or(cast);
        }
        if let (Fact::Pod(_), Some(pod)) = (gives, cast.pod) {
            self.entered.insert(gives, pod);
        }
        let uses = self.uses(step);
        let permissions = step.needs.iter().copied().filter(|&need| is_permission(self.fact(need)));
        let keys: Vec<FactId> = permissions.map(|need| self.granting(need)).collect();
        self.moves.push(Move {
            variant,
            actor: self.actor_name(step, &uses, cast),
            gives: if let (Fact::Pod(_), Some(pod)) = (gives, cast.pod) { Fact::Pod(pod) } else { gives },
            status: self.own_status(step),
            doubt: step.doubt,
            alternatives: self.alternatives(given, id, cast),
            keys: if keys.is_empty() { vec![given] } else { keys },
            cast,
            uses,
            needs,
        });
        vec![self.moves.len() - 1]
    }

    fn own_status(&self, step: &Step) -> Status {
        let waived = |&need: &FactId| matches!(self.fact(need), Fact::GuardOff(_)) && self.proof(need).is_none();
        match step.doubt {
            _ if step.needs.iter().any(waived) => Status::Blocked,
            Some(_) => Status::Possible,
            None => Status::Open,
        }
    }

    /// The node whose kubelet the step, or the fit that it needs, rests on.
    fn held_node(&self, step: &Step) -> Option<NodeId> {
        step.needs.iter().find_map(|&need| match self.fact(need) {
            Fact::Identity(identity) => self.rbac.cluster.node_of(identity),
            Fact::KubeletIn(_) | Fact::Fits(_) => self.held_node(self.proof(need)?.1),
            _ => None,
        })
    }

    fn uses(&self, step: &Step) -> Vec<Use> {
        step.needs.iter().flat_map(|&need| self.uses_of(need)).collect()
    }

    fn uses_of(&self, need: FactId) -> Vec<Use> {
        let permissions = match self.fact(need) {
            Fact::Can(permission) => vec![permission],
            Fact::CanBoth(first, second) => vec![first, second],
            Fact::Launches(..) => return self.proof(need).map(|(_, step)| self.uses(step)).unwrap_or_default(),
            _ => return Vec::new(),
        };
        let actor = self.actor(need);
        let used = |permission: &Permission| {
            let Permission { access, scope, name } = permission;
            let granted = actor.and_then(|actor| self.rbac.grant(actor, *access, *scope, name.as_deref()));
            let verb = granted.map(|(_, verb)| verb).or_else(|| self.verb_of_new_role(need, permission));
            Use { actor, verb: verb.unwrap_or(access.verbs[0]), permission: permission.clone() }
        };
        permissions.into_iter().map(|permission| used(&self.search.graph.permissions[permission])).collect()
    }

    fn verb_of_new_role(&self, need: FactId, permission: &Permission) -> Option<crate::rbac::Verb> {
        let (Fact::Role { role, .. } | Fact::Gift(role, _)) = self.fact(self.granting(need)) else { return None };
        self.rbac.rules(role).find_map(|(_, rule)| crate::rbac::allowed_verb(rule, permission.access))
    }

    /// The role or identity that a permission comes from.
    fn granting(&self, mut fact: FactId) -> FactId {
        while let Some(&need) =
            self.proof(fact).filter(|_| is_permission(self.fact(fact))).and_then(|(_, s)| s.needs.first())
        {
            fact = need;
        }
        fact
    }

    /// The identity that has the permission or role. A role that is won goes to the identity that wins it.
    fn actor(&self, mut fact: FactId) -> Option<IdentityId> {
        loop {
            let proof = self.proof(fact).map(|(_, step)| step);
            if let Fact::Identity(identity) | Fact::Credential(identity) = self.fact(fact) {
                let own = |need: &FactId| self.fact(*need) == Fact::Credential(identity);
                if !proof.is_some_and(|step| step.action == Action::Membership || step.needs.iter().any(own)) {
                    return Some(identity);
                }
            }
            fact = *proof?.needs.first()?;
        }
    }

    fn actor_name(&self, step: &Step, uses: &[Use], cast: Cast) -> Name {
        let cluster = self.rbac.cluster;
        let by_permission = uses.first().and_then(|used| used.actor).map(|actor| cluster.identity_name(actor));
        let by_holding = || {
            let &need = step.needs.first()?;
            match self.fact(need) {
                Fact::Pod(_) => Some(cluster.pod_name(cast.pod?)),
                Fact::Node(node) => Some(cluster.node_name(node)),
                Fact::Fits(_) | Fact::KubeletIn(_) => Some(cluster.identity_name(cluster.nodes[cast.node?].kubelet)),
                _ => self.actor(need).map(|actor| cluster.identity_name(actor)),
            }
        };
        let by_foothold = || self.search.holdings().find_map(|(fact, _)| self.fact(fact).name(cluster));
        by_permission.or_else(by_holding).or_else(by_foothold).unwrap_or(Name::ClusterAdmin)
    }

    /// The other ways to the same fact whose needs the search had met by the time that it stopped.
    fn alternatives(&self, fact: FactId, chosen: StepId, cast: Cast) -> Vec<(&'static Variant, Name, Status)> {
        let graph = self.search.graph;
        let mut steps = Vec::new();
        self.givers(fact, &mut steps);
        let mut seen: Vec<&Variant> = graph.steps[chosen].variant().into_iter().collect();
        let mut found: Vec<_> = (steps.into_iter())
            .filter_map(|id| {
                let step = &graph.steps[id];
                let variant = step.variant()?;
                let weakest = step.needs.iter().filter_map(|&need| Some(self.search.reached(need)?.status));
                let mut visited = FxHashSet::default();
                let circular = step.needs.iter().any(|&need| self.rests_on(need, fact, &mut visited));
                let status = weakest.fold(self.own_status(step), Status::max);
                (!circular).then(|| (variant, self.actor_name(step, &self.uses(step), cast), status))
            })
            .collect();
        found.sort_by_key(|&(variant, _, status)| (status, variant.disruption() as u8));
        found.retain(|&(variant, ..)| {
            !seen.contains(&variant) && {
                seen.push(variant);
                true
            }
        });
        found
    }

    /// The steps with their needs met that give the fact, directly or through general facts.
    fn givers(&self, fact: FactId, steps: &mut Vec<StepId>) {
        let graph = self.search.graph;
        for id in graph.given_by(fact) {
            match (graph.steps[id].variant(), graph.steps[id].needs.as_slice()) {
                (None, &[need]) if self.fact(need).is_general() && self.search.reached(need).is_some() => {
                    self.givers(need, steps)
                }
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
    matches!(fact, Fact::Can(_) | Fact::CanBoth(..) | Fact::Launches(..))
}
