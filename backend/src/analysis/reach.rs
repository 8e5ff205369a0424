//! How far each foothold gets: its best path to cluster admin, and what it takes on the way.

use super::Subject;
use super::blast::{BlastRadius, Surveyor};
use crate::graph::{Distances, Fact, Graph, Outline, Search};
use crate::rbac::Rbac;

pub struct Reach {
    pub subject: Subject,
    pub outline: Option<Outline>,
    pub blast: BlastRadius,
}

/// Every node, and each pod and identity that has a path.
pub fn of_all(rbac: Rbac<'_>, graph: &Graph) -> Vec<Reach> {
    let cluster = rbac.cluster;
    let Some(goal) = graph.find(Fact::ClusterAdmin) else { return Vec::new() };
    let distances = Distances::to(graph, goal);
    let pods = cluster.pods.ids().filter(|&pod| graph.pod(pod) == Fact::Pod(pod) && cluster.pods[pod].runs());
    let others = pods.map(Subject::Pod).chain(cluster.identities.ids().map(Subject::Identity));
    let others =
        others.filter(|subject| graph.find(subject.foothold(graph)).is_some_and(|fact| distances.bear_on_goal(fact)));
    let subjects: Vec<Subject> = cluster.nodes.ids().map(Subject::Node).chain(others).collect();

    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(subjects.len() / 64 + 1);
    let mut reaches: Vec<Reach> = std::thread::scope(|scope| {
        let work = |first: usize| {
            let (mut search, mut surveyor) = (Search::new(graph, Some(&distances)), Surveyor::new(cluster, graph));
            let reach = |&subject: &Subject| {
                let foothold = graph.find(subject.foothold(graph))?;
                let admin = search.run(&[foothold], goal, &[]);
                let outline = Outline::new(rbac, &search, goal, subject.pod().as_slice());
                let listed = outline.is_some() || matches!(subject, Subject::Node(_));
                listed.then(|| Reach { subject, outline, blast: surveyor.measure(foothold, admin) })
            };
            let share = subjects.iter().skip(first).step_by(threads);
            share.filter_map(reach).collect::<Vec<_>>()
        };
        let workers: Vec<_> = (0..threads).map(|first| scope.spawn(move || work(first))).collect();
        // A worker's fault must not pass for a cluster with fewer paths.
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap_or_else(|fault| std::panic::resume_unwind(fault)))
            .collect()
    });
    reaches.sort_by_key(|reach| reach.subject);
    reaches
}
