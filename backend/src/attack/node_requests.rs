//! The requests to nodes that the techniques of pod theft share.

use serde_json::{Value, json};

use super::step_context::StepContext;
use crate::admission::Request;
use crate::admission::request::api_request::EACH_NODE;
use crate::authz::Verb;
use crate::authz::resource::NODES;
use crate::model::scheduling::{Taint, UNSCHEDULABLE};
use crate::scheduling::placement::Placement;

impl Request {
    /// The request, repeated for every node. No node has an empty name, so none is left out.
    pub fn on_each_node(self) -> Self {
        self.each_node_but("")
    }
}

impl StepContext<'_> {
    pub fn placement(&self) -> Option<Placement> {
        Some(Placement::of(self.cluster, self.targets.workload?, &self.cluster.repellers))
    }

    /// The request for each node that is not held, or for the one that the permission names, and a phrase for those
    /// nodes.
    pub fn to_other_nodes(self, body: Option<Value>) -> Option<(String, Vec<Request>)> {
        let held = &self.node()?.name;
        let request = self.send(0)?.optional_body(body);
        Some(match &self.uses.first()?.permission.name {
            Some(node) => (node.clone(), vec![request.named(node)]),
            None => (format!("every node but {held}"), vec![request.named(EACH_NODE).each_node_but(held)]),
        })
    }

    /// The request for the node that the victim's pod is on. If that is not known, it is sent to every node that is not
    /// held.
    pub fn to_victims_node(self, body: Option<Value>) -> Option<(String, Vec<Request>)> {
        let Some(node) = self.pod()?.node else { return self.to_other_nodes(body) };
        let node = &self.cluster.nodes[node].name;
        Some((node.clone(), vec![self.send(0)?.named(node).optional_body(body)]))
    }

    /// The kubelet's requests that lift its node's cordon and the taints of its conditions, where these matter.
    pub fn recovery(&self) -> Option<Vec<Request>> {
        let node = self.node()?;
        let placement = self.placement()?;
        let liftable: Vec<&Taint> = placement.repelled_by(node).filter(|taint| taint.follows_condition()).collect();
        let mut requests = Vec::new();
        if liftable.iter().any(|taint| taint.key == UNSCHEDULABLE) {
            let uncordon = json!({"spec": {"unschedulable": null}});
            requests.push(self.as_kubelet(Verb::Patch, NODES)?.named(&node.name).body(uncordon));
        }
        if liftable.iter().any(|taint| taint.key != UNSCHEDULABLE) {
            let healthy_conditions = [
                ("MemoryPressure", "False"),
                ("DiskPressure", "False"),
                ("PIDPressure", "False"),
                ("NetworkUnavailable", "False"),
                ("Ready", "True"),
            ];
            let conditions = healthy_conditions.map(|(name, status)| json!({"type": name, "status": status}));
            let healthy = json!({"status": {"conditions": conditions}});
            requests.push(self.as_kubelet(Verb::Patch, NODES.sub("status"))?.named(&node.name).body(healthy));
        }
        Some(requests)
    }
}
