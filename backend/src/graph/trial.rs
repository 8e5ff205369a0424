//! Puts a step's requests to the guards, in one dress.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

use super::dress::Aim;
use super::scene::{Scene, Script};
use super::technique::Variant;
use super::techniques::is_plain;
use crate::admission::policy::Disguise;
use crate::admission::request::{EACH_NODE, IMAGE};
use crate::admission::review::Caller;
use crate::admission::submission::Written;
use crate::admission::{Chain, Guard, Judgement, Outcome, Request, Verdict};
use crate::cluster::{Kind, Name, NodeId, Principal, Table, WorkloadId};
use crate::rbac::resource::{NODES, PODS};
use crate::rbac::{Resource, Verb};

/// What policies are shown in place of the attacker's own image, and of the node that a token was taken on.
const SOME_IMAGE: &str = "registry.example/kubereach:1";
const SOME_NODE: &str = "held-node";
const NODE_CLAIM: &str = "authentication.kubernetes.io/node-name";

/// A request that repeats over nodes is judged for one node of each class, up to this many.
const MAX_NODE_CLASSES: usize = 32;

pub struct Attempt {
    pub script: Script,
    pub judgement: Judgement,
}

pub struct Trial<'a> {
    pub chain: Chain<'a>,
    node_classes: OnceCell<Table<NodeId, usize>>,
    rivals: RefCell<FxHashMap<WorkloadId, Vec<NodeId>>>,
    /// The steps against many victims send the same few requests to nodes.
    to_nodes: RefCell<FxHashMap<Sent, Judgement>>,
}

/// A verb, a path, a body and a caller.
type Sent = (Verb, String, Option<Value>, Caller);

impl<'a> Trial<'a> {
    pub fn new(chain: Chain<'a>) -> Self {
        Self { chain, node_classes: OnceCell::new(), rivals: RefCell::default(), to_nodes: RefCell::default() }
    }

    /// A refusal stands only if the attack causes it, and not something else that the attacker could supply.
    pub fn attempt(&self, scene: &Scene<'_>, variant: &Variant) -> Option<Attempt> {
        let mut attempt = self.as_dressed(scene, variant)?;
        let by_metadata = |guard: Guard| {
            guard.policy().is_some_and(|policy| {
                ["metadata", "label", "annotation", "request.name"]
                    .iter()
                    .any(|word| self.chain.admission.mentions(policy, word))
            })
        };
        let mut excused = scene.dress.excused.clone();
        if !launches(&attempt.script) && attempt.judgement.failures().any(|(guard, _)| by_metadata(guard)) {
            excused.extend(self.control(scene, &attempt.script).failures().filter(|&(guard, _)| by_metadata(guard)));
        }
        for verdict in attempt.judgement.verdicts.iter_mut().filter(|verdict| !verdict.failed.is_empty()) {
            if verdict.failed.iter().all(|rule| excused.contains(&(verdict.guard, rule.clone()))) {
                verdict.doubt(
                    "it refuses a harmless object too, so it may only want something that the attacker can supply",
                );
            }
        }
        Some(attempt)
    }

    /// For a step that no policy looks at.
    pub fn built_in_refusals(&self, scene: &Scene<'_>, variant: &Variant) -> Vec<Guard> {
        let verdicts = match scene.cast.workload.filter(|_| variant.respawns) {
            Some(workload) => self.chain.secure_respawn(workload).into_iter().collect(),
            None => {
                let script = (variant.script)(scene);
                debug_assert!(script.is_some(), "{} cannot be judged", variant.id);
                let requests = script.into_iter().flat_map(|script| script.requests);
                requests.flat_map(|request| self.chain.built_in(&request)).collect::<Vec<_>>()
            }
        };
        let mut guards: Vec<Guard> =
            verdicts.into_iter().filter(Verdict::hinders).map(|verdict| verdict.guard).collect();
        guards.dedup();
        guards
    }

