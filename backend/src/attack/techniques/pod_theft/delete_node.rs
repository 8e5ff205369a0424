use crate::attack::techniques::prelude::*;

pub static TECHNIQUE: Technique = Technique {
    id: "delete-node",
    title: "Delete nodes",
    explanation: "The pods of a deleted node are collected after about a minute, whatever they tolerate, and no new \
        pod can go there. Writing `nodes` or `nodes/status` is enough: the garbage collector deletes a node \
        whose owner does not exist. A held node that is deleted can register again without its taints.",
    remedy: "Take `delete` on nodes, and writes to `nodes` and `nodes/status`, away from accounts that run on \
        ordinary nodes, or hold each agent to its own node with an admission policy.",
    disruption: Disruption::DeleteNode,
    replay: ReplayCoverage::Replayed,
    phase: Phase::Placement,
    is_passive: false,
    relies_on: Reliance::Permissions,
};

static DELETE: Variant = Variant::new(&TECHNIQUE, "delete", delete_victims_node);
static ABSENT_OWNER: Variant = Variant::new(&TECHNIQUE, "absent-owner", delete_victims_node);
static DELETE_OTHERS: Variant =
    Variant { removes_the_victim: true, ..Variant::new(&TECHNIQUE, "delete-others", delete_other_nodes) };
static ABSENT_OWNER_OTHERS: Variant =
    Variant { removes_the_victim: true, ..Variant::new(&TECHNIQUE, "absent-owner-others", delete_other_nodes) };
static REGISTER: Variant = Variant::new(&TECHNIQUE, "register-again", register_again);

static DELETE_COLLECTION: Variant = Variant::new(&TECHNIQUE, "delete-collection", |context| {
    let Some(node) = context.pod()?.node else { return delete_collection_others(context) };
    let node = &context.cluster.nodes[node].name;
    let request = context.delete(0, node)?;
    Some(RequestPlan::new(format!("Delete {node} as a collection of one"), [request]))
});

static DELETE_COLLECTION_OTHERS: Variant = Variant {
    removes_the_victim: true,
    ..Variant::new(&TECHNIQUE, "delete-collection-others", delete_collection_others)
};

fn delete_collection_others(context: &StepContext<'_>) -> Option<RequestPlan> {
    let held = &context.node()?.name;
    let request = context.send(0)?.query("fieldSelector", &format!("metadata.name!={held}"));
    Some(RequestPlan::new(format!("Delete every node but {held}"), [request]))
}

/// Owner references that make the garbage collector delete whatever has them.
pub fn absent_owner() -> Value {
    let uid = "00000000-0000-0000-0000-000000000000";
    json!([{
        "apiVersion": incidental("v1"),
        "kind": incidental("Namespace"),
        "name": incidental(NAME),
        "uid": incidental(uid),
    }])
}

/// How the step's permission deletes a node: the body of the request, and the first words of the summary.
fn removal(context: &StepContext<'_>) -> Option<(Option<Value>, &'static str)> {
    Some(match context.uses.first()?.verb {
        Verb::Patch | Verb::Update => {
            (Some(json!({"metadata": {"ownerReferences": absent_owner()}})), "Have the garbage collector delete")
        }
        _ => (None, "Delete"),
    })
}

fn delete_victims_node(context: &StepContext<'_>) -> Option<RequestPlan> {
    let (body, delete) = removal(context)?;
    let (node, requests) = context.to_victims_node(body)?;
    Some(RequestPlan::new(format!("{delete} {node}, and with it the pod {}", context.pod_title()?), requests))
}

fn delete_other_nodes(context: &StepContext<'_>) -> Option<RequestPlan> {
    let (body, delete) = removal(context)?;
    let (nodes, requests) = context.to_other_nodes(body)?;
    Some(RequestPlan::new(format!("{delete} {nodes}, and with them their pods"), requests))
}

fn register_again(context: &StepContext<'_>) -> Option<RequestPlan> {
    let node = context.node()?;
    let placement = context.placement()?;
    let kubelet_may_set = |key: &str| context.rbac.nodes.may_label(key);
    let mut labels = node.labels.clone();
    labels.retain(|key, _| kubelet_may_set(key));

    let mut relabel = None;
    if let Some(edits) = placement.edits(&node.name, &labels, kubelet_may_set) {
        for (key, value) in edits {
            match value {
                Some(value) => labels.insert(key, value),
                None => labels.remove(&key),
            };
        }
    } else if let Some(edits) = placement.edits(&node.name, &labels, |_| true) {
        // What the kubelet may not set is set by the same permission that gave the node an absent owner.
        relabel = Some(context.send(0)?.named(&node.name).body(json!({"metadata": {"labels": edits}})));
    }

    let capacity = json!({"cpu": "64", "memory": "256Gi", "pods": "110"});
    let conditions = json!([{"type": "Ready", "status": "True"}]);
    let new_node = json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": node.name, "labels": labels},
        "status": incidental(json!({"allocatable": capacity, "capacity": capacity, "conditions": conditions})),
    });
    let (body, delete) = removal(context)?;
    let remove = context.delete(0, &node.name)?.optional_body(body);
    let register = context.as_kubelet(Verb::Create, NODES)?.body(new_node);
    let requests = [remove, register].into_iter().chain(relabel);
    Some(RequestPlan::new(format!("{delete} {}, and register it again without its taints", node.name), requests))
}

const MODIFY_STATUS: Access = NODES.sub("status").modify();

pub fn steps(offers: &mut Offers<'_>) {
    let deletions = [
        (&DELETE, &DELETE_OTHERS, NODES.delete()),
        (&DELETE_COLLECTION, &DELETE_COLLECTION_OTHERS, NODES.to(&[Verb::DeleteCollection])),
        (&ABSENT_OWNER, &ABSENT_OWNER_OTHERS, NODES.modify()),
        (&ABSENT_OWNER, &ABSENT_OWNER_OTHERS, MODIFY_STATUS),
    ];
    for (on_victims_node, on_other_nodes, access) in deletions {
        theft::offer_removal_by_node(offers, on_victims_node, access, None, |_| true);
        theft::offer_node_exclusion(offers, on_other_nodes, access, |_| true);
        // Whoever may change the node itself lifts its taints directly.
        if access != NODES.modify() {
            offer_registering_again(offers, access);
        }
    }
}

/// NodeRestriction keeps a kubelet from changing its node's taints, but not from registering a new node without any.
fn offer_registering_again(offers: &mut Offers<'_>, access: Access) {
    // RBAC may let a kubelet delete its own node.
    let access = if access == NODES.delete() { access.for_own_node() } else { access };
    for (id, fit) in offers.victims.clone().fits.iter() {
        // A write to `nodes/status` can set any label too.
        let (nodes_before, nodes_after) = if access == MODIFY_STATUS {
            (fit.labelled, fit.labelled_and_untainted)
        } else {
            (fit.self_labelled, fit.registered)
        };
        if nodes_after != nodes_before {
            for (_, needs) in theft::own_node(offers, access, nodes_after) {
                offers.offer(&REGISTER, &needs).gives(Fact::Fits(id));
            }
        }
    }
}
