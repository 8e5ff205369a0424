//! Searches from every foothold, for its best path to cluster admin and its blast radius.

use super::blast::{BlastIndex, BlastOrigin, BlastRadius};
use super::threads::on_threads;
use super::{Subject, cause};
use crate::attack::{Fact, FactId, Status};
use crate::authz::Rbac;
use crate::graph::{BestPaths, Distances, Graph, Search, StartSet, Subgraph};
use crate::model::Cluster;
use crate::path::RawPath;

pub struct Reach {
    pub subject: Subject,
    /// Its best path, and the title of the path's root cause.
    pub path: Option<(RawPath, String)>,
    pub blast: BlastRadius,
}

/// Every node, and each pod and identity that has a path.
pub fn of_all(rbac: Rbac<'_>, graph: &Graph, blast: &BlastIndex) -> Vec<Reach> {
    let cluster = rbac.cluster;
    let Some(goal) = graph.find(Fact::ClusterAdmin) else { return Vec::new() };
    let distances = graph.distances(&[goal]);
    let with_fact = |subject: Subject| Some((subject, graph.find(subject.foothold(graph))?));
    let footholds: Vec<_> = candidates(cluster, graph, &distances).into_iter().filter_map(with_fact).collect();
    let batches: Vec<_> = footholds.chunks(StartSet::CAPACITY).collect();
    let reaches = on_threads(&batches, batches.len(), || {
        let mut search = Search::new(graph, Some(&distances));
        move |batch| Some(of_batch(rbac, &mut search, blast, goal, batch))
    });
    let mut reaches: Vec<Reach> = reaches.into_iter().flatten().collect();
    reaches.sort_by_key(|reach| reach.subject);
    reaches
}

/// For as many footholds as share one sweep.
fn of_batch(
    rbac: Rbac<'_>,
    search: &mut Search<'_>,
    blast: &BlastIndex,
    goal: FactId,
    footholds: &[(Subject, FactId)],
) -> Vec<Reach> {
    let starts: Vec<&[FactId]> = footholds.iter().map(|(_, fact)| std::slice::from_ref(fact)).collect();
    let read = |index: usize, search: &Search<'_>, goal| {
        RawPath::new(rbac, search, goal, footholds[index].0.pod().as_slice()).zip(search.reached(goal))
    };
    let paths = BestPaths::new(search, &[goal], Status::Blocked).read_each(&starts, read);

    let mut reaches = Vec::new();
    let mut origins = Vec::new();
    for ((&(subject, _), facts), found) in footholds.iter().zip(starts).zip(paths) {
        let (path, admin) = found.flatten().unzip();
        if path.is_some() || matches!(subject, Subject::Node(_)) {
            let cause = path.as_ref().map(|path| cause::title(rbac, &cause::roots(path)));
            reaches.push(Reach { subject, path: path.zip(cause), blast: BlastRadius::default() });
            origins.push(BlastOrigin { facts, admin });
        }
    }
    let radii = blast.radii(rbac.cluster, Subgraph::new(search.graph, None), &origins, Status::Possible);
    for (reach, radius) in reaches.iter_mut().zip(radii) {
        reach.blast = radius;
    }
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