    fn as_dressed(&self, scene: &Scene<'_>, variant: &Variant) -> Option<Attempt> {
        let mut script = (variant.script)(scene)?;
        script.requests.iter_mut().for_each(|request| scene.dress.put_on(request));
        let has_name = |request: &Request, name: &str| {
            request.name.as_deref() == Some(name)
                || request.body.as_ref().is_some_and(|body| body["metadata"]["name"] == name)
        };
        if scene.dress.name().is_some_and(|name| !script.requests.iter().any(|request| has_name(request, name))) {
            return None;
        }
        script.summary += &scene.dress.phrase(scene.cluster);
        script.doubt = script.doubt.or_else(|| doubt(scene, &script));
        let judgement = match scene.cast.workload.filter(|_| variant.respawns) {
            Some(workload) => {
                let mut judgement = Judgement::default();
                self.chain.judge_respawn(workload, &mut judgement);
                judgement
            }
            // What lies on a node is had without the API server too.
            None if is_plain(variant.technique) => Judgement::default(),
            None => self.judge(scene, &script.requests),
        };
        Some(Attempt { script, judgement: weightiest(judgement) })
    }

    /// The verdicts on the same creations without the attack, for what is not a pod.
    fn control(&self, scene: &Scene<'_>, script: &Script) -> Judgement {
        let harmless = script.requests.iter().filter_map(|request| {
            let mut body = request.body.clone().filter(|_| request.verb == Verb::Create)?;
            let change = match body["kind"].as_str()? {
                "Role" | "ClusterRole" => json!({"rules": []}),
                "RoleBinding" | "ClusterRoleBinding" => json!({"roleRef": {"name": "nothing"}, "subjects": []}),
                "Secret" => json!({"type": "Opaque"}),
                "ServiceAccount" => json!({}),
                _ => return None,
            };
            json_patch::merge(&mut body, &change);
            Some(request.clone().body(body))
        });
        self.judge(scene, &harmless.collect::<Vec<_>>())
    }

    fn judge(&self, scene: &Scene<'_>, requests: &[Request]) -> Judgement {
        let (mut judgement, mut written) = (Judgement::default(), Written::default());
        for request in requests {
            let first = judgement.verdicts.len();
            let all_but = request.query.iter().any(|(_, selector)| selector.starts_with("metadata.name!="));
            let repeats = (request.each_node_but.is_some() || all_but) && self.chain.admission.policies.len() > 0;
            let nodes = if repeats { self.rivals(scene) } else { Vec::new() };
            let names = nodes.iter().map(|&node| scene.cluster.nodes[node].name.as_str());
            let mut refusals = BTreeMap::<Guard, usize>::new();
            for node in names.chain(nodes.is_empty().then_some(SOME_NODE)) {
                let mut sent = request.clone();
                sent.body.iter_mut().for_each(|body| fill(body, node));
                if all_but || sent.name.as_deref() == Some(EACH_NODE) {
                    sent.name = Some(node.to_owned());
                }
                let own = self.send(&sent, caller(scene, request), (requests.len() > 1).then_some(&mut written));
                let denied = own.verdicts.iter().filter(|verdict| verdict.outcome == Outcome::Denied);
                denied.for_each(|verdict| *refusals.entry(verdict.guard).or_default() += 1);
                judgement.verdicts.extend(own.verdicts);
                judgement.hindered.extend(own.hindered);
            }
            for verdict in &mut judgement.verdicts[first..] {
                if refusals.get(&verdict.guard).is_some_and(|&refused| refused < nodes.len()) {
                    verdict.doubt("it refuses this for only some of the nodes");
                } else if request.resource == NODES.sub("proxy") {
                    verdict.doubt("the kubelet's own port takes the same request, without admission");
                }
            }
        }
        judgement
    }

    /// `written` is what the step's other requests write, if it has any.
    fn send(&self, request: &Request, caller: Caller, written: Option<&mut Written>) -> Judgement {
        let judge = |written: &mut Written| {
            let mut judgement = Judgement::default();
            self.chain.judge(request, caller.clone(), written, &mut judgement);
            weightiest(judgement)
        };
        match written {
            Some(written) => judge(written),
            None if request.resource.name != NODES.name => judge(&mut Written::default()),
            None => {
                let sent = (request.verb, request.path(), request.body.clone(), caller.clone());
                self.to_nodes.borrow_mut().entry(sent).or_insert_with(|| judge(&mut Written::default())).clone()
            }
        }
    }

