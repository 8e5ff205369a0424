//! The operations on an open database. Each change is one transaction over the tables' own modules.

use std::collections::HashSet;
use std::num::NonZeroU32;
use std::sync::Arc;

use sqlx::{AssertSqlSafe, Row, SqliteConnection, SqlitePool};
use tracing::{Instrument, info_span};

use super::erasure::{self, ErasureError};
use super::error::StoreError;
use super::file::WRITE;
use super::json_column::{from_json, to_json};
use super::label::{IfTaken, Label};
use super::retention::Surplus;
use super::snapshot::{SELECT_SNAPSHOTS, Snapshot, SnapshotUpdate};
use super::{accepted, clusters, configurations, derived, objects, usage};
use crate::analysis::accepted::Acceptance;
use crate::analysis::config::Configuration;
use crate::analysis::{Analysis, Settings};
use crate::import::{Mutations, Overlay};
use crate::model::usage::Usage;
use crate::model::{Cluster, Name};
use crate::report::origin::Origin;
use crate::report::overview::Overview;

#[derive(Clone)]
pub struct Store(pub(super) SqlitePool);

impl Store {
    /// Fails if the database cannot be read.
    pub async fn check(&self) -> Result<(), StoreError> {
        Ok(sqlx::query("SELECT 1 FROM snapshot LIMIT 1").fetch_optional(&self.0).await.map(drop)?)
    }

    /// Folds the write-ahead log into the file.
    pub async fn close(&self) {
        self.0.close().await;
    }

    /// Newest first.
    pub async fn list(&self) -> Result<Vec<Snapshot>, StoreError> {
        let select = sqlx::query(AssertSqlSafe(format!("{SELECT_SNAPSHOTS} ORDER BY s.id DESC")));
        select.fetch_all(&self.0).await?.iter().map(Snapshot::from_row).collect()
    }

    pub async fn get(&self, id: i64) -> Result<Snapshot, StoreError> {
        let select = sqlx::query(AssertSqlSafe(format!("{SELECT_SNAPSHOTS} WHERE s.id = ?")));
        let row = select.bind(id).fetch_optional(&self.0).await?;
        Snapshot::from_row(&row.ok_or_else(|| StoreError::NoSnapshot(id.to_string()))?)
    }

    pub async fn named(&self, name: &str) -> Result<Snapshot, StoreError> {
        let select = sqlx::query(AssertSqlSafe(format!("{SELECT_SNAPSHOTS} WHERE s.name = ?")));
        let row = select.bind(name).fetch_optional(&self.0).await?;
        Snapshot::from_row(&row.ok_or_else(|| StoreError::NoSnapshot(name.to_owned()))?)
    }

    /// That of the snapshot of the same cluster that was imported last before this one.
    pub async fn previous_id(&self, snapshot: &Snapshot) -> Result<Option<i64>, StoreError> {
        let select = sqlx::query_scalar("SELECT max(id) FROM snapshot WHERE cluster_id = ? AND id < ?");
        Ok(select.bind(snapshot.cluster_id).bind(snapshot.id).fetch_one(&self.0).await?)
    }

    /// An earlier snapshot whose results are out of date is left out, since its count is by other rules.
    pub async fn origin(&self, snapshot: &Snapshot) -> Result<Origin, StoreError> {
        let mut earlier = self.list().await?;
        earlier.retain(|other| other.cluster_id == snapshot.cluster_id && other.id < snapshot.id && !other.stale);
        Ok(Origin {
            snapshot: snapshot.name.clone(),
            cluster: snapshot.cluster.clone(),
            imported_at: Some(snapshot.imported_at.clone()),
            earlier: earlier.iter().rev().map(Snapshot::trend_point).collect(),
        })
    }

    /// The stored overview, unless another version of the analysis derived it.
    pub async fn overview(&self, snapshot: &Snapshot) -> Result<Option<Overview>, StoreError> {
        if snapshot.stale {
            return Ok(None);
        }
        let select = sqlx::query("SELECT json FROM overview WHERE snapshot_id = ?").bind(snapshot.id);
        let row = select.fetch_optional(&self.0).await?;
        row.map(|row| from_json(&row, "json")).transpose()
    }

