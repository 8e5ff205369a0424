//! Ranks nodes by what root on each of them gives.

use std::cmp::Reverse;

use super::{Analysis, BlastRadius, Finding, FootholdKind, Row, Subject, pool};
use crate::attack::Status;
use crate::model::{Id, IdentityId, NodeId};

pub struct NodeRisk<'a> {
    pub node: NodeId,
    /// Its exposure, if it has a path to cluster admin.
    pub row: Option<&'a Row>,
    pub blast: BlastRadius,
    /// The checks that its pool meets, most severe first.
    pub findings: Vec<&'a Finding>,
}

impl NodeRisk<'_> {
    pub fn status(&self) -> Status {
        self.row.map_or(Status::None, |row| row.status)
    }

    pub fn is_expected(&self) -> bool {
        self.row.is_some_and(|row| row.standing == FootholdKind::Expected)
    }

    pub fn is_split(&self) -> bool {
        self.findings.iter().any(|finding| finding.split)
    }
}

impl Analysis {
    /// The members of the node's pool that are cluster admin as they stand.
    pub fn admins_on(&self, node: NodeId) -> impl Iterator<Item = IdentityId> {
        let rbac = self.rbac();
        let is_admin =
            move |&member: &IdentityId| rbac.subjects(member).any(|subject| rbac.admin_grant(subject).is_some());
        pool(&self.cluster, node).into_iter().filter(is_admin)
    }

    pub fn node_risk(&self, node: NodeId) -> NodeRisk<'_> {
        let findings = self.findings.iter().filter(|finding| finding.subject == Subject::Node(node));
        NodeRisk { findings: findings.collect(), ..self.risk_without_findings(node) }
    }

    fn risk_without_findings(&self, node: NodeId) -> NodeRisk<'_> {
        let exposure = self.exposure();
        NodeRisk { node, row: exposure.of(Subject::Node(node)), blast: exposure.node_blast[node], findings: Vec::new() }
    }

    /// Worst first. The control plane's nodes come last, since their power is no news.
    pub fn node_ranking(&self) -> Vec<NodeRisk<'_>> {
        let mut nodes: Vec<NodeRisk<'_>> =
            self.cluster.nodes.ids().map(|node| self.risk_without_findings(node)).collect();
        for finding in &self.findings {
            if let Subject::Node(node) = finding.subject {
                nodes[node.index()].findings.push(finding);
            }
        }
        nodes.sort_by_cached_key(|risk| {
            let steps = risk.row.map(|row| self.exposure().classes[row.class].outline.moves.len());
            let worst = risk.findings.first().map(|finding| finding.check.severity);
            (risk.is_expected(), risk.status(), !risk.is_split(), steps, Reverse(worst), Reverse(risk.blast))
        });
        nodes
    }
}