    /// One of each class of the nodes that the victim could go to.
    fn rivals(&self, scene: &Scene<'_>) -> Vec<NodeId> {
        let Some(workload) = scene.cast.workload else { return Vec::new() };
        let find = || {
            let (placement, nodes) = (scene.placement(), scene.cluster.nodes.iter());
            let open = nodes
                .filter(|(_, node)| placement.iter().all(|p| p.selects(node) && p.repelled_by(node).next().is_none()));
            let classes = self.by_class(open.map(|(id, _)| id));
            classes.iter().filter_map(|class| class.first().copied()).take(MAX_NODE_CLASSES).collect()
        };
        self.rivals.borrow_mut().entry(workload).or_insert_with(find).clone()
    }

    /// Groups the nodes that no policy can tell apart: by labels, by taints, or by a name that it spells out.
    pub fn by_class(&self, nodes: impl Iterator<Item = NodeId>) -> Vec<Vec<NodeId>> {
        let (cluster, admission) = (self.chain.rbac.cluster, self.chain.admission);
        let classes = self.node_classes.get_or_init(|| {
            let mut classes = FxHashMap::default();
            let classes = cluster.nodes.rows().map(|node| {
                let named = admission.names(&node.name).then_some(&node.name);
                let labels: Vec<_> =
                    node.labels.iter().filter(|(key, _)| *key != crate::cluster::scheduling::HOSTNAME).collect();
                let next = classes.len();
                *classes.entry((named, labels, &node.taints, node.control_plane)).or_insert(next)
            });
            classes.collect()
        });
        let mut grouped = BTreeMap::<usize, Vec<NodeId>>::new();
        nodes.for_each(|node| grouped.entry(classes[node]).or_default().push(node));
        grouped.into_values().collect()
    }
}

pub fn launches(script: &Script) -> bool {
    script.requests.iter().any(is_launch)
}

/// Whether the request brings a pod of the attacker's design about.
fn is_launch(request: &Request) -> bool {
    let whole = request.verb == Verb::Create
        || !matches!(request.patch_type, crate::admission::PatchType::Merge | crate::admission::PatchType::Strategic);
    whole && (request.resource == PODS || Kind::CONTROLLERS.iter().any(|&kind| Resource::of(kind) == request.resource))
}

/// What a dress leaves open.
fn doubt(scene: &Scene<'_>, script: &Script) -> Option<&'static str> {
    let dress = scene.dress;
    let swaps = script.requests.iter().any(|request| request.resource == PODS && !is_launch(request));
    if swaps && dress.disguises.iter().any(|disguise| matches!(disguise, Disguise::Image(_))) {
        return Some("the attacker must be able to publish an image of that name");
    }
    let tainted =
        dress.intolerant && dress.aim != Aim::NodeName && scene.node().is_some_and(|node| !node.taints.is_empty());
    tainted.then_some("a policy must admit a toleration of the node's taints")
}

/// A pod's token names the node that it was issued for. That is the held one, which a step aims at only to make it fit.
fn caller(scene: &Scene<'_>, request: &Request) -> Caller {
    let Some(Name::Identity(principal)) = &request.actor else { return Caller::stranger() };
    let mut caller = Caller::of(principal);
    let runs = scene.cluster.identity(principal).is_some_and(|id| !scene.cluster.identities[id].workloads.is_empty());
    if runs && matches!(principal, Principal::Account { .. }) {
        let is_node = request.resource == NODES || request.resource == NODES.sub("status");
        let held = scene.node().map(|node| &node.name).filter(|&held| is_node && request.name.as_ref() == Some(held));
        caller.extra.insert(NODE_CLAIM.to_owned(), vec![held.map_or(SOME_NODE, String::as_str).to_owned()]);
    }
    caller
}

fn fill(value: &mut Value, node: &str) {
    match value {
        Value::String(text) if text == EACH_NODE => *text = node.to_owned(),
        Value::String(text) if text == IMAGE => *text = SOME_IMAGE.to_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| fill(item, node)),
        Value::Object(fields) => fields.values_mut().for_each(|field| fill(field, node)),
        _ => {}
    }
}

/// One verdict for each guard, with every rule that fails in any of the requests.
fn weightiest(mut judgement: Judgement) -> Judgement {
    judgement.verdicts.sort_by_key(|verdict| (verdict.guard, verdict.outcome));
    judgement.verdicts.dedup_by(|later: &mut Verdict, first| {
        let same = later.guard == first.guard;
        let known: FxHashSet<_> = first.failed.iter().cloned().collect();
        first.failed.extend(later.failed.iter().filter(|&rule| same && !known.contains(rule)).cloned());
        same
    });
    judgement
}
