//! Classes of nodes that no policy's read set tells apart.

use std::collections::BTreeMap;
use std::hash::Hash;

use indexmap::IndexSet;
use serde_json::json;

use super::dispatcher::Chain;
use super::guard_read_set::{GuardReadSet, pod_creation_targets};
use crate::admission::cache::reads::Digest;
use crate::admission::request::admission_request::{NODE_CLAIM, Operation, Target, UserInfo};
use crate::admission::request::api_request::Request;
use crate::admission::request::builder::Written;
use crate::admission::request::node_targeting::NodeTargeting;
use crate::authz::resource::{NODES, PODS};
use crate::authz::{Resource, Verb};
use crate::model::scheduling::HOSTNAME;
use crate::model::{Id, Node, NodeId, Principal, Table};

/// How a node shows in a request.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum NodeUse {
    /// A new pod is sent to it.
    PodTarget,
    /// The request changes or deletes it.
    Object,
    /// A Binding assigns a pod to it.
    BindingTarget,
}

impl Chain<'_> {
    /// Groups the nodes. The classes are in the order of their first nodes in the cluster.
    pub fn node_classes(&self, node_use: NodeUse, nodes: impl Iterator<Item = NodeId>) -> Vec<Vec<NodeId>> {
        let mut classes = BTreeMap::<usize, Vec<NodeId>>::new();
        for node in nodes {
            classes.entry(self.node_class(node_use, node)).or_default().push(node);
        }
        classes.into_values().collect()
    }

    /// The number of the node's class.
    pub fn node_class(&self, node_use: NodeUse, node: NodeId) -> usize {
        self.policies.node_classes[node_use as usize].get_or_init(|| self.classify_nodes(node_use))[node]
    }

    fn classify_nodes(&self, node_use: NodeUse) -> Table<NodeId, usize> {
        let nodes = &self.rbac.cluster.nodes;
        if self.policies.is_reference {
            return nodes.ids().map(Id::index).collect();
        }
        let targets = match node_use {
            NodeUse::PodTarget => pod_creation_targets(),
            NodeUse::Object => node_targets(),
            NodeUse::BindingTarget => binding_targets().into(),
        };
        let read_sets = GuardReadSet::of_each(self.rbac, self.policies, &self.policies.watchers_of_any(&targets));
        let mut digests = IndexSet::new();
        let class = |node: &Node| {
            let mut digest = Digest::of(());
            match node_use {
                NodeUse::PodTarget => self.digest_pod_target(node, &read_sets, &mut digest),
                NodeUse::Object => self.digest_node_object(node, &read_sets, &mut digest),
                NodeUse::BindingTarget => self.digest_binding(node, &read_sets, &mut digest),
            }
            digests.insert_full(digest.wide()).0
        };
        nodes.rows().map(class).collect()
    }

    /// What the read sets see of the fields that send a pod to the node.
    fn digest_pod_target(&self, node: &Node, read_sets: &[GuardReadSet<'_>], digest: &mut Digest) {
        // A pod that may not tolerate taints can only go to a node that has none.
        node.taints.is_empty().hash(digest);
        // More host paths give a control-plane node away.
        node.control_plane.hash(digest);
        for targeting in NodeTargeting::ALL {
            let template = json!({"spec": targeting.spec(self.rbac.cluster, &node.name)});
            for read_set in read_sets {
                read_set.digest_template(&template, digest);
            }
        }
    }

    /// What the read sets see of a Binding to the node, from an agent whose token names the node.
    fn digest_binding(&self, node: &Node, read_sets: &[GuardReadSet<'_>], digest: &mut Digest) {
        if read_sets.is_empty() {
            return;
        }
        let [target, _] = binding_targets();
        let binding = json!({"target": {"name": node.name}});
        let request = self.request_builder.of(target, "default", "", binding, Some(agent_on(node)));
        for read_set in read_sets {
            read_set.digest_request_on_node(&request, &[&node.name], digest);
        }
    }

    /// What the read sets see of a patch to the node: from an agent whose token names the node, and from its kubelet.
    fn digest_node_object(&self, node: &Node, read_sets: &[GuardReadSet<'_>], digest: &mut Digest) {
        let cluster = self.rbac.cluster;
        // A technique makes its patch from the node's labels, and a mutation's verdict goes by all of the patch.
        let sees_labels = |read_set: &GuardReadSet<'_>| read_set.includes(&["object", "metadata", "labels"]);
        let mutates = |id| self.policies.policies[id].meta().mutates;
        if read_sets.iter().any(|read_set| sees_labels(read_set) || read_set.policy.is_some_and(mutates)) {
            for label in node.labels.iter().filter(|(key, _)| *key != HOSTNAME) {
                label.hash(digest);
            }
        }
        (&node.taints, node.control_plane).hash(digest);
        if read_sets.is_empty() {
            return;
        }
        // The digest leaves these names out where they are only compared, which is wrong if a user or group has one.
        let names = [node.name.as_str(), node.labels.get(HOSTNAME).unwrap_or(&node.name)];
        let mut namesakes = names.iter().flat_map(|&name| [Principal::User(name.to_owned()), Principal::group(name)]);
        if namesakes.any(|principal| cluster.identity(&principal).is_some()) {
            names.hash(digest);
        }
        let agent = agent_on(node);
        let patch = Request::new(None, Verb::Patch, NODES).named(&node.name);
        let Some(mut request) = self.request_builder.build(&patch, agent.clone(), &mut Written::default()) else {
            return;
        };
        for caller in [agent, UserInfo::of(&cluster.identities[node.kubelet].principal)] {
            request.caller = Some(caller);
            for read_set in read_sets {
                read_set.digest_request_on_node(&request, &names, digest);
            }
        }
    }
}

fn agent_on(node: &Node) -> UserInfo {
    let mut agent = UserInfo::stranger();
    agent.extra.insert(NODE_CLAIM.to_owned(), vec![node.name.clone()]);
    agent
}

fn binding_targets() -> [Target; 2] {
    [
        Target::new(Operation::Create, PODS.sub("binding"), "v1", "Pod"),
        Target::new(Operation::Create, Resource::namespaced("", "bindings"), "v1", "Binding"),
    ]
}

fn node_targets() -> Vec<Target> {
    let requests = [
        (Operation::Create, NODES),
        (Operation::Update, NODES),
        (Operation::Delete, NODES),
        (Operation::Update, NODES.sub("status")),
    ];
    requests.map(|(operation, resource)| Target::new(operation, resource, "v1", "Node")).into()
}
