//! A tree of reachable entities. Those with the same parent and the same techniques are grouped into one branch.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::analysis::blast::BlastRadius;
use crate::attack::Status;
use crate::model::Name;

/// The edge from a branch to its parent.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Link {
    /// `None` for a child of the root.
    pub parent: Option<usize>,
    /// The ids of the techniques between the two. There are none where one includes the other.
    pub techniques: Vec<&'static str>,
    /// The status of the whole path to the root.
    pub status: Status,
    /// It is the control plane, or a declared administrator.
    pub expected: bool,
}

pub struct Branch {
    pub link: Link,
    /// The most urgent first. There is at least one.
    pub members: Vec<Name>,
}

impl Branch {
    /// What its members are called.
    pub fn noun(&self) -> &'static str {
        let first = &self.members[0];
        if self.members.iter().all(|member| member.noun() == first.noun()) { first.noun() } else { first.family() }
    }
}

/// The key under which the tree of what reaches some targets is cached.
#[derive(PartialEq)]
pub struct SourcesQuery {
    pub targets: Vec<Name>,
    /// The ids of techniques.
    pub avoided: Vec<&'static str>,
    pub weakest: Status,
}

#[derive(Default)]
pub struct Tree {
    /// A parent comes before its children.
    pub branches: Vec<Branch>,
    /// Indexes the branches, most urgent first.
    pub order: Vec<usize>,
    /// For the tree of what some footholds reach.
    pub blast: Option<BlastRadius>,
}

impl Tree {
    /// For the tree of what these footholds reach.
    pub fn status_of_admin(&self, from: &[Name]) -> Status {
        if from.contains(&Name::ClusterAdmin) {
            return Status::Open;
        }
        let admin = self.branches.iter().find(|branch| branch.members.contains(&Name::ClusterAdmin));
        admin.map_or(Status::None, |branch| branch.link.status)
    }

    /// The branch and those between it and the root.
    pub fn lineage(&self, branch: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(branch), |&child| self.branches[child].link.parent)
    }
}

/// Members are ranked by `R`, where lower is more urgent.
pub struct TreeBuilder<R>(IndexMap<(Link, &'static str), Vec<(R, Name)>, FxBuildHasher>);

impl<R: Ord + Copy> TreeBuilder<R> {
    pub fn new() -> Self {
        Self(IndexMap::default())
    }

    /// Returns the branch that the entity joins.
    pub fn add(&mut self, link: Link, entity: Name, rank: R) -> usize {
        let entry = self.0.entry((link, entity.family()));
        let branch = entry.index();
        entry.or_default().push((rank, entity));
        branch
    }

    pub fn finish(mut self) -> Tree {
        for members in self.0.values_mut() {
            members.sort();
        }
        let mut order: Vec<usize> = (0..self.0.len()).collect();
        order.sort_by_key(|&branch| self.0[branch].first().map(|(rank, _)| *rank));
        let branches = (self.0.into_iter()).map(|((link, _), members)| Branch {
            link,
            members: members.into_iter().map(|(_, entity)| entity).collect(),
        });
        Tree { branches: branches.collect(), order, blast: None }
    }
}
