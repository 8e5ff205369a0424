//! What each foothold's way to a goal rests on: the grants that begin any of its routes, and not only the best.
//!
//! A route's later steps are left out. They belong to the identities that it passes through, which have risks of
//! their own.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::prerequisite::{Prerequisite, RoleGrant, merged};
use super::{role_grant, stable_id};
use crate::analysis::boundaries::Crossing;
use crate::analysis::threads::on_all_cores;
use crate::analysis::{Exposure, Subject};
use crate::attack::{Action, Fact, FactId, Status, escapes};
use crate::authz::{Access, Grant, Rbac};
use crate::graph::{Distances, GoalTest, Graph, Search, Subgraph};
use crate::model::name::MASTERS;
use crate::model::{BindingId, Cluster, IdentityId, NodeId, Pod, RoleId, Rule, SecretCredential};
use crate::path::RawPath;

pub type PathPrerequisites = FxHashMap<Subject, Vec<Arc<Prerequisite>>>;

pub fn all(rbac: Rbac<'_>, graph: &Graph, exposure: &Exposure) -> PathPrerequisites {
    let Some(goal) = graph.find(Fact::ClusterAdmin) else { return PathPrerequisites::default() };
    let distances = graph.distances(&[goal]);
    let subjects: Vec<Subject> = exposure.rows.iter().map(|row| row.subject).collect();
    let found = on_all_cores(&subjects, || {
        let mut finder = Finder::new(rbac, graph, &distances);
        move |subject| {
            let row = exposure.of(subject)?;
            let route = Route { subject, path: exposure.path_of(row), weakest: row.status, goal: Goal::Admin(goal) };
            Some((subject, finder.of_route(&route, vec![Prerequisite::Status(row.status)])))
        }
    });
    found.into_iter().collect()
}

/// A foothold's best path.
pub struct Route<'a> {
    pub subject: Subject,
    pub path: &'a RawPath,
    /// The weakest status of the other paths that count.
    pub weakest: Status,
    pub goal: Goal<'a>,
}

pub enum Goal<'a> {
    Admin(FactId),
    Across(&'a Crossing),
}

/// A subject of bindings whose permissions a foothold has without escalating.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Holder {
    identity: IdentityId,
    /// Whether NodeRestriction limits what the foothold can do with them.
    confined: bool,
}

/// A grant that is of some use on the way to the goal.
struct UsefulGrant {
    prerequisite: Arc<Prerequisite>,
    binding: BindingId,
    accesses: FxHashSet<Access>,
    /// What it gives, in the graph.
    facts: Vec<FactId>,
}

pub struct Finder<'a> {
    rbac: Rbac<'a>,
    graph: &'a Graph,
    distances: &'a Distances,
    /// For a goal across a boundary.
    search: Option<Search<'a>>,
    /// For cluster admin, by the weakest status that counts.
    admin_tests: FxHashMap<Status, GoalTest<'a>>,
    grants: FxHashMap<Holder, Arc<[UsefulGrant]>>,
    role_digests: FxHashMap<RoleId, String>,
    /// Whether some facts give a path of at least some status, to a goal outside some areas.
    searched: FxHashMap<(Vec<FactId>, Status, Vec<usize>), bool>,
}

impl<'a> Finder<'a> {
    /// `distances` are those to the goals of the routes.
    pub fn new(rbac: Rbac<'a>, graph: &'a Graph, distances: &'a Distances) -> Self {
        Self {
            rbac,
            graph,
            distances,
            search: None,
            admin_tests: FxHashMap::default(),
            grants: FxHashMap::default(),
            role_digests: FxHashMap::default(),
            searched: FxHashMap::default(),
        }
    }

    /// `outcomes` say what the foothold reaches.
    pub fn of_route(&mut self, route: &Route<'_>, outcomes: Vec<Prerequisite>) -> Vec<Arc<Prerequisite>> {
        let holders = holders(self.rbac, route.subject);
        let mut prerequisites = conditions(self.rbac.cluster, route.subject, &holders);
        let held: Vec<Arc<[UsefulGrant]>> = holders.into_iter().map(|holder| self.grants_of(holder)).collect();
        let grants: Vec<&UsefulGrant> = held.iter().flat_map(|own| own.iter()).collect();
        prerequisites.extend(outcomes.into_iter().map(Arc::new));
        prerequisites.extend(self.beginning_a_route(route, grants));
        // A node has what is granted to everyone both through its kubelet and through its pods.
        merged(prerequisites)
    }

