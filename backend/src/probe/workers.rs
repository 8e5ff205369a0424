//! Runs jobs on several threads.
//!
//! Each worker has caches of its own, so a namespace or a node keeps to one worker. Their number follows from the cluster
//! and not from the machine, since each also counts a policy's steps, and every machine must give the same result.

use std::cell::{OnceCell, RefCell};
use std::hash::Hash;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::bypass::BypassSearch;
use super::job::{Job, Results};
use super::senders::user_info;
use super::target_classes::{Example, OtherPods};
use crate::admission::cache::reads::Digest;
use crate::admission::chain::guard_read_set::GuardReadSet;
use crate::admission::chain::node_classes::NodeUse;
use crate::admission::request::admission_request::Target;
use crate::admission::request::builder::Written;
use crate::admission::{Chain, Denial, Guard, PolicyId, PolicySet, Request, with_large_stack};
use crate::attack::StepTargets;
use crate::attack::replicas::Replicas;
use crate::authz::resource::{NODES, PODS};
use crate::authz::{Rbac, Verb};
use crate::model::{Id, PodId};

pub struct Workers<'a>(Vec<Worker<'a>>);

/// One pod of each class, by the pods to choose from and the policies that watch.
type PodClasses = FxHashMap<(OtherPods, Arc<[PolicyId]>), Vec<PodId>>;

struct Worker<'a> {
    search: BypassSearch<'a>,
    replicas: Arc<Replicas>,
    read_sets: FxHashMap<Arc<[PolicyId]>, Vec<GuardReadSet<'a>>>,
    pod_classes: RefCell<PodClasses>,
    /// The kinds of request that each guard is known to deny.
    denied: FxHashSet<(Guard, Target)>,
}

impl<'a> Workers<'a> {
    pub fn new(rbac: Rbac<'a>, policies: &'a PolicySet, replicas: &Arc<Replicas>) -> Self {
        // Each has to fill its own caches, which pays only over many namespaces.
        let count = match rbac.cluster.namespaces.len() {
            ..8 => 1,
            8..4096 => 2,
            _ => 4,
        };
        let worker = |_| Worker {
            search: BypassSearch::new(Chain::deciding(rbac, policies)),
            replicas: replicas.clone(),
            read_sets: FxHashMap::default(),
            pod_classes: RefCell::default(),
            denied: FxHashSet::default(),
        };
        Self((0..count).map(worker).collect())
    }

    /// For each job, the results of its examples in order.
    pub fn run(&mut self, jobs: &[Job]) -> Vec<Vec<Results>> {
        let mut shares: Vec<Vec<(usize, usize)>> = vec![Vec::new(); self.0.len()];
        for (job_index, job) in jobs.iter().enumerate() {
            let is_for_nodes = may_be_for_nodes(job);
            for (index, example) in job.examples.iter().enumerate() {
                let StepTargets { node, namespace, .. } = example.targets;
                let place = if is_for_nodes { node.map(Id::index) } else { namespace.map(Id::index) };
                shares[place.unwrap_or(0) % self.0.len()].push((job_index, index));
            }
        }
        let work = |(worker, share): (&mut Worker<'a>, Vec<(usize, usize)>)| {
            let run =
                |(job, example): (usize, usize)| (job, example, worker.run(&jobs[job], &jobs[job].examples[example]));
            with_large_stack(|| share.into_iter().map(run).collect::<Vec<_>>())
        };
        let mut done: Vec<_> = self.0.par_iter_mut().zip(shares).flat_map_iter(work).collect();
        done.sort_by_key(|&(job, example, _)| (job, example));
        let mut results: Vec<Vec<Results>> = jobs.iter().map(|_| Vec::new()).collect();
        done.into_iter().for_each(|(job, _, own)| results[job].push(own));
        results
    }
}

/// The verdicts on requests to nodes are the same for all namespaces. A step that uses no permission is a kubelet's.
fn may_be_for_nodes(job: &Job) -> bool {
    match job.callers.holders.first().map(|holders| &holders.sender.uses[..]) {
        None | Some([]) => job.step.variant().is_none_or(|variant| !variant.needs_victims_new_pod),
        Some(uses) => uses.iter().any(|used| used.permission.access.resource.name == NODES.name),
    }
}

