//! One step of the graph stands for many. These are the examples by which a policy judges it.

use std::rc::Rc;

use indexmap::IndexMap;

use crate::admission::PolicyId;
use crate::attack::Step;
use crate::attack::fact::Fact;
use crate::attack::offers::Builder;
use crate::attack::request_options::Dress;
use crate::attack::step_targets::Cast;
use crate::model::{NamespaceId, NodeId};

/// The facts of holding nodes that no policy can tell apart.
pub type NodeClass = Rc<[Fact]>;

pub struct Case {
    pub cast: Cast,
    /// What the step gives where it fares as this example does.
    pub gives: Rc<[Fact]>,
    /// The nodes that it stands for, where the step needs one of a set held.
    pub held: Vec<NodeId>,
    /// What it needs besides, once it is a step of its own.
    pub needs: Option<Fact>,
}

impl Case {
    fn new(cast: Cast, gives: Fact) -> Self {
        Self { cast, gives: [gives].into(), held: Vec::new(), needs: None }
    }
}

impl Builder<'_> {
    /// Fills in what the path will decide with any object that will do.
    pub fn example(&self, step: &Step, fact: Fact) -> Cast {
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

    /// A pod shows less of a node than a request for the node itself does, so a launch has fewer classes.
    fn node_classes(&self, step: &Step, windows: bool, launches: bool) -> Vec<NodeClass> {
        let (nodes, dress) =
            (self.cluster.nodes.iter().filter(|(_, node)| node.is_windows() == windows), Dress::default());
        let (scene, mut classes) = (self.scene(step, step.cast, &[], &dress), IndexMap::<u128, Vec<Fact>>::new());
        for (index, class) in (0..).zip(self.fitter.trial.by_class(nodes.map(|(id, _)| id))) {
            let key = class.first().filter(|_| launches).map_or(index, |&node| self.fitter.as_an_aim(&scene, node));
            classes.entry(key).or_default().extend(class.into_iter().map(Fact::Node));
        }
        classes.into_values().map(Rc::from).collect()
    }

    /// `launches` says that the step makes a pod, in which an account, a Secret or a node is only one more field.
    pub fn cases(&self, step: &Step, fact: Fact, watchers: &[PolicyId], launches: bool) -> Vec<Case> {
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
                let classes = self.docket.node_classes[usize::from(windows)][usize::from(launches)]
                    .get_or_init(|| self.node_classes(step, windows, launches));
                classes.iter().filter_map(|class| Some(Case { gives: class.clone(), ..one(*class.first()?) })).collect()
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