    /// `log` is added to those of the snapshot's cluster. The analysis must have them all: see [`Self::usage_for`].
    pub async fn save(&self, label: &Label, analysis: &Analysis, log: Option<&Usage>) -> Result<Snapshot, StoreError> {
        let cluster = &analysis.cluster;
        let digest = analysis.digest.as_str();
        let is_same = |stored: &Snapshot| stored.digest == digest && stored.is_filed_as(label);
        if label.if_taken == IfTaken::Reuse
            && let Some(same) = self.list().await?.into_iter().find(is_same)
        {
            return Ok(same);
        }
        let reached = super::reachability::find(analysis);
        let mut transaction = self.0.begin_with(WRITE).await?;
        let uid = cluster.kube_system_uid();
        let cluster_id = clusters::file(&mut transaction, uid.as_deref(), label).await?;
        if let Some(log) = log {
            usage::add(&mut transaction, cluster_id, log).await?;
        }
        let name = free_name(&mut transaction, &label.name, label.if_taken).await?;
        let insert = sqlx::query(
            "INSERT INTO snapshot
                 (name, digest, server_version, settings, warnings, cluster_id, kube_system_uid, redaction_version)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        );
        let insert = insert
            .bind(name)
            .bind(digest)
            .bind(&cluster.server_version)
            .bind(to_json(&analysis.settings))
            .bind(to_json(&cluster.warnings))
            .bind(cluster_id)
            .bind(uid)
            .bind(objects::REDACTION_VERSION);
        let id = insert.execute(&mut *transaction).await?.last_insert_rowid();
        objects::save(&mut transaction, id, cluster).await?;
        derived::save(&mut transaction, id, analysis, reached).await?;
        accepted::record_causes(&mut transaction, id, analysis).await?;
        configurations::copy_to_newcomers(&mut transaction).await?;
        transaction.commit().await?;
        self.get(id).await
    }

    /// Renames and refiles a snapshot. If either fails, nothing is changed.
    pub async fn update(&self, id: i64, update: &SnapshotUpdate) -> Result<Snapshot, StoreError> {
        let mut transaction = self.0.begin_with(WRITE).await?;
        if let Some(name) = &update.name {
            let rename = sqlx::query("UPDATE snapshot SET name = ? WHERE id = ?").bind(name).bind(id);
            rename.execute(&mut *transaction).await.map_err(|error| match error.as_database_error() {
                Some(cause) if cause.is_unique_violation() => StoreError::NameTaken(name.clone()),
                _ => error.into(),
            })?;
        }
        if let Some(cluster) = &update.cluster {
            clusters::refile(&mut transaction, id, cluster.as_deref()).await?;
            configurations::copy_to_newcomers(&mut transaction).await?;
        }
        transaction.commit().await?;
        self.get(id).await
    }

    /// Replaces a snapshot's derived rows, and its digest, which must stay the one that its reports carry. It does
    /// nothing if the snapshot has got another configuration meanwhile.
    pub async fn refresh(&self, snapshot: &Snapshot, analysis: &Analysis) -> Result<(), StoreError> {
        let id = snapshot.id;
        let reached = super::reachability::find(analysis);
        let mut transaction = self.0.begin_with(WRITE).await?;
        let update = sqlx::query("UPDATE snapshot SET digest = ? WHERE id = ? AND revision = ?");
        let update = update.bind(&analysis.digest).bind(id).bind(snapshot.revision);
        if update.execute(&mut *transaction).await?.rows_affected() > 0 {
            derived::save(&mut transaction, id, analysis, reached).await?;
        }
        Ok(transaction.commit().await?)
    }

    pub async fn load(&self, id: i64) -> Result<(Cluster, Settings), StoreError> {
        self.read(id).instrument(info_span!("load")).await
    }

    async fn read(&self, id: i64) -> Result<(Cluster, Settings), StoreError> {
        let mut transaction = self.0.begin().await?;
        let row = sqlx::query("SELECT * FROM snapshot WHERE id = ?").bind(id).fetch_optional(&mut *transaction).await?;
        let row = row.ok_or_else(|| StoreError::NoSnapshot(id.to_string()))?;
        let settings: Settings = from_json(&row, "settings")?;
        let mut overlay = Overlay::new(settings.rules());
        overlay.server_version = row.try_get("server_version")?;
        overlay.warnings = from_json(&row, "warnings")?;
        overlay.usage = usage::load(&mut transaction, row.try_get("cluster_id")?).await?.map(Arc::new);
        objects::load(&mut transaction, id, row.try_get("redaction_version")?, &mut overlay).await?;
        Ok((crate::import::build_cluster(overlay, Mutations::Redacted), settings))
    }

