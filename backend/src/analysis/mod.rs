//! Everything that is derived from a cluster: its graph, findings and exposure.

pub mod accepted;
pub mod access_review;
mod add_ons;
pub mod assessment;
mod assumptions;
mod blast;
pub mod boundaries;
mod cause;
pub mod checks;
pub mod choke_points;
pub mod config;
pub mod diff;
pub mod explore;
mod exposure;
mod findings;
pub mod fix;
mod foothold_kind;
pub mod guards;
pub mod ledger;
mod names;
mod nodes;
pub mod operator_report;
#[cfg(test)]
mod properties;
pub mod provenance;
mod query;
mod reach;
pub mod reachability;
mod recent;
mod resolve;
pub mod review;
pub mod risk;
mod settings;
mod subject;
mod threads;

use std::collections::BTreeMap;
use std::sync::OnceLock;

use tracing::info_span;

use crate::admission::PolicySet;
use crate::attack::Fact;
use crate::authz;
use crate::authz::{NodePolicy, Rbac};
use crate::graph::Graph;
use crate::import;
use crate::model::{Cluster, Coverage, Name, NodeId, ServerSettings, WorkloadId};
use crate::operators::Operators;
use crate::path::Renderer;
use crate::path::{Path, RawPath};
use crate::probe;
use crate::usage::UsageIndex;
pub use add_ons::AddOns;
use blast::BlastIndex;
pub use blast::BlastRadius;
use boundaries::Tenants;
use explore::{Matrix, NameIndex, SourcesQuery, Tree};
pub use exposure::{Cause, Exposure, Row};
pub use findings::{Finding, FindingDetails, identities_on_node};
use foothold_kind::Classifier;
pub use foothold_kind::FootholdKind;
use guards::GuardReport;
pub use names::UnknownName;
pub use nodes::{NodeRisk, admins_on};
use operator_report::OperatorReport;
use provenance::Provenance;
use recent::RecentResults;
use risk::{FindingPrerequisites, PathPrerequisites};
pub use settings::{KyvernoVersion, Settings};
pub use subject::Subject;

/// Raised whenever a change can alter a result, so that stored results are derived again.
pub const VERSION: i64 = 9;

/// Paths are rendered in batches, since all of them with their evidence would take more memory than the cluster.
const PATHS_AT_ONCE: usize = 512;

pub struct Analysis {
    pub cluster: Cluster,
    pub coverage: Coverage,
    pub settings: Settings,
    pub policies: PolicySet,
    pub operators: Operators,
    pub graph: Graph,
    pub unchecked: Vec<findings::Unchecked>,
    pub assumptions: Vec<String>,
    /// Identifies the snapshot. It does not depend on the input format, or on whether the snapshot was stored.
    pub digest: String,
    /// Those that need no search from every foothold.
    direct_findings: Vec<Finding>,
    index: authz::Index,
    cache: Cache,
}

/// Results that take a pass over the whole cluster. Each is computed when it is first needed.
#[derive(Default)]
struct Cache {
    classifier: OnceLock<Classifier>,
    tenants: OnceLock<Tenants>,
    blast_index: OnceLock<BlastIndex>,
    exposure: OnceLock<Exposure>,
    findings: OnceLock<Vec<Finding>>,
    finding_prerequisites: OnceLock<FindingPrerequisites>,
    path_prerequisites: OnceLock<PathPrerequisites>,
    name_index: OnceLock<NameIndex>,
    guards: OnceLock<Vec<GuardReport>>,
    matrix: OnceLock<Matrix>,
    operator_report: OnceLock<OperatorReport>,
    /// Expanding a group or turning a page repeats the same query.
    source_trees: RecentResults<SourcesQuery, Tree>,
}

/// A cluster's RBAC, and the API server's settings that it is judged by.
pub fn authorization(cluster: &Cluster, settings: &Settings) -> (authz::Index, ServerSettings) {
    let server = settings.server(cluster);
    let policy = NodePolicy {
        authorizer: server.node_authorizer.value,
        restriction: server.node_restriction(),
        restricts_certificates: cluster.control_plane.is_at_least(31),
    };
    (authz::Index::new(cluster, policy), server)
}

