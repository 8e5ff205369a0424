//! Searches from every foothold, for its best path to cluster admin and its blast radius.

use super::blast::{BlastCalculator, BlastRadius, Hubs};
use super::{Subject, cause};
use crate::attack::Fact;
use crate::authz::Rbac;
use crate::graph::{Distances, Graph, Search};
use crate::interrupt::Cancellation;
use crate::model::Cluster;
use crate::path::RawPath;

pub struct Reach {
    pub subject: Subject,
    /// Its best path, and the title of the path's root cause.
    pub path: Option<(RawPath, String)>,
    pub blast: BlastRadius,
}

/// Every node, and each pod and identity that has a path.
pub fn of_all(rbac: Rbac<'_>, graph: &Graph) -> Vec<Reach> {
    let cluster = rbac.cluster;
    let Some(goal) = graph.find(Fact::ClusterAdmin) else { return Vec::new() };
    let mut hubs = Hubs::default();
    let distances = std::thread::scope(|scope| {
        scope.spawn(|| hubs = Hubs::new(cluster, graph));
        graph.distances(&[goal])
    });
    let mut reaches = on_all_cores(&candidates(cluster, graph, &distances), || {
        let mut search = Search::new(graph, Some(&distances));
        let mut blast_calculator = BlastCalculator::new(cluster, graph, &hubs);
        move |subject: Subject| {
            let foothold = graph.find(subject.foothold(graph))?;
            let admin = search.run(&[foothold], goal, &[]);
            let raw_path = RawPath::new(rbac, &search, goal, subject.pod().as_slice());
            let listed = raw_path.is_some() || matches!(subject, Subject::Node(_));
            let cause = raw_path.as_ref().map(|raw_path| cause::title(rbac, &cause::roots(raw_path)));
            listed.then(|| Reach {
                subject,
                path: raw_path.zip(cause),
                blast: blast_calculator.measure(foothold, admin),
            })
        }
    });
    reaches.sort_by_key(|reach| reach.subject);
    reaches
}

/// Every node, and each class of pods and each identity from which the goal may be reachable.
pub fn candidates(cluster: &Cluster, graph: &Graph, distances: &Distances) -> Vec<Subject> {
    let pods = cluster.pods.ids().filter(|&pod| graph.pod(pod) == Fact::Pod(pod) && cluster.pods[pod].runs());
    let others = pods.map(Subject::Pod).chain(cluster.identities.ids().map(Subject::Identity));
    let others =
        others.filter(|subject| graph.find(subject.foothold(graph)).is_some_and(|fact| distances.bear_on_goal(fact)));
    cluster.nodes.ids().map(Subject::Node).chain(others).collect()
}

/// Divides the subjects among threads, each of which calls `worker` once for its own state. The results are unordered.
/// This does not use rayon, since a page must not queue behind an import's work in rayon's pool.
pub fn on_all_cores<T: Send, W: FnMut(Subject) -> Option<T>>(
    subjects: &[Subject],
    worker: impl Fn() -> W + Sync,
) -> Vec<T> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(subjects.len() / 64 + 1);
    let cancellation = Cancellation::current();
    let work = |first| {
        cancellation.attach();
        subjects.iter().copied().skip(first).step_by(threads).filter_map(worker()).collect::<Vec<_>>()
    };
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|first| scope.spawn(move || work(first))).collect();
        // A panic in a worker must not be mistaken for a cluster with fewer paths.
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap_or_else(|fault| std::panic::resume_unwind(fault)))
            .collect()
    })
}