    /// The grants that give a route as strong as the foothold's best, alone or with others.
    fn beginning_a_route(&mut self, route: &Route<'_>, grants: Vec<&UsefulGrant>) -> Vec<Arc<Prerequisite>> {
        let used = self.used_by_best_path(route);
        if let [only] = grants[..]
            && used.iter().any(|&(binding, _)| binding == only.binding)
        {
            return vec![only.prerequisite.clone()];
        }
        // A partial grant gives no route by itself.
        let (whole_grants, mut partial_grants): (Vec<&UsefulGrant>, Vec<&UsefulGrant>) =
            grants.into_iter().partition(|grant| self.leads_to_goal(grant.facts.clone(), route));

        // Which of two equivalent grants the best path uses depends on their names, so all with the same access are kept.
        let is_partial = |binding: BindingId| partial_grants.iter().any(|partial| partial.binding == binding);
        let needed: Vec<Access> =
            used.iter().filter(|(binding, _)| is_partial(*binding)).map(|&(_, access)| access).collect();
        if !self.give_another_route(&partial_grants, &needed, route) {
            partial_grants.retain(|partial| needed.iter().any(|access| partial.accesses.contains(access)));
        }
        let partial_grants = partial_grants.into_iter().filter_map(|partial| partial.prerequisite.grant());
        let partial_grants =
            partial_grants.map(|partial| RoleGrant { needs_other_grants: true, ..partial.clone() }.into());
        whole_grants.into_iter().map(|grant| grant.prerequisite.clone()).chain(partial_grants).collect()
    }

    /// Each binding that a step of the best path uses, with what it is used for.
    fn used_by_best_path(&self, route: &Route<'_>) -> Vec<(BindingId, Access)> {
        let steps = &route.path.steps;
        let uses = steps.iter().flat_map(|step| &step.uses);
        let granted = uses.filter_map(|used| match used.grant(self.rbac)? {
            Grant::Rule { binding, .. } => Some((binding, used.permission.access)),
            Grant::Masters | Grant::NodeAuthorizer | Grant::AlwaysAllow => None,
        });
        granted.collect()
    }

    /// Whether grants that are too weak alone give a route together, other than one that has all the `needed` accesses.
    fn give_another_route(&mut self, partial_grants: &[&UsefulGrant], needed: &[Access], route: &Route<'_>) -> bool {
        let left_out: Vec<Option<&Access>> =
            if needed.is_empty() { vec![None] } else { needed.iter().map(Some).collect() };
        left_out.into_iter().any(|left_out| {
            let rest: Vec<_> = partial_grants
                .iter()
                .filter(|partial| left_out.is_none_or(|access| !partial.accesses.contains(access)))
                .collect();
            rest.len() > 1 && self.leads_to_goal(rest.iter().flat_map(|partial| partial.facts.clone()).collect(), route)
        })
    }

    fn leads_to_goal(&mut self, mut facts: Vec<FactId>, route: &Route<'_>) -> bool {
        let Self { graph, distances, .. } = *self;
        let crossing = match route.goal {
            Goal::Admin(admin) => {
                let new_test = || GoalTest::new(Subgraph::new(graph, Some(distances)), &[admin], route.weakest);
                return self.admin_tests.entry(route.weakest).or_insert_with(new_test).is_reached_from(&facts);
            }
            Goal::Across(crossing) => crossing,
        };
        facts.sort_unstable();
        facts.dedup();
        let search = self.search.get_or_insert_with(|| Search::new(graph, Some(distances)));
        *self.searched.entry((facts, route.weakest, crossing.reach.own_areas.clone())).or_insert_with_key(
            |(facts, ..)| search.run_to_match(facts, route.weakest, |fact| crossing.is_goal(fact)).is_some(),
        )
    }

    fn grants_of(&mut self, holder: Holder) -> Arc<[UsefulGrant]> {
        if let Some(known) = self.grants.get(&holder) {
            return known.clone();
        }
        // Impersonation, two permissions in one request and being a certain caller follow from the identity itself,
        // and not from any one of its roles.
        let own = [Fact::Credential(holder.identity), Fact::Identity(holder.identity)];
        let graph = self.graph;
        let own = own.into_iter().filter_map(|fact| graph.find(fact));
        let direct: Vec<FactId> = own.flat_map(|fact| self.useful_consequences(fact)).collect();
        let bindings = self.rbac.cluster.identities[holder.identity].bindings.iter();
        let grants: Arc<[UsefulGrant]> = bindings.filter_map(|&binding| self.grant(holder, binding, &direct)).collect();
        self.grants.insert(holder, grants.clone());
        grants
    }

    fn grant(&mut self, holder: Holder, binding_id: BindingId, direct: &[FactId]) -> Option<UsefulGrant> {
        let graph = self.graph;
        let rbac = self.rbac;
        let binding = &rbac.cluster.bindings[binding_id];
        let role = Fact::Role { role: binding.role, scope: binding.namespace, confined: holder.confined };
        let role = graph.find(role).filter(|&fact| self.distances.bear_on_goal(fact));

        let is_from_this_binding = |&fact: &FactId| {
            graph.permissions_of(fact).into_iter().map(|id| graph.permission(id)).any(|permission| {
                let is_in_scope = binding.namespace.is_none() || binding.namespace == permission.scope;
                is_in_scope && rbac.role_allows(binding.role, permission.access, permission.name.as_deref())
            })
        };
        let mut facts: Vec<FactId> = direct.iter().copied().filter(is_from_this_binding).collect();
        let mut permissions = facts.clone();
        permissions.extend(role.into_iter().flat_map(|role| self.useful_consequences(role)));
        facts.extend(role);
        if facts.is_empty() {
            return None;
        }
        facts.extend(direct.iter().copied().filter(|&fact| matches!(graph.fact(fact), Fact::Callers(_))));

        let permissions = permissions.into_iter().flat_map(|fact| graph.permissions_of(fact));
        let accesses: FxHashSet<Access> = permissions.map(|id| graph.permission(id).access).collect();
        let rules = self.useful_rules(binding_id, &accesses);
        let digest =
            self.role_digests.entry(binding.role).or_insert_with(|| role_grant::role_digest(rbac, binding.role));
        let grant = role_grant::describe(rbac.cluster, binding_id, holder.identity, rules);
        let prerequisite = RoleGrant { role_digest: Some(digest.clone()), ..grant }.into();
        Some(UsefulGrant { prerequisite, binding: binding_id, accesses, facts })
    }

