//! Searches from every foothold, for its best path to cluster admin and its blast radius.

use super::blast::{BlastIndex, BlastOrigin, BlastRadius};
use super::threads::on_threads;
use super::{Subject, cause};
use crate::attack::{Fact, FactId, Status};
use crate::authz::Rbac;
use crate::graph::{BestPaths, Distances, Graph, Reached, Search, StartSet, Subgraph};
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
    let searched = on_threads(&batches, batches.len(), || {
        let mut search = Search::new(graph, Some(&distances));
        move |batch| Some(search_from(rbac, &mut search, goal, batch))
    });
    let mut searched: Vec<Searched> = searched.into_iter().flatten().collect();
    // Footholds with paths that are alike reach the same facts after as many steps, so a sweep visits those only once.
    searched.sort_by_cached_key(|Searched { reach, admin, .. }| {
        let techniques = reach.path.as_ref().map(|(path, _)| path.techniques());
        (admin.map(|admin| (admin.status, admin.depth)), techniques, reach.subject)
    });
    let batches: Vec<_> = searched.chunks(StartSet::CAPACITY).enumerate().collect();
    let mut radii = on_threads(&batches, batches.len(), || {
        |(number, batch): (usize, &[Searched])| {
            let origins: Vec<_> = batch.iter().map(Searched::origin).collect();
            Some((number, blast.radii(cluster, Subgraph::new(graph, None), &origins, Status::Possible)))
        }
    });
    radii.sort_by_key(|&(number, _)| number);
    let radii = radii.into_iter().flat_map(|(_, radii)| radii);
    let mut reaches: Vec<Reach> =
        searched.into_iter().zip(radii).map(|(one, blast)| Reach { blast, ..one.reach }).collect();
    reaches.sort_by_key(|reach| reach.subject);
    reaches
}

/// A foothold whose blast radius is yet to be counted.
struct Searched {
    reach: Reach,
    fact: FactId,
    admin: Option<Reached>,
}

impl Searched {
    fn origin(&self) -> BlastOrigin<'_> {
        BlastOrigin { facts: std::slice::from_ref(&self.fact), admin: self.admin }
    }
}

/// For as many footholds as share one sweep.
fn search_from(
    rbac: Rbac<'_>,
    search: &mut Search<'_>,
    goal: FactId,
    footholds: &[(Subject, FactId)],
) -> Vec<Searched> {
    let starts: Vec<&[FactId]> = footholds.iter().map(|(_, fact)| std::slice::from_ref(fact)).collect();
    let read = |index: usize, search: &Search<'_>, goal| {
        RawPath::new(rbac, search, goal, footholds[index].0.pod().as_slice()).zip(search.reached(goal))
    };
    let paths = BestPaths::new(search, &[goal], Status::Blocked).read_each(&starts, read);

    let mut searched = Vec::new();
    for (&(subject, fact), found) in footholds.iter().zip(paths) {
        let (path, admin) = found.flatten().unzip();
        if path.is_some() || matches!(subject, Subject::Node(_)) {
            let cause = path.as_ref().map(|path| cause::title(rbac, &cause::roots(path)));
            let reach = Reach { subject, path: path.zip(cause), blast: BlastRadius::default() };
            searched.push(Searched { reach, fact, admin });
        }
    }
    searched
}

/// Every node, and each class of pods and each identity from which the goal may be reachable.
pub fn candidates(cluster: &Cluster, graph: &Graph, distances: &Distances) -> Vec<Subject> {
    let pods = cluster.pods.ids().filter(|&pod| graph.pod(pod) == Fact::Pod(pod) && cluster.pods[pod].runs());
    let others = pods.map(Subject::Pod).chain(cluster.identities.ids().map(Subject::Identity));
    let others =
        others.filter(|subject| graph.find(subject.foothold(graph)).is_some_and(|fact| distances.bear_on_goal(fact)));
    cluster.nodes.ids().map(Subject::Node).chain(others).collect()
}
