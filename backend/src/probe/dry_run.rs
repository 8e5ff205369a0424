//! Puts a step's requests to the guards, in one dress.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use crate::admission::builtin::pod_security;
use crate::admission::policy::Exemption;
use crate::admission::request::admission_request::UserInfo;
use crate::admission::request::api_request::{EACH_NODE, IMAGE};
use crate::admission::request::builder::Written;
use crate::admission::{AdmissionResult, Chain, Guard, Outcome, PatchType, Request, Verdict};
use crate::attack::node_claims::{NODE_CLAIM, OtherToken};
use crate::attack::request_options::NodeTargeting;
use crate::attack::step_context::{RequestPlan, StepContext};
use crate::attack::technique::Variant;
use crate::authz::resource::{NODES, PODS};
use crate::authz::{Access, Resource, Verb};
use crate::model::{Cluster, IdentityId, Kind, Name, NodeId, Principal, Table, WorkloadId};

/// What policies are shown in place of the attacker's own image, and of the node that a token was taken on.
const SOME_IMAGE: &str = "registry.example/kubereach:1";
const SOME_NODE: &str = "held-node";

/// A request that repeats over nodes is judged for one node of each class, up to this many.
const MAX_NODE_CLASSES: usize = 32;

pub struct DryRunResult {
    pub script: RequestPlan,
    pub judgement: AdmissionResult,
}

/// What the search for a dress goes by, of a script.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RequestShape {
    pub doubt: Option<&'static str>,
    /// It brings a pod of the attacker's design about.
    pub launches: bool,
    pub rewrites: bool,
    pub mounts_a_node: bool,
    pub deletes: bool,
    pub on_nodes: bool,
    /// The first request that is for pods or that changes something, and the first for pods or a part of one.
    pub sent: Option<Resource>,
    pub to_a_pod: Option<Resource>,
}

impl RequestShape {
    pub fn of(script: &RequestPlan) -> Self {
        let (requests, launches) = (&script.requests, script.requests.iter().any(is_launch));
        Self {
            doubt: script.doubt,
            launches,
            rewrites: requests.iter().any(|request| request.patch_type == PatchType::Json),
            mounts_a_node: launches && requests.iter().flat_map(|request| &request.body).any(has_host_path),
            deletes: requests.iter().all(|request| request.method() == "DELETE"),
            on_nodes: requests.iter().all(|request| request.resource.name == NODES.name),
            sent: requests.iter().find(|own| own.resource == PODS || own.is_change()).map(|own| own.resource),
            to_a_pod: requests.iter().map(|request| request.resource).find(|resource| resource.name == PODS.name),
        }
    }
}

fn has_host_path(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.iter().any(|(key, field)| key == "hostPath" || has_host_path(field)),
        Value::Array(items) => items.iter().any(has_host_path),
        _ => false,
    }
}

pub struct DryRun<'a> {
    pub chain: Chain<'a>,
    node_classes: OnceCell<Table<NodeId, usize>>,
    candidate_nodes: RefCell<FxHashMap<WorkloadId, Vec<NodeId>>>,
    /// The steps against many victims send the same few requests to nodes.
    to_nodes: RefCell<FxHashMap<Sent, AdmissionResult>>,
    /// The steps against one victim follow one another.
    last_respawn: RefCell<Option<(WorkloadId, AdmissionResult)>>,
    /// Whether Pod Security refuses each. A pod in no dress is the same to it in every namespace.
    launches: RefCell<FxHashMap<Launch, bool>>,
}