    pub async fn settings(&self, id: i64) -> Result<Settings, StoreError> {
        let row = sqlx::query("SELECT settings FROM snapshot WHERE id = ?").bind(id).fetch_optional(&self.0).await?;
        from_json(&row.ok_or_else(|| StoreError::NoSnapshot(id.to_string()))?, "settings")
    }

    /// The text of the configuration of the snapshot's cluster.
    pub async fn configuration_text(&self, snapshot: &Snapshot) -> Result<Option<String>, StoreError> {
        let mut connection = self.0.acquire().await?;
        Ok(configurations::text_of_cluster(&mut connection, snapshot.cluster_id).await?)
    }

    /// The configuration of the cluster that a new snapshot would be filed under.
    pub async fn configuration_for(
        &self,
        uid: Option<&str>,
        label: &Label,
    ) -> Result<Option<Configuration>, StoreError> {
        if !configurations::exist(&mut *self.0.acquire().await?).await? {
            return Ok(None);
        }
        let mut transaction = self.0.begin_with(WRITE).await?;
        let cluster = clusters::file(&mut transaction, uid, label).await?;
        let configuration = configurations::of_cluster(&mut transaction, cluster).await?;
        transaction.rollback().await?;
        Ok(configuration)
    }

    /// Replaces the configuration of the snapshot's cluster. The results of that cluster's snapshots are then stale.
    pub async fn configure(&self, id: i64, configuration: &Configuration) -> Result<(), StoreError> {
        let mut transaction = self.0.begin_with(WRITE).await?;
        let cluster = clusters::of_snapshot(&mut transaction, id).await?;
        configurations::save(&mut transaction, cluster, configuration).await?;
        Ok(transaction.commit().await?)
    }

    /// What the logs of the cluster that a new snapshot would be filed under show, together with its own `log`.
    pub async fn usage_for(
        &self,
        uid: Option<&str>,
        label: &Label,
        log: Option<Arc<Usage>>,
    ) -> Result<Option<Arc<Usage>>, StoreError> {
        if !usage::exists_for_any(&mut *self.0.acquire().await?).await? {
            return Ok(log);
        }
        let mut transaction = self.0.begin_with(WRITE).await?;
        let cluster = clusters::file(&mut transaction, uid, label).await?;
        let usage = match log {
            Some(log) => Some(usage::merged(&mut transaction, cluster, &log).await?.0),
            None => usage::load(&mut transaction, cluster).await?,
        };
        transaction.rollback().await?;
        Ok(usage.map(Arc::new))
    }

    /// Adds to the audit logs of the snapshot's cluster. The results of that cluster's snapshots are then stale.
    pub async fn add_log(&self, id: i64, log: &Usage) -> Result<(), StoreError> {
        let mut transaction = self.0.begin_with(WRITE).await?;
        let cluster = clusters::of_snapshot(&mut transaction, id).await?;
        usage::add(&mut transaction, cluster, log).await?;
        Ok(transaction.commit().await?)
    }

    /// Deletes the audit logs of the snapshot's cluster. Their bytes stay in the file until [`Self::erase`].
    pub async fn delete_logs(&self, id: i64) -> Result<(), StoreError> {
        let mut transaction = self.0.begin_with(WRITE).await?;
        let cluster = clusters::of_snapshot(&mut transaction, id).await?;
        usage::delete(&mut transaction, cluster).await?;
        erasure::request(&mut transaction).await?;
        Ok(transaction.commit().await?)
    }

    /// The bytes of their rows stay in the file until [`Self::erase`].
    pub async fn delete(&self, ids: &[i64]) -> Result<(), StoreError> {
        let mut transaction = self.0.begin_with(WRITE).await?;
        delete(&mut transaction, ids).await?;
        Ok(transaction.commit().await?)
    }

