//! The rows that an analysis derives from a snapshot's objects, for people to query.

use sqlx::{AssertSqlSafe, SqliteConnection};

use super::json_column::to_json;
use super::rows::{insert, row};
use crate::analysis;
use crate::analysis::Analysis;
use crate::attack::Fact;
use crate::model::Id;
use crate::report::json::{self, Totals};
use crate::report::overview::Overview;

pub const TABLES: [&str; 6] = ["vertex", "edge", "finding", "exposed", "path_step", "overview"];

pub async fn clear(connection: &mut SqliteConnection, snapshot: i64, tables: &[&'static str]) -> sqlx::Result<()> {
    for table in tables {
        let delete = AssertSqlSafe(format!("DELETE FROM {table} WHERE snapshot_id = ?"));
        sqlx::query(delete).bind(snapshot).execute(&mut *connection).await?;
    }
    Ok(())
}

pub async fn save(connection: &mut SqliteConnection, snapshot: i64, analysis: &Analysis) -> sqlx::Result<()> {
    save_graph(connection, snapshot, analysis).await?;

    let findings = analysis.finding_details().enumerate().map(|(position, found)| {
        let severity = <&str>::from(found.severity);
        let subject = found.subject.to_string();
        let evidence: Vec<_> = found.evidence.into_iter().map(json::Evidence::from).collect();
        row![
            position,
            found.id,
            found.check,
            severity,
            subject,
            found.combined,
            found.split,
            to_json(&found.contributors),
            to_json(&evidence)
        ]
    });
    insert(connection, "finding", snapshot, findings).await?;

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
            row![
                path,
                position,
                step.technique,
                step.variant,
                actor,
                status,
                step.summary,
                yields,
                to_json(&step.needs)
            ]
        })
    });
    insert(connection, "path_step", snapshot, steps).await?;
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
        row![id.index(), kind, analysis.renderer().title(fact), fact.name(cluster).map(String::from), none, none, none]
    });
    let steps = graph.steps.iter().map(|(id, step)| {
        let variant = step.variant();
        row![
            graph.vertex(id),
            "step",
            none,
            none,
            variant.map(|v| v.technique.id),
            variant.map(|v| v.id),
            step.precondition
        ]
    });
    insert(connection, "vertex", snapshot, facts.chain(steps)).await?;
    insert(connection, "edge", snapshot, graph.edges().map(|(source, target)| row![source, target])).await
}
