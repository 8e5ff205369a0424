//! A simulated dry run: puts one step's requests to the guards, with one choice of options.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde_json::Value;

use super::request_shape::RequestShape;
use super::senders::sender;
use super::unproved::UnprovedDenials;
use crate::admission::chain::node_classes::NodeUse;
use crate::admission::request::admission_request::{SOME_NODE, UserInfo};
use crate::admission::request::api_request::{EACH_NODE, IMAGE, Skeleton};
use crate::admission::request::builder::Written;
use crate::admission::{AdmissionResult, Chain, Guard, Outcome, Request};
use crate::attack::instruction_guards::InstructionGuards;
use crate::attack::step_context::{RequestPlan, StepContext};
use crate::attack::{Variant, request_plan};
use crate::authz::Verb;
use crate::authz::resource::NODES;
use crate::model::{NodeId, WorkloadId};

/// What policies are shown in place of the attacker's own image.
const SOME_IMAGE: &str = "registry.example/kubereach:1";

/// A request for many nodes is tried for one node of each class, up to this many.
pub const MAX_NODE_CLASSES: usize = 64;
pub const TOO_MANY_NODE_CLASSES: &str =
    "admission must allow it for the nodes concerned: policies tell over 64 kinds of node apart, and only 64 are tried";

/// The cache of requests to nodes is emptied when it holds this many. Those that name a victim are never sent twice.
const MAX_NODE_REQUESTS: usize = 8_192;

pub struct DryRunResult {
    pub plan: RequestPlan,
    pub admission: AdmissionResult,
}

/// A verb, a path, a body and a caller.
type NodeRequestKey = (Verb, String, Option<Value>, UserInfo);

type CandidateNodes = FxHashMap<(WorkloadId, NodeUse), Arc<[NodeId]>>;

pub struct DryRun<'a> {
    pub chain: Chain<'a>,
    pub unproved: UnprovedDenials,
    candidate_nodes: RefCell<CandidateNodes>,
    /// The steps against many victims send the same few requests to nodes.
    node_requests: RefCell<FxHashMap<NodeRequestKey, AdmissionResult>>,
    /// The steps against one victim follow one another.
    last_next_pod: RefCell<Option<(WorkloadId, AdmissionResult)>>,
}

impl<'a> DryRun<'a> {
    pub fn new(chain: Chain<'a>) -> Self {
        Self {
            chain,
            unproved: UnprovedDenials::default(),
            candidate_nodes: RefCell::default(),
            node_requests: RefCell::default(),
            last_next_pod: RefCell::default(),
        }
    }

    /// A verdict is `denied` only if that holds for every request with the same attack. It is absent if the variant has
    /// no plan with these options.
    pub fn run(&self, context: &StepContext<'_>, variant: &Variant) -> Option<DryRunResult> {
        let mut result = self.run_example(context, variant)?;
        self.unproved.downgrade(&self.chain, context, RequestShape::of(&result.plan), &mut result.admission);
        Some(result)
    }

    /// The verdicts on these very requests.
    pub fn run_example(&self, context: &StepContext<'_>, variant: &Variant) -> Option<DryRunResult> {
        let mut plan = request_plan::plan(context, variant)?;
        let admission = match self.next_pod(context, variant) {
            Some(result) => result,
            // What lies on a node can be had without the API server too.
            None if variant.technique.is_passive => AdmissionResult::default(),
            None => self.dispatch_all(context, &mut plan),
        };
        Some(DryRunResult { plan, admission: admission.most_severe() })
    }

    /// The verdicts on the victim's next pod, if the variant relies on one.
    pub fn next_pod(&self, context: &StepContext<'_>, variant: &Variant) -> Option<AdmissionResult> {
        if !variant.needs_victims_new_pod {
            return None;
        }
        let workload = context.targets.workload?;
        let mut last = self.last_next_pod.borrow_mut();
        last.take_if(|(known, _)| *known != workload);
        Some(last.get_or_insert_with(|| (workload, self.chain.dispatch_next_pod(workload))).1.clone())
    }

