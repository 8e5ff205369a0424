//! The rows that an analysis derives from a snapshot's objects, for people to query.

use std::collections::BTreeSet;

use sqlx::SqliteConnection;

use super::json_column::to_json;
use super::rows::{self, insert, row};
use super::shared_rows::{self, ContentTable, ContentWriter};
use super::shared_sets::{SetDigest, SetTables};
use super::{permissions, reachability};
use crate::analysis::{self, Analysis, checks};
use crate::attack::{Fact, techniques};
use crate::model::{Cluster, Id, Name};
use crate::report::json::{self, Totals};
use crate::report::overview::Overview;

/// The tables in which each snapshot has all of its rows to itself.
const UNSHARED: [&str; 9] = [
    "exposed",
    "overview",
    "node_pod",
    "reach_source",
    "reach_start",
    "reach_set",
    "reach_target",
    "tenant_namespace",
    "binding_use",
];
const VERTICES: ContentTable = ContentTable {
    name: "vertex_content",
    columns: &["type", "label", "name", "technique", "variant", "depends_on"],
    referrer: "vertex",
    reference: "content_id",
};
const FINDINGS: ContentTable = ContentTable {
    name: "finding_content",
    columns: &["finding_id", "check_id", "severity", "subject", "combined", "split", "contributors", "evidence"],
    referrer: "finding",
    reference: "content_id",
};
const PATH_STEPS: ContentTable = ContentTable {
    name: "path_step_content",
    columns: &["technique", "variant", "actor", "status", "summary", "yields", "needs"],
    referrer: "path_step",
    reference: "content_id",
};
const EDGES: SetTables = SetTables { name: "edge", tables: &["edge"] };
const MAPPINGS: SetTables = SetTables { name: "mapping", tables: &["mapping"] };

/// Call this before the snapshots themselves are deleted.
pub async fn delete(connection: &mut SqliteConnection, snapshots: &[i64]) -> sqlx::Result<()> {
    for table in UNSHARED {
        rows::delete(connection, table, snapshots).await?;
    }
    for &snapshot in snapshots {
        for tables in [EDGES, permissions::TABLES, MAPPINGS] {
            tables.release(connection, snapshot).await?;
        }
    }
    shared_rows::delete(connection, snapshots, &[VERTICES, FINDINGS, PATH_STEPS]).await
}

/// Replaces any derived rows that the snapshot has.
pub async fn save(
    connection: &mut SqliteConnection,
    snapshot: i64,
    analysis: &Analysis,
    reached: reachability::Rows,
) -> sqlx::Result<()> {
    for table in UNSHARED {
        rows::delete(connection, table, &[snapshot]).await?;
    }
    save_graph(connection, snapshot, analysis).await?;
    permissions::save(connection, snapshot, analysis.rbac()).await?;
    reachability::save(connection, snapshot, reached).await?;
    save_node_pods(connection, snapshot, &analysis.cluster).await?;
    save_tenants_and_mappings(connection, snapshot, analysis).await?;
    save_grant_usage(connection, snapshot, analysis).await?;

    let findings = analysis.finding_details().enumerate().map(|(position, found)| {
        let severity = <&str>::from(found.severity);
        let subject = found.subject.to_string();
        let evidence: Vec<_> = found.evidence.into_iter().map(json::Evidence::from).collect();
        let content = row![
            found.id,
            found.check,
            severity,
            subject,
            found.combined,
            found.split,
            to_json(&found.contributors),
            to_json(&evidence)
        ];
        (row![position], content)
    });
    ContentWriter::new(connection, &FINDINGS, snapshot).await?.replace(connection, findings).await?;

    let exposure = analysis.exposure();
    let exposed = exposure.rows.iter().enumerate().map(|(position, row)| {
        let subject = row.subject.name(&analysis.cluster).to_string();
        let blast = row.blast;
        let status = <&str>::from(row.status);
        let standing = <&str>::from(row.foothold_kind);
        let cause = exposure.cause_of(row).title.as_str();
        row![
            position,
            subject,
            status,
            standing,
            cause,
            row.class,
            blast.accounts,
            blast.namespaces,
            blast.nodes,
            blast.secrets
        ]
    });
    insert(connection, "exposed", snapshot, exposed).await?;

    let steps = analysis.class_paths().enumerate().flat_map(|(path, rendered)| {
        rendered.steps.into_iter().enumerate().map(move |(position, step)| {
            let actor = step.actor.to_string();
            let status = <&str>::from(step.status);
            let yields = step.yields.map(String::from);
            let content = row![step.technique, step.variant, actor, status, step.summary, yields, to_json(&step.needs)];
            (row![path, position], content)
        })
    });
    ContentWriter::new(connection, &PATH_STEPS, snapshot).await?.replace(connection, steps).await?;
    insert(connection, "overview", snapshot, std::iter::once(row![to_json(&Overview::of(analysis))])).await?;

    let update = sqlx::query("UPDATE snapshot SET analysis_version = ?, totals = ?, coverage = ? WHERE id = ?");
    update
        .bind(analysis::VERSION)
        .bind(to_json(&Totals::of(analysis)))
        .bind(to_json(&analysis.coverage))
        .bind(snapshot)
        .execute(connection)
        .await
        .map(drop)
}

