//! One step of the graph stands for many. These are the examples by which a policy judges it.

use super::Step;
use super::builder::Builder;
use super::fact::Fact;
use super::scene::Cast;
use crate::admission::PolicyId;
use crate::cluster::{NamespaceId, NodeId};

pub struct Case {
    pub cast: Cast,
    /// What the step gives where it fares as this example does.
    pub gives: Vec<Fact>,
    /// The nodes that it stands for, where the step needs one of a set held.
    pub held: Vec<NodeId>,
    /// What it needs besides, once it is a step of its own.
    pub needs: Option<Fact>,
}

impl Case {
    fn new(cast: Cast, gives: Fact) -> Self {
        Self { cast, gives: vec![gives], held: Vec::new(), needs: None }
    }
}

impl Builder<'_> {
    /// Fills in what the path will decide with any object that will do.
    pub(super) fn example(&self, step: &Step, fact: Fact) -> Cast {
        let cluster = self.cluster;
        let victim = match fact {
            Fact::Steered(id) | Fact::Closed(id, _) | Fact::Fits(id) => Some(self.victims.fits[id].example),
            Fact::Untainted(_) | Fact::Repelled | Fact::Preempted => self.victims.all.first().map(|victim| victim.id),
            _ => None,
        };
        let own = match fact {
            Fact::Untainted(node) => node,
            _ => self.held(step).first().copied(),
        };
        let cast = step.cast.or(Cast { node: own, workload: victim, ..Cast::default() }).or(fact.cast(cluster));
        let home = cast.pod.or_else(|| cluster.weakest_pod(cast.workload?)).and_then(|pod| cluster.pods[pod].node);
        let closed = if let Fact::Closed(_, node) = fact { Some(node) } else { None };
        let apart = |&node: &NodeId| Some(node) != home && Some(node) != closed && !cluster.nodes[node].control_plane;
        let accounts = cast.namespace.map(|namespace| &cluster.namespaces[namespace].accounts);
        cast.or(Cast {
            node: cluster.nodes.ids().find(apart).or(cluster.nodes.ids().next()),
            workload: cluster.workloads.ids().next(),
            identity: match fact {
                Fact::AnyKubelet => cluster.nodes.rows().next().map(|node| node.kubelet),
                Fact::Role { .. } | Fact::Gift(..) => None,
                _ => accounts.and_then(|accounts| accounts.first().copied()),
            },
            secret: cluster.secrets.ids().next(),
            ..Cast::default()
        })
    }

    /// The nodes of which the step needs one held.
    fn held(&self, step: &Step) -> Vec<NodeId> {
        let nodes = step.needs.iter().find_map(|&need| match self.at(need) {
            Fact::KubeletIn(set) => Some(self.victims.sets[set].clone()),
            Fact::Identity(identity) => Some(vec![self.cluster.node_of(identity)?]),
            _ => None,
        });
        nodes.unwrap_or_default()
    }

    /// `launches` says that the step makes a pod, in which an account, a Secret or a node is only one more field.
    pub(super) fn cases(&self, step: &Step, fact: Fact, watchers: &[PolicyId], launches: bool) -> Vec<Case> {
        let (cluster, trial) = (self.cluster, &self.fitter.trial);
        let seen =
            |word: &str| !launches || watchers.iter().any(|&policy| trial.chain.admission.mentions(policy, word));
        let one = |fact: Fact| Case::new(self.example(step, fact), fact);
        let everywhere = |narrow: fn(Option<NamespaceId>) -> Fact| {
            cluster.namespaces.ids().flat_map(|id| self.cases(step, narrow(Some(id)), watchers, launches)).collect()
        };
        match fact {
            Fact::AnyAccount(None) => everywhere(Fact::AnyAccount),
            Fact::AnySecret(None) => everywhere(Fact::AnySecret),
            Fact::AnyAccount(Some(namespace)) if seen("serviceaccount") => {
                let case = |&id| {
                    let needs = (!cluster.identities[id].exists).then_some(Fact::Created(id));
                    Case { needs, ..one(Fact::Credential(id)) }
                };
                cluster.namespaces[namespace].accounts.iter().map(case).collect()
            }
            Fact::AnySecret(Some(namespace)) if seen("secret") && !cluster.namespaces[namespace].secrets.is_empty() => {
                cluster.namespaces[namespace].secrets.iter().map(|&secret| one(Fact::Secret(secret))).collect()
            }
            Fact::AnyNode { windows } if seen("nodename") || seen("toleration") => {
                let nodes = cluster.nodes.iter().filter(|(_, node)| node.is_windows() == windows).map(|(id, _)| id);
                let case = |class: Vec<NodeId>| {
                    Some(Case {
                        gives: class.iter().copied().map(Fact::Node).collect(),
                        ..one(Fact::Node(*class.first()?))
                    })
                };
                trial.by_class(nodes).into_iter().filter_map(case).collect()
            }
            Fact::Fits(_) => {
                let case = |held: Vec<NodeId>| Case {
                    cast: Cast { node: held.first().copied(), ..self.example(step, fact) },
                    held,
                    ..one(fact)
                };
                trial.by_class(self.held(step).into_iter()).into_iter().map(case).collect()
            }
            _ => vec![one(fact)],
        }
    }
}