    fn dispatch_all(&self, context: &StepContext<'_>, plan: &mut RequestPlan) -> AdmissionResult {
        let mut result = AdmissionResult::default();
        let mut written = Written::default();
        let is_one_request = plan.requests.len() == 1;
        for request in plan.requests.iter().flat_map(Request::and_operators) {
            let all_nodes = self.nodes_to_try(context, request);
            let limit = if self.chain.policies.is_reference { usize::MAX } else { MAX_NODE_CLASSES };
            let nodes = &all_nodes[..all_nodes.len().min(limit)];
            if nodes.len() < all_nodes.len() {
                plan.precondition = plan.precondition.or(Some(TOO_MANY_NODE_CLASSES));
            }
            let mut names: Vec<&str> = nodes.iter().map(|&node| context.cluster.nodes[node].name.as_str()).collect();
            if names.is_empty() {
                names.push(SOME_NODE);
            }
            let mut own = AdmissionResult::default();
            let mut denied_nodes = BTreeMap::<Guard, usize>::new();
            for &node in &names {
                let sent = for_node(request, node);
                // Only a token that is chosen for the purpose names each node in turn.
                let caller = sender(context, if context.options.token.is_some() { &sent } else { request });
                let for_one = self.dispatch(&sent, caller, &mut written, is_one_request);
                for verdict in for_one.verdicts.iter().filter(|verdict| verdict.outcome == Outcome::Denied) {
                    *denied_nodes.entry(verdict.guard).or_default() += 1;
                }
                own.extend(for_one);
            }
            for verdict in &mut own.verdicts {
                if denied_nodes.get(&verdict.guard).is_some_and(|&denied| denied < names.len()) {
                    verdict.downgrade_to_unknown("it refuses this for only some of the nodes");
                } else if request.resource == NODES.sub("proxy") {
                    verdict.downgrade_to_unknown("the kubelet's own port takes the same request, without admission");
                }
            }
            result.extend(own);
        }
        if let Some(instruction) = context.instruction {
            let case = &instruction.case;
            InstructionGuards { cluster: context.cluster, policies: self.chain.policies, case }.settle(&mut result);
        }
        result
    }

    fn dispatch(&self, request: &Request, caller: UserInfo, written: &mut Written, is_alone: bool) -> AdmissionResult {
        if !is_alone {
            return self.chain.dispatch(request, caller, written).most_severe();
        }
        let dispatch = |caller| self.chain.dispatch(request, caller, &mut Written::default()).most_severe();
        if request.resource.name != NODES.name || self.chain.policies.is_reference {
            return dispatch(caller);
        }
        let key = (request.verb, request.path(), request.body.clone(), caller.clone());
        let to_keep = || {
            let mut result = dispatch(caller);
            result.denials.iter_mut().for_each(|denial| self.chain.share_request(denial));
            result
        };
        let mut known = self.node_requests.borrow_mut();
        if known.len() >= MAX_NODE_REQUESTS {
            known.clear();
        }
        known.entry(key).or_insert_with(to_keep).clone()
    }

    /// For a request to many nodes, one of each class of those that the victim could go to.
    fn nodes_to_try(&self, context: &StepContext<'_>, request: &Request) -> Arc<[NodeId]> {
        let is_repeated = request.each_node_but.is_some() || selects_other_nodes(request);
        let (true, Some(workload)) = (is_repeated && self.chain.policies.policies.len() > 0, context.targets.workload)
        else {
            return Arc::default();
        };
        let node_use = if request.creates_a_pod() { NodeUse::PodTarget } else { NodeUse::Object };
        let find = || {
            let Some(placement) = context.placement() else { return Arc::default() };
            let nodes = context.cluster.nodes.iter();
            let fitting =
                nodes.filter(|(_, node)| placement.selects(node) && placement.repelled_by(node).next().is_none());
            let classes = self.chain.node_classes(node_use, fitting.map(|(id, _)| id));
            classes.iter().filter_map(|class| class.first().copied()).collect()
        };
        self.candidate_nodes.borrow_mut().entry((workload, node_use)).or_insert_with(find).clone()
    }
}

fn selects_other_nodes(request: &Request) -> bool {
    request.query.iter().any(|(_, selector)| selector.starts_with("metadata.name!="))
}

/// The request as policies get it, with the node in place of its placeholder.
pub fn for_node(request: &Request, node: &str) -> Request {
    let mut sent = request.clone();
    if let Some(body) = &mut sent.body {
        // The skeleton keeps the image's placeholder, which says that the image is free.
        let (Skeleton::Body(skeleton) | Skeleton::PodSpec(skeleton)) =
            sent.skeleton.get_or_insert_with(|| Skeleton::Body(body.clone()));
        replace(skeleton, EACH_NODE, node);
        replace(body, EACH_NODE, node);
        replace(body, IMAGE, SOME_IMAGE);
    }
    if selects_other_nodes(request) || sent.name.as_deref() == Some(EACH_NODE) {
        sent.name = Some(node.to_owned());
    }
    sent
}

fn replace(value: &mut Value, placeholder: &str, with: &str) {
    match value {
        Value::String(text) if text == placeholder => *text = with.to_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| replace(item, placeholder, with)),
        Value::Object(fields) => fields.values_mut().for_each(|field| replace(field, placeholder, with)),
        _ => {}
    }
}