    /// Deletes the snapshots of this one's cluster that are past `keep`, as [`Self::delete`] does. It deletes none unless
    /// this one is the newest, which an old one that was imported again is not.
    pub async fn prune(&self, imported: &Snapshot, keep: NonZeroU32) -> Result<Surplus, StoreError> {
        let mut transaction = self.0.begin_with(WRITE).await?;
        let select =
            sqlx::query(AssertSqlSafe(format!("{SELECT_SNAPSHOTS} WHERE s.cluster_id = ? ORDER BY s.id DESC")));
        let rows = select.bind(imported.cluster_id).fetch_all(&mut *transaction).await?;
        let snapshots: Vec<Snapshot> = rows.iter().map(Snapshot::from_row).collect::<Result<_, _>>()?;
        if snapshots.first().is_none_or(|newest| newest.id != imported.id) {
            return Ok(Surplus::default());
        }
        let surplus = Surplus::of(&snapshots, keep);
        delete(&mut transaction, &Vec::from_iter(surplus.deleted.iter().map(|snapshot| snapshot.id))).await?;
        transaction.commit().await?;
        Ok(surplus)
    }

    /// Carries out every pending erasure. With none pending, it only reads.
    pub async fn erase(&self) -> Result<(), ErasureError> {
        erasure::erase(&self.0).await
    }

    /// Finishes an erasure that a reader of the database has held up.
    pub async fn erase_log(&self) -> Result<(), ErasureError> {
        erasure::erase_log(&self.0).await
    }

    /// The acceptances of the snapshot's cluster.
    pub async fn acceptances(&self, snapshot: &Snapshot) -> Result<Vec<Acceptance>, StoreError> {
        accepted::list(&self.0, snapshot.cluster_id).await
    }

    /// The acceptances that apply to `cluster`, which may be a file that is compared with the snapshot. A file with another
    /// uid is of another cluster, and gets none of them.
    pub async fn acceptances_for(&self, snapshot: &Snapshot, cluster: &Cluster) -> Result<Vec<Acceptance>, StoreError> {
        match (&snapshot.cluster_uid, cluster.kube_system_uid()) {
            (Some(stored), Some(given)) if *stored != given => Ok(Vec::new()),
            _ => self.acceptances(snapshot).await,
        }
    }

    /// Each replaces the earlier ones with the same `id` and `through`.
    pub async fn accept(&self, snapshot: &Snapshot, acceptances: &[Acceptance]) -> Result<(), StoreError> {
        let mut transaction = self.0.begin_with(WRITE).await?;
        // The snapshot may have been refiled or deleted since it was read.
        let cluster = clusters::of_snapshot(&mut transaction, snapshot.id).await?;
        for acceptance in acceptances {
            accepted::save(&mut transaction, cluster, acceptance).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Says whether there was such an acceptance.
    pub async fn withdraw(&self, snapshot: &Snapshot, id: &str, through: &[Name]) -> Result<bool, StoreError> {
        let mut connection = self.0.acquire().await?;
        Ok(accepted::remove(&mut connection, snapshot.cluster_id, id, through).await?)
    }
}

async fn delete(connection: &mut SqliteConnection, ids: &[i64]) -> Result<(), StoreError> {
    if ids.is_empty() {
        return Ok(());
    }
    let mut of_snapshots = Vec::new();
    for &id in ids {
        of_snapshots.push(clusters::of_snapshot(connection, id).await?);
    }
    objects::delete(connection, ids).await?;
    derived::delete(connection, ids).await?;
    for (id, cluster) in ids.iter().zip(of_snapshots) {
        sqlx::query("DELETE FROM snapshot WHERE id = ?").bind(id).execute(&mut *connection).await?;
        clusters::remove_if_unused(connection, cluster).await?;
    }
    Ok(erasure::request(connection).await?)
}

async fn free_name(connection: &mut SqliteConnection, wanted: &str, if_taken: IfTaken) -> Result<String, StoreError> {
    let taken: Vec<String> = sqlx::query_scalar("SELECT name FROM snapshot").fetch_all(connection).await?;
    let taken: HashSet<String> = taken.into_iter().collect();
    if !taken.contains(wanted) {
        return Ok(wanted.to_owned());
    }
    if if_taken == IfTaken::Fail {
        return Err(StoreError::NameTaken(wanted.to_owned()));
    }
    let mut numbered = (2..).map(|number| format!("{wanted}-{number}"));
    numbered.find(|name| !taken.contains(name)).ok_or_else(|| StoreError::NameTaken(wanted.to_owned()))
}