pub fn graph(rbac: Rbac<'_>, settings: &Settings) -> Graph {
    probe::build_graph(rbac, &settings.admission(rbac.cluster), &Operators::find(rbac, settings.rules()))
}

impl Analysis {
    pub fn new(cluster: Cluster, settings: Settings) -> Self {
        let cluster = import::with_members(cluster, &settings.declarations().memberships, settings.rules());
        let (index, server) = authorization(&cluster, &settings);
        let rbac = index.on(&cluster);
        let operators = info_span!("operators").in_scope(|| Operators::find(rbac, settings.rules()));
        let mut digest = String::new();
        // Much of the graph is built on one core, so the digest is computed on another meanwhile.
        let (policies, graph) = std::thread::scope(|scope| {
            scope.spawn(|| digest = provenance::digest(&cluster, &settings));
            info_span!("graph").in_scope(|| {
                let policies = settings.admission(&cluster);
                let graph = probe::build_graph(rbac, &policies, &operators);
                (policies, graph)
            })
        });
        let renderer = Renderer { rbac, graph: &graph, policies: &policies, usage: settings.usage() };
        let (direct_findings, mut unchecked) = info_span!("findings").in_scope(|| findings::find(renderer, &settings));
        unchecked.extend(operators.contradictions.iter().cloned().map(findings::Unchecked::Contradiction));
        let coverage = Coverage::of(&cluster);
        let mut assumptions = assumptions::list(&cluster, &coverage, &settings, &server);
        assumptions.extend(policies.assumptions(&cluster));
        if let Some(usage) = UsageIndex::new(rbac, settings.usage()) {
            assumptions.push(usage.summary());
            assumptions.extend(usage.limits());
        }
        let mut analysis = Self {
            cluster,
            coverage,
            settings,
            policies,
            operators,
            graph,
            direct_findings,
            unchecked,
            assumptions,
            digest,
            index,
            cache: Cache::default(),
        };
        for (check, name) in boundaries::unknown_names(analysis.boundary_context()) {
            analysis.unchecked.push(findings::Unchecked::UnknownName { check, name });
        }
        let reasons = analysis.unchecked.iter().map(|reason| format!("There may be more findings, as {reason}."));
        analysis.assumptions.extend(reasons);
        analysis
    }

    /// The most severe first. Some take a search from every foothold, so a query for one path avoids them.
    pub fn findings(&self) -> &[Finding] {
        self.cache.findings.get_or_init(|| {
            let exposure = self.exposure();
            let _phase = info_span!("crossings").entered();
            let crossings = boundaries::find(self.boundary_context(), exposure);
            findings::with_crossings(self.renderer(), self.direct_findings.clone(), crossings)
        })
    }

    pub fn tenants(&self) -> &Tenants {
        self.cache.tenants.get_or_init(|| Tenants::new(&self.cluster, &self.settings, self.add_ons(), &BTreeMap::new()))
    }

    /// The exposure of the workload's pod that gets furthest.
    pub fn workload_exposure(&self, workload: WorkloadId) -> Option<&Row> {
        self.exposure().of_workload(&self.cluster.workloads[workload])
    }

    /// Who reaches cluster admin. This searches from every foothold, so a query for one path avoids it.
    pub fn exposure(&self) -> &Exposure {
        self.cache.exposure.get_or_init(|| {
            let _phase = info_span!("exposure").entered();
            // Each of the two indexes takes a pass over the graph.
            let _to_admin = std::thread::scope(|scope| {
                scope.spawn(|| self.blast_index());
                self.graph.find(Fact::ClusterAdmin).map(|admin| self.graph.distances(&[admin]))
            });
            Exposure::new(self.rbac(), &self.graph, self.classifier(), self.blast_index())
        })
    }

    fn blast_index(&self) -> &BlastIndex {
        self.cache.blast_index.get_or_init(|| BlastIndex::new(&self.graph))
    }

    pub fn foothold_kind(&self, subject: Subject) -> FootholdKind {
        self.classifier().of(&self.cluster, subject)
    }

    pub fn add_ons(&self) -> &AddOns {
        self.classifier().add_ons()
    }

