//! The accepted risks of each cluster.

use std::collections::BTreeSet;

use sqlx::sqlite::SqliteRow;
use sqlx::{Row, SqliteConnection, SqlitePool};

use super::clusters;
use super::error::StoreError;
use super::json_column::{from_json, to_json};
use crate::analysis::accepted::Acceptance;
use crate::analysis::{Analysis, review};
use crate::model::Name;
use crate::report::json;

pub async fn list(pool: &SqlitePool, cluster: i64) -> Result<Vec<Acceptance>, StoreError> {
    let select = sqlx::query("SELECT json FROM acceptance WHERE cluster_id = ? ORDER BY risk, through, json");
    select.bind(cluster).fetch_all(pool).await?.iter().map(read_acceptance).collect()
}

/// Replaces any earlier acceptance with the same `id` and `through`.
pub async fn save(connection: &mut SqliteConnection, cluster: i64, acceptance: &Acceptance) -> sqlx::Result<()> {
    remove(connection, cluster, &acceptance.id, &acceptance.through).await?;
    sqlx::query("INSERT INTO acceptance VALUES (?, ?, ?, ?)")
        .bind(cluster)
        .bind(&acceptance.id)
        .bind(as_set(&acceptance.through))
        .bind(to_json(&json::Acceptance::from(acceptance)))
        .execute(connection)
        .await?;
    Ok(())
}

/// Ties each of the cluster's acceptances that has no cause yet to what its risks rest on in the snapshot, so that it
/// covers no more than that from now on. It has none if an earlier release stored it, or if it has matched no risk.
pub async fn record_causes(
    connection: &mut SqliteConnection,
    snapshot: i64,
    analysis: &Analysis,
) -> Result<(), StoreError> {
    let cluster = clusters::of_snapshot(connection, snapshot).await?;
    let select = sqlx::query("SELECT rowid, json FROM acceptance WHERE cluster_id = ? AND json -> 'restsOn' IS NULL");
    let mut rows: Vec<i64> = Vec::new();
    let mut acceptances: Vec<Acceptance> = Vec::new();
    for row in select.bind(cluster).fetch_all(&mut *connection).await? {
        rows.push(row.try_get("rowid")?);
        acceptances.push(read_acceptance(&row)?);
    }
    for (row, acceptance) in rows.into_iter().zip(review::with_causes(acceptances, analysis)) {
        // After two clusters were merged, the same acceptance may be there already with its cause.
        let update = sqlx::query("UPDATE OR REPLACE acceptance SET json = ? WHERE rowid = ?");
        update.bind(to_json(&json::Acceptance::from(&acceptance))).bind(row).execute(&mut *connection).await?;
    }
    Ok(())
}

/// Returns whether there was such an acceptance.
pub async fn remove(connection: &mut SqliteConnection, cluster: i64, id: &str, through: &[Name]) -> sqlx::Result<bool> {
    let delete = sqlx::query("DELETE FROM acceptance WHERE cluster_id = ? AND risk = ? AND through = ?");
    let deleted = delete.bind(cluster).bind(id).bind(as_set(through)).execute(connection).await?;
    Ok(deleted.rows_affected() > 0)
}

fn read_acceptance(row: &SqliteRow) -> Result<Acceptance, StoreError> {
    from_json::<json::Acceptance>(row, "json").map(Acceptance::from)
}

fn as_set(names: &[Name]) -> String {
    to_json(&names.iter().collect::<BTreeSet<_>>())
}
