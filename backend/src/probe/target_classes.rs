//! One step of the graph stands for many. These are the examples by which a policy judges it.

use std::rc::Rc;

use indexmap::IndexMap;

use crate::admission::PolicyId;
use crate::attack::Step;
use crate::attack::fact::Fact;
use crate::attack::offers::Offers;
use crate::attack::request_options::RequestOptions;
use crate::attack::step_targets::StepTargets;
use crate::model::{NamespaceId, NodeId};

/// The facts of holding nodes that no policy can tell apart.
pub type NodeClass = Rc<[Fact]>;

pub struct TargetClass {
    pub targets: StepTargets,
    /// What the step gives where it fares as this example does.
    pub gives: Rc<[Fact]>,
    /// The nodes that it stands for, where the step needs one of a set held.
    pub held: Vec<NodeId>,
    /// What it needs besides, once it is a step of its own.
    pub needs: Option<Fact>,
}

impl TargetClass {
    fn new(targets: StepTargets, gives: Fact) -> Self {
        Self { targets, gives: [gives].into(), held: Vec::new(), needs: None }
    }
}

impl Offers<'_> {
    /// Fills in what the path will decide with any object that will do.
    pub fn example(&self, step: &Step, fact: Fact) -> StepTargets {
        let cluster = self.cluster;
        let victim = match fact {
            Fact::OtherNodesExcluded(id) | Fact::NodeExcluded(id, _) | Fact::Fits(id) => {
                Some(self.victims.fits[id].example)
            }
            Fact::Untainted(_) | Fact::AntiAffinityPlaced | Fact::Preempted => {
                self.victims.all.first().map(|victim| victim.id)
            }
            _ => None,
        };
        let own = match fact {
            Fact::Untainted(node) => node,
            _ => self.held(step).first().copied(),
        };
        let targets = step
            .targets
            .or(StepTargets { node: own, workload: victim, ..StepTargets::default() })
            .or(fact.targets(cluster));
        let home =
            targets.pod.or_else(|| cluster.weakest_pod(targets.workload?)).and_then(|pod| cluster.pods[pod].node);
        let closed = if let Fact::NodeExcluded(_, node) = fact { Some(node) } else { None };
        let apart = |&node: &NodeId| Some(node) != home && Some(node) != closed && !cluster.nodes[node].control_plane;
        let accounts = targets.namespace.map(|namespace| &cluster.namespaces[namespace].accounts);
        targets.or(StepTargets {
            node: cluster.nodes.ids().find(apart).or(cluster.nodes.ids().next()),
            workload: cluster.workloads.ids().next(),
            identity: match fact {
                Fact::AnyKubelet => cluster.nodes.rows().next().map(|node| node.kubelet),
                Fact::Role { .. } | Fact::BindableRole(..) => None,
                _ => accounts.and_then(|accounts| accounts.first().copied()),
            },
            secret: cluster.secrets.ids().next(),
            ..StepTargets::default()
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
        let (nodes, options) =
            (self.cluster.nodes.iter().filter(|(_, node)| node.is_windows() == windows), RequestOptions::default());
        let (context, mut classes) =
            (self.context(step, step.targets, &[], &options), IndexMap::<u128, Vec<Fact>>::new());
        for (index, class) in (0..).zip(self.fitter.trial.by_class(nodes.map(|(id, _)| id))) {
            let key = class.first().filter(|_| launches).map_or(index, |&node| self.fitter.as_an_aim(&context, node));
            classes.entry(key).or_default().extend(class.into_iter().map(Fact::Node));
        }
        classes.into_values().map(Rc::from).collect()
    }

    /// `launches` says that the step makes a pod, in which an account, a Secret or a node is only one more field.
    pub fn cases(&self, step: &Step, fact: Fact, watchers: &[PolicyId], launches: bool) -> Vec<TargetClass> {
        let (cluster, trial) = (self.cluster, &self.fitter.trial);
        let seen =
            |word: &str| !launches || watchers.iter().any(|&policy| trial.chain.admission.mentions(policy, word));
        let one = |fact: Fact| TargetClass::new(self.example(step, fact), fact);
        let everywhere = |narrow: fn(Option<NamespaceId>) -> Fact| {
            cluster.namespaces.ids().flat_map(|id| self.cases(step, narrow(Some(id)), watchers, launches)).collect()
        };
        match fact {
            Fact::AnyAccount(None) => everywhere(Fact::AnyAccount),
            Fact::AnySecret(None) => everywhere(Fact::AnySecret),
            Fact::AnyAccount(Some(namespace)) if seen("serviceaccount") => {
                let case = |&id| {
                    let needs = (!cluster.identities[id].exists).then_some(Fact::Created(id));
                    TargetClass { needs, ..one(Fact::Credential(id)) }
                };
                cluster.namespaces[namespace].accounts.iter().map(case).collect()
            }
            Fact::AnySecret(Some(namespace)) if seen("secret") && !cluster.namespaces[namespace].secrets.is_empty() => {
                cluster.namespaces[namespace].secrets.iter().map(|&secret| one(Fact::Secret(secret))).collect()
            }
            Fact::AnyNode { windows } if seen("nodename") || seen("toleration") => {
                let classes = self.docket.node_classes[usize::from(windows)][usize::from(launches)]
                    .get_or_init(|| self.node_classes(step, windows, launches));
                classes
                    .iter()
                    .filter_map(|class| Some(TargetClass { gives: class.clone(), ..one(*class.first()?) }))
                    .collect()
            }
            Fact::Fits(_) => {
                let case = |held: Vec<NodeId>| TargetClass {
                    targets: StepTargets { node: held.first().copied(), ..self.example(step, fact) },
                    held,
                    ..one(fact)
                };
                trial.by_class(self.held(step).into_iter()).into_iter().map(case).collect()
            }
            _ => vec![one(fact)],
        }
    }
}