/// A variant, the permissions that it uses, and the standard that it is held to.
type Launch = (&'static Variant, Vec<(Access, Verb)>, Option<pod_security::Standard>);

/// A verb, a path, a body and a caller.
type Sent = (Verb, String, Option<Value>, UserInfo);

impl<'a> DryRun<'a> {
    pub fn new(chain: Chain<'a>) -> Self {
        let (node_classes, candidate_nodes, to_nodes, last_respawn, launches) = Default::default();
        Self { chain, node_classes, candidate_nodes, to_nodes, last_respawn, launches }
    }

    /// A refusal stands only if the attack causes it, and not something else that the attacker could supply.
    pub fn attempt(&self, context: &StepContext<'_>, variant: &Variant) -> Option<DryRunResult> {
        let mut attempt = self.as_dressed(context, variant)?;
        let by_metadata = |guard: Guard| {
            guard.policy().is_some_and(|policy| {
                ["metadata", "label", "annotation", "request.name"]
                    .iter()
                    .any(|word| self.chain.admission.mentions(policy, word))
            })
        };
        let mut excused = context.options.excused.clone();
        if attempt.judgement.failures().any(|(guard, _)| by_metadata(guard))
            && !RequestShape::of(&attempt.script).launches
        {
            let control = self.control(context, &attempt.script);
            let refusing = control.failures().filter(|&(guard, _)| by_metadata(guard));
            excused.extend(refusing.map(|(guard, rule)| (guard, rule.clone())));
        }
        attempt.judgement.excuse(&excused);
        Some(attempt)
    }

    /// For a step that no policy looks at.
    pub fn built_in_refusals(&self, context: &StepContext<'_>, variant: &'static Variant) -> Vec<Guard> {
        let Some(namespace) = context.targets.namespace else { return self.refusals(context, variant).0 };
        let uses = context.uses.iter().map(|used| (used.permission.access, used.verb)).collect();
        let launch = (variant, uses, pod_security::standard(self.chain.rbac.cluster, namespace));
        if let Some(&is_refused) = self.launches.borrow().get(&launch) {
            let known = Vec::from_iter(is_refused.then_some(Guard::PodSecurity(namespace)));
            debug_assert_eq!(known, self.refusals(context, variant).0, "{} differs between namespaces", variant.id);
            return known;
        }
        let (guards, is_launch) = self.refusals(context, variant);
        self.launches.borrow_mut().extend(is_launch.then_some((launch, !guards.is_empty())));
        guards
    }

    /// Also says whether the step is nothing but a launch.
    fn refusals(&self, context: &StepContext<'_>, variant: &Variant) -> (Vec<Guard>, bool) {
        let mut only_launches = false;
        let verdicts = self.respawn(context, variant).map(|judgement| judgement.verdicts).unwrap_or_else(|| {
            let script = (variant.script)(context);
            debug_assert!(script.is_some(), "{} cannot be judged", variant.id);
            let requests = script.map(|script| script.requests).unwrap_or_default();
            only_launches = matches!(&requests[..], [only] if is_launch(only));
            requests.iter().flat_map(|request| self.chain.built_in(request)).collect()
        });
        let mut guards: Vec<Guard> =
            verdicts.into_iter().filter(Verdict::denies_or_may_deny).map(|verdict| verdict.guard).collect();
        guards.dedup();
        (guards, only_launches)
    }

    /// The verdicts on the victim's next pod, if the variant relies on one.
    fn respawn(&self, context: &StepContext<'_>, variant: &Variant) -> Option<AdmissionResult> {
        let (workload, mut last) =
            (context.targets.workload.filter(|_| variant.respawns)?, self.last_respawn.borrow_mut());
        last.take_if(|(known, _)| *known != workload);
        Some(last.get_or_insert_with(|| (workload, self.chain.judge_respawn(workload))).1.clone())
    }

    /// With no refusal excused.
    pub fn as_dressed(&self, context: &StepContext<'_>, variant: &Variant) -> Option<DryRunResult> {
        let mut script = (variant.script)(context)?;
        script.requests.iter_mut().for_each(|request| context.options.put_on(request));
        let has_name = |request: &Request, name: &str| {
            request.name.as_deref() == Some(name)
                || request.body.as_ref().is_some_and(|body| body["metadata"]["name"] == name)
        };
        if context.options.name().is_some_and(|name| !script.requests.iter().any(|request| has_name(request, name))) {
            return None;
        }
        script.summary += &context.options.phrase(context.cluster);
        script.doubt = script.doubt.or_else(|| doubt(context, &script));
        let judgement = match self.respawn(context, variant) {
            Some(judgement) => judgement,
            // What lies on a node is had without the API server too.
            None if variant.technique.is_passive => AdmissionResult::default(),
            None => self.judge(context, &script.requests),
        };
        Some(DryRunResult { script, judgement: judgement.most_severe() })
    }

    /// The verdicts on the same creations without the attack, for what is not a pod.
    fn control(&self, context: &StepContext<'_>, script: &RequestPlan) -> AdmissionResult {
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
        self.judge(context, &harmless.collect::<Vec<_>>())
    }

    fn judge(&self, context: &StepContext<'_>, requests: &[Request]) -> AdmissionResult {
        let (mut judgement, mut written) = (AdmissionResult::default(), Written::default());
        for request in requests {
            let first = judgement.verdicts.len();
            let all_but = request.query.iter().any(|(_, selector)| selector.starts_with("metadata.name!="));
            let repeats = (request.each_node_but.is_some() || all_but) && self.chain.admission.policies.len() > 0;
            let nodes = if repeats { self.candidate_nodes(context) } else { Vec::new() };
            let names = nodes.iter().map(|&node| context.cluster.nodes[node].name.as_str());
            let mut refusals = BTreeMap::<Guard, usize>::new();
            for node in names.chain(nodes.is_empty().then_some(SOME_NODE)) {
                let mut sent = request.clone();
                sent.body.iter_mut().for_each(|body| fill(body, node));
                if all_but || sent.name.as_deref() == Some(EACH_NODE) {
                    sent.name = Some(node.to_owned());
                }
                let caller = match context.options.token {
                    Some(token) => sender_with(token, context, &sent),
                    None => sender(context, request),
                };
                let own = self.send(&sent, caller, (requests.len() > 1).then_some(&mut written));
                let denied = own.verdicts.iter().filter(|verdict| verdict.outcome == Outcome::Denied);
                denied.for_each(|verdict| *refusals.entry(verdict.guard).or_default() += 1);
                judgement.extend(own);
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
    fn send(&self, request: &Request, caller: UserInfo, written: Option<&mut Written>) -> AdmissionResult {
        let judge = |written: &mut Written| self.chain.judge(request, caller.clone(), written).most_severe();
        match written {
            Some(written) => judge(written),
            None if request.resource.name != NODES.name => judge(&mut Written::default()),
            None => {
                let sent = (request.verb, request.path(), request.body.clone(), caller.clone());
                let to_keep = || {
                    let mut judgement = judge(&mut Written::default());
                    judgement.denials.iter_mut().for_each(|own| self.chain.generalize_loosely(own));
                    judgement
                };
                self.to_nodes.borrow_mut().entry(sent).or_insert_with(to_keep).clone()
            }
        }
    }

    /// One of each class of the nodes that the victim could go to.
    fn candidate_nodes(&self, context: &StepContext<'_>) -> Vec<NodeId> {
        let Some(workload) = context.targets.workload else { return Vec::new() };
        let find = || {
            let (placement, nodes) = (context.placement(), context.cluster.nodes.iter());
            let open = nodes
                .filter(|(_, node)| placement.iter().all(|p| p.selects(node) && p.repelled_by(node).next().is_none()));
            let classes = self.by_class(open.map(|(id, _)| id));
            classes.iter().filter_map(|class| class.first().copied()).take(MAX_NODE_CLASSES).collect()
        };
        self.candidate_nodes.borrow_mut().entry(workload).or_insert_with(find).clone()
    }

    /// Groups the nodes that no policy can tell apart: by labels, by taints, or by a name that it spells out.
    pub fn by_class(&self, nodes: impl Iterator<Item = NodeId>) -> Vec<Vec<NodeId>> {
        let (cluster, admission) = (self.chain.rbac.cluster, self.chain.admission);
        let classes = self.node_classes.get_or_init(|| {
            let mut classes = FxHashMap::default();
            let classes = cluster.nodes.rows().map(|node| {
                let named = admission.names(&node.name).then_some(&node.name);
                let labels: Vec<_> =
                    node.labels.iter().filter(|(key, _)| *key != crate::model::scheduling::HOSTNAME).collect();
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

/// Whether the request brings a pod of the attacker's design about.
fn is_launch(request: &Request) -> bool {
    let whole = request.verb == Verb::Create || !matches!(request.patch_type, PatchType::Merge | PatchType::Strategic);
    whole && (request.resource == PODS || Kind::CONTROLLERS.iter().any(|&kind| Resource::of(kind) == request.resource))
}

/// What a dress leaves open.
fn doubt(context: &StepContext<'_>, script: &RequestPlan) -> Option<&'static str> {
    let options = context.options;
    let swaps = script.requests.iter().any(|request| request.resource == PODS && !is_launch(request));
    if swaps && options.exemptions.iter().any(|exemption| matches!(exemption, Exemption::Image(_))) {
        return Some("the attacker must be able to publish an image of that name");
    }
    let tainted = options.no_tolerations
        && options.aim != NodeTargeting::NodeName
        && context.node().is_some_and(|node| !node.taints.is_empty());
    tainted.then_some("a policy must admit a toleration of the node's taints")
}

/// A step aims at the held node only to make it fit.
fn sender(context: &StepContext<'_>, request: &Request) -> UserInfo {
    let Some(Name::Identity(principal)) = &request.actor else { return UserInfo::stranger() };
    let is_node = request.resource == NODES || request.resource == NODES.sub("status");
    let held =
        context.node().map(|node| node.name.as_str()).filter(|&held| is_node && request.name.as_deref() == Some(held));
    caller(context.cluster, context.cluster.identity(principal), held)
}

/// Only the token's own account sends it. The step's other requests are a kubelet's.
fn sender_with(token: OtherToken, context: &StepContext<'_>, request: &Request) -> UserInfo {
    let (OtherToken::ForTargetNode(account) | OtherToken::Unbound(account)) = token;
    if request.actor != Some(context.cluster.identity_name(account)) {
        return sender(context, request);
    }
    let mut caller = UserInfo::of(&context.cluster.identities[account].principal);
    if matches!(token, OtherToken::ForTargetNode(_)) {
        caller.extra.insert(NODE_CLAIM.to_owned(), vec![target_node(context, request)]);
    }
    caller
}

/// The node that the request is for, or that its pod is on. It is empty, as in the pod's spec, for a pod on no node.
fn target_node(context: &StepContext<'_>, request: &Request) -> String {
    if request.resource.name == NODES.name {
        let selected = request.query.iter().find_map(|(_, selector)| selector.strip_prefix("metadata.name="));
        return request.name.as_deref().or(selected).unwrap_or_default().to_owned();
    }
    let node = context.pod().and_then(|pod| pod.node);
    node.map(|node| context.cluster.nodes[node].name.clone()).unwrap_or_default()
}

/// A pod's token names the node that it was issued for, which is the `held` one.
pub fn caller(cluster: &Cluster, actor: Option<IdentityId>, held: Option<&str>) -> UserInfo {
    let Some(actor) = actor.map(|actor| &cluster.identities[actor]) else { return UserInfo::stranger() };
    let mut caller = UserInfo::of(&actor.principal);
    if !actor.workloads.is_empty() && matches!(actor.principal, Principal::Account { .. }) {
        caller.extra.insert(NODE_CLAIM.to_owned(), vec![held.unwrap_or(SOME_NODE).to_owned()]);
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
