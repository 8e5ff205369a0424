//! Everything that is derived from a cluster: its graph, findings and exposure.

pub mod accepted;
mod add_ons;
pub mod assessment;
mod assumptions;
mod blast;
mod cause;
pub mod checks;
pub mod diff;
pub mod explore;
mod exposure;
mod findings;
pub mod fix;
pub mod guards;
mod memo;
mod nodes;
#[cfg(test)]
mod properties;
pub mod provenance;
mod query;
mod reach;
pub mod review;
pub mod risk;
mod settings;
mod standing;
mod subject;

use tracing::info_span;

use crate::admission::PolicySet;
use crate::authz;
use crate::authz::{Detected, NodePolicy, Rbac};
use crate::graph::Graph;
use crate::model::{Cluster, Coverage, Name};
use crate::path::Renderer;
use crate::path::{Path, RawPath};
use crate::probe;
pub use add_ons::AddOns;
pub use blast::BlastRadius;
pub use exposure::{Cause, Exposure, Row};
pub use findings::{Finding, FindingDetails, pool};
pub use nodes::NodeRisk;
pub use query::UnknownName;
pub use settings::{KyvernoVersion, Settings};
use standing::Classifier;
pub use standing::FootholdKind;
pub use subject::Subject;

/// Raised whenever a change can alter a result, so that stored results are derived again.
pub const VERSION: i64 = 4;

/// All of a large cluster's paths, with their evidence, would take more memory than the cluster.
const PATHS_AT_ONCE: usize = 512;

pub struct Analysis {
    pub cluster: Cluster,
    pub coverage: Coverage,
    pub settings: Settings,
    pub policies: PolicySet,
    pub graph: Graph,
    pub findings: Vec<Finding>,
    pub assumptions: Vec<String>,
    /// The same for a cluster in any form, and for its stored snapshot.
    pub digest: String,
    index: authz::Index,
    memo: memo::Memo,
}

/// A cluster's RBAC, and how its API server treats kubelets.
pub fn authorization(cluster: &Cluster, settings: &Settings) -> (authz::Index, Detected, Detected) {
    let restriction = Detected::node_restriction(cluster, settings.node_restriction);
    let authorizer = Detected::node_authorizer(cluster, settings.node_authorizer);
    let restricts_certificates = cluster.control_plane.is_at_least(31);
    let policy = NodePolicy { authorizer: authorizer.on, restriction: restriction.on, restricts_certificates };
    (authz::Index::new(cluster, policy), restriction, authorizer)
}

pub fn graph(rbac: Rbac<'_>, settings: &Settings) -> Graph {
    probe::build_graph(rbac, &settings.admission(rbac.cluster))
}

impl Analysis {
    pub fn new(cluster: Cluster, settings: Settings) -> Self {
        let (index, restriction, authorizer) = authorization(&cluster, &settings);
        let rbac = index.on(&cluster);
        let mut digest = String::new();
        // Much of the graph is built on one core.
        let (policies, graph) = std::thread::scope(|scope| {
            scope.spawn(|| digest = provenance::digest(&cluster, &settings));
            info_span!("graph").in_scope(|| {
                let policies = settings.admission(&cluster);
                let graph = probe::build_graph(rbac, &policies);
                (policies, graph)
            })
        });
        let renderer = Renderer { rbac, graph: &graph, policies: &policies };
        let findings = info_span!("findings").in_scope(|| findings::find(renderer, &settings));
        let coverage = Coverage::of(&cluster);
        let mut assumptions = assumptions::list(&cluster, &coverage, &settings, &restriction, &authorizer);
        assumptions.extend(policies.assumptions(&cluster));
        Self {
            cluster,
            coverage,
            settings,
            policies,
            graph,
            findings,
            assumptions,
            digest,
            index,
            memo: memo::Memo::default(),
        }
    }

    /// It takes a search from every foothold, which a question about one path need not wait for.
    pub fn exposure(&self) -> &Exposure {
        let search = || Exposure::new(self.rbac(), &self.graph, self.standings());
        self.memo.exposure.get_or_init(|| info_span!("exposure").in_scope(search))
    }

    pub fn standing(&self, subject: Subject) -> FootholdKind {
        self.standings().of(&self.cluster, subject)
    }

    pub fn add_ons(&self) -> &AddOns {
        self.standings().add_ons()
    }

    fn standings(&self) -> &Classifier {
        self.memo.standings.get_or_init(|| Classifier::new(&self.cluster, &self.settings))
    }

    pub fn rbac(&self) -> Rbac<'_> {
        self.index.on(&self.cluster)
    }

    pub fn renderer(&self) -> Renderer<'_> {
        Renderer { rbac: self.rbac(), graph: &self.graph, policies: &self.policies }
    }

    pub fn check_context(&self) -> checks::Context<'_> {
        checks::Context::new(self.rbac(), &self.settings)
    }

    pub fn finding_details(&self) -> impl Iterator<Item = FindingDetails> {
        let context = self.check_context();
        self.findings.iter().map(move |finding| finding.details(&context))
    }

    /// The path that stands for each class of exposed footholds.
    pub fn class_paths(&self) -> impl Iterator<Item = Path> {
        self.exposure().classes.chunks(PATHS_AT_ONCE).flat_map(|classes| {
            let outlines: Vec<_> = classes.iter().map(|class| &class.outline).collect();
            classes.iter().zip(RawPath::render_steps(&outlines, self.renderer())).map(|(class, steps)| {
                let from = vec![class.example.name(&self.cluster)];
                Path { status: class.outline.status, from, to: Name::ClusterAdmin, steps }
            })
        })
    }
}