    fn useful_rules(&self, binding: BindingId, accesses: &FxHashSet<Access>) -> Vec<Rule> {
        let binding = &self.rbac.cluster.bindings[binding];
        if let Some(everything) = self.rbac.unlimited_rule(binding.role) {
            return vec![everything.clone()];
        }
        let with_rules = |&access: &Access| {
            let rules = self.rbac.rules_on(binding.role, access.resource);
            rules.into_iter().map(move |(_, rule)| (rule, access))
        };
        role_grant::narrowed(accesses.iter().flat_map(with_rules))
    }

    /// What follows from the fact alone, without any action, and may lead to the goal.
    fn useful_consequences(&self, fact: FactId) -> Vec<FactId> {
        let graph = self.graph;
        let steps = graph.needed_by(fact);
        let implied = steps.filter(|&step| graph.steps[step].action == Action::Implied && graph.needs(step).len() == 1);
        implied.flat_map(|step| graph.gives(step)).filter(|&given| self.distances.bear_on_goal(given)).collect()
    }
}

/// The identities whose credentials are in the foothold, with their groups.
fn holders(rbac: Rbac<'_>, subject: Subject) -> BTreeSet<Holder> {
    let cluster = rbac.cluster;
    let mut waiting = match subject {
        Subject::Node(node) => credentials_on(cluster, node),
        Subject::Pod(pod) => credentials_in(cluster, &cluster.pods[pod]),
        Subject::Identity(id) => cluster.node_of(id).map_or_else(|| vec![id], |node| credentials_on(cluster, node)),
        Subject::Guard(..) | Subject::Object(_) => Vec::new(),
    };
    let mut seen = BTreeSet::new();
    let mut holders = BTreeSet::new();
    while let Some(id) = waiting.pop() {
        if seen.insert(id) {
            let confined = cluster.identities[id].principal.is_kubelet() && rbac.nodes.restriction;
            holders.extend(rbac.subjects(id).map(|identity| Holder { identity, confined }));
            waiting.extend(&cluster.identities[id].becomes);
        }
    }
    holders
}

fn credentials_on(cluster: &Cluster, node: NodeId) -> Vec<IdentityId> {
    let pods = cluster.nodes[node].pods.iter().map(|&pod| &cluster.pods[pod]);
    let long_running = pods.filter(|pod| stable_id::is_long_running(cluster, pod));
    long_running.flat_map(|pod| credentials_in(cluster, pod)).chain([cluster.nodes[node].kubelet]).collect()
}

fn credentials_in(cluster: &Cluster, pod: &Pod) -> Vec<IdentityId> {
    let secrets = cluster.mounted_secrets(pod.namespace, &pod.spec).into_iter();
    let mounted = secrets.filter_map(|secret| match cluster.secrets[secret].credential? {
        SecretCredential::Token(account)
        | SecretCredential::InvalidatedToken(account)
        | SecretCredential::InferredToken(account) => Some(account),
        SecretCredential::Bootstrap => None,
    });
    pod.token().into_iter().chain(mounted).collect()
}

/// What a foothold's routes rest on besides bindings. These texts are compared with those in stored baselines and
/// acceptances, so they must not be reworded.
fn conditions(cluster: &Cluster, subject: Subject, holders: &BTreeSet<Holder>) -> Vec<Arc<Prerequisite>> {
    let condition = |text: &str| Prerequisite::Condition(text.to_owned());
    let mut conditions = Vec::new();
    if let Some(pod) = subject.pod().map(|pod| &cluster.pods[pod]) {
        let workload = &cluster.workloads[pod.workload];
        conditions.push(Prerequisite::WorkloadKind(stable_id::workload_kind(cluster, workload)));
        if !escapes::of(cluster, pod).is_empty() {
            conditions.push(condition("the pod can break out onto its node"));
        }
        if workload.exposed_by.is_some() {
            conditions.push(condition("the workload can be reached from outside the cluster"));
        }
    }
    let masters = cluster.group(MASTERS);
    if holders.iter().any(|holder| Some(holder.identity) == masters) {
        conditions.push(condition("it has the group system:masters"));
    }
    conditions.into_iter().map(Arc::new).collect()
}
