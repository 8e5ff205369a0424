//! The accepted risks of each cluster.

use std::collections::BTreeSet;

use sqlx::sqlite::SqliteRow;
use sqlx::{Row, SqliteConnection};

use super::{Snapshot, Store, StoreError, WRITE, clusters, from_json, to_json};
use crate::analysis::accepted::Acceptance;
use crate::analysis::{Analysis, review};
use crate::model::{Cluster, Name};
use crate::report::json;

impl Store {
    /// The acceptances of the snapshot's cluster.
    pub async fn acceptances(&self, snapshot: &Snapshot) -> Result<Vec<Acceptance>, StoreError> {
        let select = sqlx::query("SELECT json FROM acceptance WHERE cluster_id = ? ORDER BY risk, through, json");
        select.bind(snapshot.cluster_id).fetch_all(&self.0).await?.iter().map(read_acceptance).collect()
    }

    /// The same, for judging `cluster`, which may be a file that is compared with the snapshot. A file with another
    /// uid is of another cluster, and gets none of them.
    pub async fn acceptances_for(&self, snapshot: &Snapshot, cluster: &Cluster) -> Result<Vec<Acceptance>, StoreError> {
        match (&snapshot.cluster_uid, cluster.kube_system_uid()) {
            (Some(stored), Some(judged)) if *stored != judged => Ok(Vec::new()),
            _ => self.acceptances(snapshot).await,
        }
    }

    /// Each replaces the earlier ones with the same `id` and `through`.
    pub async fn accept(&self, snapshot: &Snapshot, acceptances: &[Acceptance]) -> Result<(), StoreError> {
        let mut transaction = self.0.begin_with(WRITE).await?;
        // The snapshot may have been refiled or deleted since it was read.
        let cluster = clusters::of_snapshot(&mut transaction, snapshot.id).await?;
        for acceptance in acceptances {
            remove(&mut transaction, cluster, &acceptance.id, &acceptance.through).await?;
            sqlx::query("INSERT INTO acceptance VALUES (?, ?, ?, ?)")
                .bind(cluster)
                .bind(&acceptance.id)
                .bind(as_set(&acceptance.through))
                .bind(to_json(&json::Acceptance::from(acceptance)))
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Says whether there was such an acceptance.
    pub async fn withdraw(&self, snapshot: &Snapshot, id: &str, through: &[Name]) -> Result<bool, StoreError> {
        let mut connection = self.0.acquire().await?;
        Ok(remove(&mut connection, snapshot.cluster_id, id, through).await?)
    }
}

/// Ties each of the cluster's acceptances that has no cause yet to what its risks rest on in the snapshot, so that it
/// covers no more than that from now on. It has none if an earlier release stored it, or if it has matched no risk.
pub(super) async fn record_causes(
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

async fn remove(connection: &mut SqliteConnection, cluster: i64, id: &str, through: &[Name]) -> sqlx::Result<bool> {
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