impl Worker<'_> {
    /// Of the denied requests it keeps only the first of each kind in a namespace.
    fn run(&mut self, job: &Job, example: &Example) -> Results {
        crate::interrupt::check();
        let chain = &self.search.dry_run.chain;
        let watching = &job.watchers.policies;
        if example.other_pods.is_some() && !self.read_sets.contains_key(watching) {
            self.read_sets.insert(watching.clone(), GuardReadSet::of_each(chain.rbac, chain.policies, watching));
        }
        let other_pods = OnceCell::new();
        let find = || example.other_pods.map(|among| self.other_pods(among, watching)).unwrap_or_default();
        let mut results = job.run(&self.search, example, &|| other_pods.get_or_init(find).clone());
        results.denials.retain(|Denial { guard, request }| {
            // Only a namespace, or an object that exists, can be taken out of a policy's scope.
            let may_leave_scope = matches!(guard, Guard::Policy(_, Some(_))) || !request.old_object.is_null();
            may_leave_scope && self.denied.insert((*guard, request.target.clone()))
        });
        results.denials.iter_mut().for_each(|denial| chain.share_request(denial));
        results
    }

    /// One pod of each class, unless they are all alike.
    fn other_pods(&self, among: OtherPods, watching: &Arc<[PolicyId]>) -> Vec<PodId> {
        let classify = || {
            let mut pods = self.pods(among);
            if pods.len() > 1 && !self.search.dry_run.chain.policies.is_reference {
                let mut seen = FxHashSet::default();
                pods.retain(|&pod| seen.insert(self.fingerprint(pod, watching)));
            }
            if pods.len() > 1 { pods } else { Vec::new() }
        };
        self.pod_classes.borrow_mut().entry((among, watching.clone())).or_insert_with(classify).clone()
    }

    fn pods(&self, among: OtherPods) -> Vec<PodId> {
        let cluster = self.search.dry_run.chain.rbac.cluster;
        let all = match among {
            OtherPods::ReplicasOf(pod) => &cluster.workloads[cluster.pods[pod].workload].pods,
            OtherPods::OfWorkload(workload) => &cluster.workloads[workload].pods,
            OtherPods::OnNode(node, _) => &cluster.nodes[node].pods,
        };
        let will_do = |&id: &PodId| {
            let pod = &cluster.pods[id];
            match among {
                OtherPods::ReplicasOf(first) => self.replicas.fact(id) == self.replicas.fact(first),
                OtherPods::OfWorkload(_) => pod.is_live(),
                OtherPods::OnNode(_, namespace) => pod.namespace == namespace && pod.runs() && !pod.is_mirror(),
            }
        };
        all.iter().copied().filter(will_do).collect()
    }

    /// It is the same for pods that the policies treat alike, on nodes that they treat alike.
    fn fingerprint(&self, id: PodId, watching: &Arc<[PolicyId]>) -> u128 {
        let chain = &self.search.dry_run.chain;
        let cluster = chain.rbac.cluster;
        let pod = &cluster.pods[id];
        let mut digest = Digest::of(pod.node.map(|node| chain.node_class(NodeUse::Object, node)));
        // A patch to the pod is made from its labels, and a disruption budget goes by whether it is ready.
        (&pod.labels, pod.ready).hash(&mut digest);
        let patch =
            Request::new(None, Verb::Patch, PODS).within(&cluster.namespaces[pod.namespace].name).named(&pod.name);
        if let Some(request) =
            chain.request_builder.build(&patch, user_info(cluster, None, None), &mut Written::default())
        {
            let node = pod.node.map_or("", |node| &cluster.nodes[node].name);
            self.read_sets[watching]
                .iter()
                .for_each(|read_set| read_set.digest_request_on_node(&request, &[node], &mut digest));
        }
        digest.wide()
    }
}