async fn save_graph(connection: &mut SqliteConnection, snapshot: i64, analysis: &Analysis) -> sqlx::Result<()> {
    let cluster = &analysis.cluster;
    let graph = &analysis.graph;
    let none = None::<&str>;
    let facts = graph.facts().map(|(id, fact)| {
        let kind = if matches!(fact, Fact::GuardOff(_)) { "guard" } else { "fact" };
        let name = fact.name(cluster).map(String::from);
        (row![id.index()], row![kind, analysis.renderer().title(fact), name, none, none, none])
    });
    let steps = graph.steps.iter().map(|(id, step)| {
        let technique = step.variant().map(|variant| variant.technique.id);
        let variant = step.variant().map(|variant| variant.id);
        (row![graph.vertex(id)], row!["step", none, none, technique, variant, step.precondition])
    });
    ContentWriter::new(connection, &VERTICES, snapshot).await?.replace(connection, facts.chain(steps)).await?;

    let edges = || graph.edges().map(|(source, target)| row![source, target]);
    let Some(set) = EDGES.assign(connection, snapshot, SetDigest::default().with(edges())).await? else {
        return Ok(());
    };
    insert(connection, "edge", set, edges()).await
}

async fn save_grant_usage(connection: &mut SqliteConnection, snapshot: i64, analysis: &Analysis) -> sqlx::Result<()> {
    let cluster = &analysis.cluster;
    let Some(log) = analysis.usage() else { return Ok(()) };
    let grants =
        cluster.bindings.iter().flat_map(|(id, binding)| binding.subjects.iter().map(move |&subject| (id, subject)));
    let rows = grants.enumerate().map(|(position, (id, subject))| {
        let binding = &cluster.bindings[id];
        let usage = log.of_binding(subject, id);
        row![
            position,
            cluster.identity_name(subject).to_string(),
            cluster.objects[binding.object].key.to_string(),
            Name::role(cluster, binding.role).to_string(),
            binding.namespace.map(|namespace| cluster.namespaces[namespace].name.as_str()),
            usage.state(),
            usage.requests() as i64,
            usage.last().map(|last| last.to_string()),
            usage.reason().map(str::to_owned)
        ]
    });
    insert(connection, "binding_use", snapshot, rows).await
}

async fn save_node_pods(connection: &mut SqliteConnection, snapshot: i64, cluster: &Cluster) -> sqlx::Result<()> {
    let rows = cluster.nodes.iter().flat_map(|(node, known)| known.pods.iter().map(move |&pod| (node, pod)));
    let rows = rows.enumerate().map(|(position, (node, id))| {
        let pod = &cluster.pods[id];
        let secrets = cluster.fetched_secrets(pod.namespace, &pod.spec).into_iter();
        row![
            position,
            cluster.node_name(node).to_string(),
            cluster.pod_name(id).to_string(),
            Name::workload(cluster, pod.workload).to_string(),
            pod.account.map(|account| cluster.identity_name(account).to_string()),
            pod.token().is_some(),
            to_json(&Vec::from_iter(secrets.map(|secret| Name::secret(cluster, secret))))
        ]
    });
    insert(connection, "node_pod", snapshot, rows).await
}

async fn save_tenants_and_mappings(
    connection: &mut SqliteConnection,
    snapshot: i64,
    analysis: &Analysis,
) -> sqlx::Result<()> {
    let tenants = analysis.tenants().all.iter().flat_map(|tenant| {
        tenant.namespaces.iter().map(|&id| row![tenant.name.as_str(), analysis.cluster.namespaces[id].name.as_str()])
    });
    insert(connection, "tenant_namespace", snapshot, tenants).await?;
    let of_techniques = techniques::all().map(|technique| (technique.id, technique.mappings));
    let all: BTreeSet<(&str, String)> = of_techniques
        .chain(checks::ALL.map(|check| (check.id, check.mappings)))
        .flat_map(|(id, mappings)| mappings.labels().into_iter().map(move |entry| (id, entry)))
        .collect();
    let all: Vec<_> = all.into_iter().map(|(id, entry)| row![id, entry]).collect();
    let Some(set) = MAPPINGS.assign(connection, snapshot, SetDigest::default().with(&all)).await? else {
        return Ok(());
    };
    insert(connection, "mapping", set, all.into_iter()).await
}
