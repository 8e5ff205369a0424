//! The paths from some footholds to a target.

use super::{Analysis, Subject};
use crate::cluster::{Name, Principal};
use crate::graph::{Distances, Fact, FactId, Outline, Path, Search, techniques};

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not in the snapshot")]
pub struct UnknownName(pub Name);

impl Analysis {
    /// Up to `limit` paths, best first. Each does without the first permission that the ones before it use.
    pub fn paths(&self, from: &[Name], to: &Name, limit: usize) -> Result<Vec<Path>, UnknownName> {
        let (cluster, graph) = (&self.cluster, &self.graph);
        let held = from.iter().map(|name| self.footholds(name)).collect::<Result<Vec<_>, _>>()?.concat();
        let target = match to {
            Name::ClusterAdmin => Fact::ClusterAdmin,
            name => Subject::find(cluster, name).ok_or_else(|| UnknownName(name.clone()))?.target(graph),
        };
        // The graph keeps a kubelet out of its groups, whose roles it has only under NodeRestriction.
        let included = |fact: &Fact| match (*fact, target) {
            (Fact::Credential(member), Fact::Identity(group)) => cluster.identities[member].groups.contains(&group),
            (Fact::Node(node), Fact::Identity(group)) => {
                cluster.identities[cluster.nodes[node].kubelet].groups.contains(&group)
            }
            _ => false,
        };
        let mut footholds: Vec<FactId> = held.iter().filter_map(|&fact| graph.find(fact)).collect();
        let Some(goal) = graph.find(target) else { return Ok(Vec::new()) };
        footholds.extend(held.iter().any(included).then_some(goal));
        let pods: Vec<_> = from.iter().filter_map(|name| Subject::find(cluster, name)?.pod()).collect();

        let distances = Distances::to(graph, goal);
        let (mut search, mut banned, mut paths) = (Search::new(graph, Some(&distances)), Vec::new(), Vec::new());
        while paths.len() < limit && search.run(&footholds, goal, &banned).is_some() {
            let Some(outline) = Outline::new(self.rbac(), &search, goal, &pods) else { break };
            paths.push(outline.render(self.rbac(), graph, from.to_vec(), to.clone()));
            let Some(key) = first_key(&outline, goal) else { break };
            banned.push(key);
        }
        Ok(paths)
    }

    /// A user or group that no binding names still has what its implicit groups have.
    fn footholds(&self, name: &Name) -> Result<Vec<Fact>, UnknownName> {
        match (name, Subject::find(&self.cluster, name)) {
            (_, Some(subject)) => Ok(vec![subject.foothold(&self.graph)]),
            (Name::ClusterAdmin, _) => Ok(vec![Fact::ClusterAdmin]),
            (Name::Identity(outsider @ (Principal::User(_) | Principal::Group(_))), _) if !outsider.is_kubelet() => {
                let groups = outsider.implicit_groups().into_iter().filter_map(|group| self.cluster.group(&group));
                Ok(groups.map(Fact::Credential).collect())
            }
            _ => Err(UnknownName(name.clone())),
        }
    }
}

/// What the next path must do without: the first permission used, or else the first thing picked up.
fn first_key(outline: &Outline, goal: FactId) -> Option<FactId> {
    let keys = |plain: bool| {
        let moves = outline.moves.iter().filter(move |step| techniques::is_plain(step.variant.technique) == plain);
        moves.flat_map(|step| step.keys.iter().copied())
    };
    keys(false).chain(keys(true)).find(|&key| key != goal)
}
