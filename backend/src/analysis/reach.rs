//! How far one foothold gets: its best path to cluster admin, and what it takes on the way.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Subject;
use crate::cluster::{Cluster, Id};
use crate::graph::{Fact, FactId, Graph, Outline, Search, Status};
use crate::rbac::Rbac;

/// What a foothold holds before it is cluster admin: all that it reaches, past no guard, in fewer steps than that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct BlastRadius {
    pub accounts: usize,
    pub namespaces: usize,
    pub nodes: usize,
    pub secrets: usize,
}

pub struct Reach {
    pub subject: Subject,
    pub outline: Option<Outline>,
    pub blast: BlastRadius,
}

/// Searches from every node, and from each workload and identity that has any bearing on cluster admin.
pub fn of_all(rbac: Rbac<'_>, graph: &Graph) -> Vec<Reach> {
    let cluster = rbac.cluster;
    let Some(goal) = graph.find(Fact::ClusterAdmin) else { return Vec::new() };
    let bears = graph.bearing_on(goal);
    let pods = cluster.pods.ids().filter(|&pod| graph.pod(pod) == Fact::Pod(pod) && cluster.pods[pod].runs());
    let others = pods.map(Subject::Pod).chain(cluster.identities.ids().map(Subject::Identity));
    let others = others.filter(|subject| graph.find(subject.foothold(graph)).is_some_and(|fact| bears[fact.index()]));
    let subjects: Vec<Subject> = cluster.nodes.ids().map(Subject::Node).chain(others).collect();

    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(subjects.len() / 64 + 1);
    let mut reaches: Vec<Reach> = std::thread::scope(|scope| {
        let work = |first: usize| {
            let mut search = Search::new(graph);
            let share = subjects.iter().skip(first).step_by(threads);
            share.map(|&subject| of_one(rbac, &mut search, subject, goal)).collect::<Vec<_>>()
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

fn of_one(rbac: Rbac<'_>, search: &mut Search<'_>, subject: Subject, goal: FactId) -> Reach {
    let foothold = search.graph.find(subject.foothold(search.graph));
    search.run(foothold.as_slice(), goal, &[]);
    let outline = Outline::new(rbac, search, goal, subject.pod().as_slice());
    Reach { subject, outline, blast: blast_radius(rbac.cluster, search) }
}

fn blast_radius(cluster: &Cluster, search: &Search<'_>) -> BlastRadius {
    let (mut blast, mut namespaces) = (BlastRadius::default(), BTreeSet::new());
    for (fact, _) in search.holdings().take_while(|(_, reached)| reached.status != Status::Blocked) {
        let namespace = match fact {
            Fact::Identity(identity) => cluster.identities[identity].namespace.inspect(|_| blast.accounts += 1),
            Fact::Secret(secret) => Some(cluster.secrets[secret].namespace).inspect(|_| blast.secrets += 1),
            Fact::Pod(pod) => Some(cluster.pods[pod].namespace),
            Fact::Node(_) => {
                blast.nodes += 1;
                None
            }
            _ => None,
        };
        namespaces.extend(namespace);
    }
    BlastRadius { namespaces: namespaces.len(), ..blast }
}