    fn classifier(&self) -> &Classifier {
        self.cache.classifier.get_or_init(|| Classifier::new(&self.cluster, &self.settings))
    }

    pub fn rbac(&self) -> Rbac<'_> {
        self.index.on(&self.cluster)
    }

    /// Absent without an audit log.
    pub fn usage(&self) -> Option<UsageIndex<'_>> {
        UsageIndex::new(self.rbac(), self.settings.usage())
    }

    pub fn renderer(&self) -> Renderer<'_> {
        Renderer { rbac: self.rbac(), graph: &self.graph, policies: &self.policies, usage: self.settings.usage() }
    }

    pub fn check_context(&self) -> checks::Context<'_> {
        checks::Context::new(self.rbac(), &self.settings)
    }

    fn boundary_context(&self) -> boundaries::Context<'_> {
        boundaries::Context {
            cluster: &self.cluster,
            rbac: self.rbac(),
            graph: &self.graph,
            settings: &self.settings,
            classifier: self.classifier(),
            tenants: self.tenants(),
        }
    }

    pub fn provenance(&self) -> Provenance {
        let gaps = self.cluster.collection().sorted_gaps();
        Provenance { digest: self.digest.clone(), gaps, lacks: self.coverage.lacks() }
    }

    /// Every policy and webhook, and the disruption budgets and Pod Security levels on some foothold's best path.
    pub fn guards(&self) -> &[GuardReport] {
        self.cache.guards.get_or_init(|| guards::report_all(self.renderer(), self.exposure(), self.classifier()))
    }

    pub fn operator_report(&self) -> &OperatorReport {
        let report = || OperatorReport::new(self.rbac(), &self.operators, self.settings.rules(), self.classifier());
        self.cache.operator_report.get_or_init(report)
    }

    pub fn node_risk(&self, node: NodeId) -> NodeRisk<'_> {
        NodeRisk::of(node, self.exposure(), self.findings())
    }

    pub fn node_ranking(&self) -> Vec<NodeRisk<'_>> {
        nodes::ranking(&self.cluster, self.exposure(), self.findings())
    }

    pub fn matrix(&self) -> &Matrix {
        self.cache
            .matrix
            .get_or_init(|| Matrix::new(&self.check_context(), &checks::in_force(&self.settings), self.node_ranking()))
    }

    fn name_index(&self) -> &NameIndex {
        self.cache.name_index.get_or_init(|| NameIndex::new(&self.cluster, self.exposure()))
    }

    /// Searches the names in the cluster. The best matches come first, and among those the most exposed.
    pub fn find(&self, text: &str) -> Vec<explore::Item> {
        self.name_index().search(text)
    }

    fn finding_prerequisites(&self) -> &FindingPrerequisites {
        let find = || risk::of_findings::all(self.check_context(), self.rbac(), &self.graph, self.findings());
        self.cache.finding_prerequisites.get_or_init(find)
    }

    fn path_prerequisites(&self) -> &PathPrerequisites {
        self.cache.path_prerequisites.get_or_init(|| risk::of_paths::all(self.rbac(), &self.graph, self.exposure()))
    }

    /// Fills the cache, so that the first visit to a page does not have to wait.
    pub fn warm_cache(&self) {
        self.exposure();
        self.name_index();
        self.matrix();
        self.guards();
        self.operator_report();
        self.path_prerequisites();
        self.finding_prerequisites();
    }

    pub fn finding_details(&self) -> impl Iterator<Item = FindingDetails> {
        let context = self.check_context();
        self.findings().iter().map(move |finding| finding.details(&context))
    }

    /// One example path for each class of exposed footholds.
    pub fn class_paths(&self) -> impl Iterator<Item = Path> {
        self.exposure().classes.chunks(PATHS_AT_ONCE).flat_map(|classes| {
            let raw_paths: Vec<_> = classes.iter().map(|class| &class.path).collect();
            classes.iter().zip(RawPath::render_steps(&raw_paths, self.renderer())).map(|(class, steps)| {
                let from = vec![class.example.name(&self.cluster)];
                class.path.with_steps(from, Name::ClusterAdmin, steps)
            })
        })
    }
}
