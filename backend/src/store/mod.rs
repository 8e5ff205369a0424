//! All SQL. Each change to the database is one transaction.

mod accepted;
mod clusters;
mod derived;
mod erasure;
mod file;
mod label;
mod objects;
mod rows;
mod upgrade;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::sqlite::SqliteRow;
use sqlx::{AssertSqlSafe, Row, SqliteConnection, SqlitePool};
use tracing::{Instrument, info_span};

use crate::analysis;
use crate::analysis::{Analysis, Settings};
use crate::import::{Mutations, Overlay};
use crate::model::{Cluster, Coverage};
use crate::report::json::{self, Totals};
use crate::report::overview::Overview;
use label::is_same_name;
pub use label::{ClusterName, IfTaken, Label, Submitter};

/// Takes the write lock at once, so that a transaction never fails halfway for want of it.
const WRITE: &str = "BEGIN IMMEDIATE";
/// Selects what a [`Snapshot`] is made from.
const SNAPSHOTS: &str =
    "SELECT s.*, c.name AS cluster, c.uid AS cluster_uid FROM snapshot s JOIN cluster c ON c.id = s.cluster_id";

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot open the database `{}`: {cause}", .path.display())]
    Open { path: PathBuf, cause: file::OpenError },
    #[error("the database failed: {0}")]
    Sql(sqlx::Error),
    #[error("cannot write to the database, so nothing was changed; is its disk full? ({0})")]
    Unwritable(sqlx::Error),
    #[error("a stored snapshot is damaged: {0}")]
    Damaged(String),
    #[error("there is already a snapshot named `{0}`")]
    NameTaken(String),
    #[error("there is no snapshot `{0}`")]
    NoSnapshot(String),
    #[error(
        "the name `{0}` belongs to a cluster, and this snapshot does not have that cluster's `kube-system` uid; \
         upload it under another name, or with the main token"
    )]
    NameOfAnotherCluster(String),
    #[error(
        "this snapshot's cluster already has a name, and the upload token cannot change it to `{0}`; \
         leave out `cluster`, or use the main token"
    )]
    CannotRename(String),
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        if ResultCode::NO_ROOM.iter().any(|code| code.is(&error)) { Self::Unwritable(error) } else { Self::Sql(error) }
    }
}

/// One of SQLite's extended result codes.
struct ResultCode(&'static str);

impl ResultCode {
    const BUSY: Self = Self("5");
    /// `SQLITE_FULL`; and `SQLITE_IOERR_WRITE` and `SQLITE_IOERR_SHMSIZE`, which a quota or a size limit gives.
    const NO_ROOM: [Self; 3] = [Self("13"), Self("778"), Self("4874")];

    fn is(&self, error: &sqlx::Error) -> bool {
        error.as_database_error().and_then(|error| error.code()).is_some_and(|code| code == self.0)
    }
}

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub id: i64,
    pub name: String,
    /// Snapshots of one cluster have the same `clusterId`.
    pub cluster_id: i64,
    /// The uid of the cluster's `kube-system` namespace, if it is known.
    pub cluster_uid: Option<String>,
    /// The cluster's name, if the collector or the user gave one. Several clusters may have the same.
    pub cluster: Option<String>,
    pub imported_at: String,
    pub digest: String,
    pub totals: Totals,
    pub coverage: Coverage,
    /// Another version of the analysis derived its stored results.
    pub stale: bool,
}

impl From<Snapshot> for json::Snapshot {
    fn from(snapshot: Snapshot) -> Self {
        Self {
            id: snapshot.id,
            name: snapshot.name,
            cluster_id: snapshot.cluster_id,
            cluster_uid: snapshot.cluster_uid,
            cluster: snapshot.cluster,
            imported_at: snapshot.imported_at,
            digest: snapshot.digest,
            totals: snapshot.totals,
        }
    }
}

impl Snapshot {
    /// Without a uid or a cluster's name, a snapshot is related to no other.
    pub fn has_known_cluster(&self) -> bool {
        self.cluster_uid.is_some() || self.cluster.is_some()
    }

    pub fn has_cluster_name(&self, name: &str) -> bool {
        self.cluster.as_deref().is_some_and(|own| is_same_name(own, name))
    }

    /// Only a name that the user gives counts, so that a refiled snapshot is not stored a second time.
    fn is_filed_as(&self, label: &Label) -> bool {
        match &label.cluster {
            Some(ClusterName::Given(name)) => self.has_cluster_name(name),
            Some(ClusterName::Recorded(_)) | None => true,
        }
    }
}

/// A field that is `None` stays as it is.
pub struct SnapshotUpdate {
    pub name: Option<String>,
    /// `Some(None)` files the snapshot under no name.
    pub cluster: Option<Option<String>>,
}

#[derive(Clone)]
pub struct Store(SqlitePool);

impl Store {
    /// Opens and migrates the database. If `create` is set, a missing one is made, for its owner alone to read.
    /// `log` is told of an upgrade, which can take a while, and of what it could not do.
    pub async fn open(path: &Path, create: bool, log: fn(&str)) -> Result<Self, StoreError> {
        let pool = file::open(path, create).await.map_err(|cause| StoreError::Open { path: path.to_owned(), cause })?;
        let store = Self(pool);
        store.upgrade(log).await?;
        Ok(store)
    }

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
        let select = sqlx::query(AssertSqlSafe(format!("{SNAPSHOTS} ORDER BY s.id DESC")));
        select.fetch_all(&self.0).await?.iter().map(snapshot).collect()
    }

    pub async fn get(&self, id: i64) -> Result<Snapshot, StoreError> {
        let select = sqlx::query(AssertSqlSafe(format!("{SNAPSHOTS} WHERE s.id = ?")));
        let row = select.bind(id).fetch_optional(&self.0).await?;
        snapshot(&row.ok_or_else(|| StoreError::NoSnapshot(id.to_string()))?)
    }

    pub async fn named(&self, name: &str) -> Result<Snapshot, StoreError> {
        let select = sqlx::query(AssertSqlSafe(format!("{SNAPSHOTS} WHERE s.name = ?")));
        let row = select.bind(name).fetch_optional(&self.0).await?;
        snapshot(&row.ok_or_else(|| StoreError::NoSnapshot(name.to_owned()))?)
    }

    /// The stored overview, unless another version of the analysis derived it.
    pub async fn overview(&self, snapshot: &Snapshot) -> Result<Option<Overview>, StoreError> {
        let select = sqlx::query("SELECT json FROM overview WHERE snapshot_id = ?").bind(snapshot.id);
        let row = select.fetch_optional(&self.0).await?.filter(|_| !snapshot.stale);
        row.map(|row| from_json(&row, "json")).transpose()
    }

    pub async fn save(&self, label: &Label, analysis: &Analysis) -> Result<Snapshot, StoreError> {
        let (cluster, digest) = (&analysis.cluster, analysis.digest.as_str());
        let is_same = |stored: &Snapshot| stored.digest == digest && stored.is_filed_as(label);
        if label.if_taken == IfTaken::Reuse
            && let Some(same) = self.list().await?.into_iter().find(is_same)
        {
            return Ok(same);
        }
        let mut transaction = self.0.begin_with(WRITE).await?;
        let uid = cluster.kube_system_uid();
        let cluster_id = clusters::file(&mut transaction, uid.as_deref(), label).await?;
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
        derived::save(&mut transaction, id, analysis).await?;
        accepted::record_causes(&mut transaction, id, analysis).await?;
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
        }
        transaction.commit().await?;
        self.get(id).await
    }

    /// Replaces a snapshot's derived rows, and its digest, which must stay the one that its reports carry.
    pub async fn refresh(&self, id: i64, analysis: &Analysis) -> Result<(), StoreError> {
        let mut transaction = self.0.begin_with(WRITE).await?;
        let update = sqlx::query("UPDATE snapshot SET digest = ? WHERE id = ?").bind(&analysis.digest).bind(id);
        if update.execute(&mut *transaction).await?.rows_affected() > 0 {
            derived::clear(&mut transaction, id, &derived::TABLES).await?;
            derived::save(&mut transaction, id, analysis).await?;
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
        let mut overlay = Overlay::default();
        (overlay.server_version, overlay.warnings) = (row.try_get("server_version")?, from_json(&row, "warnings")?);
        objects::load(&mut transaction, id, row.try_get("redaction_version")?, &mut overlay).await?;
        Ok((crate::import::build_cluster(overlay, Mutations::Redacted), from_json(&row, "settings")?))
    }

    /// The bytes of its rows stay in the file until [`Self::erase`].
    pub async fn delete(&self, id: i64) -> Result<(), StoreError> {
        let mut transaction = self.0.begin_with(WRITE).await?;
        let cluster = clusters::of_snapshot(&mut transaction, id).await?;
        sqlx::query("DELETE FROM snapshot WHERE id = ?").bind(id).execute(&mut *transaction).await?;
        clusters::remove_if_unused(&mut transaction, cluster).await?;
        derived::clear(&mut transaction, id, &objects::TABLES).await?;
        derived::clear(&mut transaction, id, &derived::TABLES).await?;
        erasure::request(&mut transaction).await?;
        Ok(transaction.commit().await?)
    }
}

async fn free_name(connection: &mut SqliteConnection, wanted: &str, if_taken: IfTaken) -> Result<String, StoreError> {
    let taken: Vec<String> = sqlx::query_scalar("SELECT name FROM snapshot").fetch_all(connection).await?;
    let taken: HashSet<String> = taken.into_iter().collect();
    let numbered = (2..).take_while(|_| if_taken != IfTaken::Fail).map(|number| format!("{wanted}-{number}"));
    let mut names = [wanted.to_owned()].into_iter().chain(numbered);
    names.find(|name| !taken.contains(name)).ok_or_else(|| StoreError::NameTaken(wanted.to_owned()))
}

fn snapshot(row: &SqliteRow) -> Result<Snapshot, StoreError> {
    Ok(Snapshot {
        id: row.try_get("id")?,
        name: row.try_get("name")?,
        cluster_id: row.try_get("cluster_id")?,
        cluster_uid: row.try_get("cluster_uid")?,
        cluster: row.try_get("cluster")?,
        imported_at: row.try_get("imported_at")?,
        digest: row.try_get("digest")?,
        totals: from_json(row, "totals")?,
        coverage: from_json(row, "coverage")?,
        stale: row.try_get::<i64, _>("analysis_version")? != analysis::VERSION,
    })
}

/// The types that are stored have only text for keys, so they always serialize.
fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

fn from_json<T: DeserializeOwned>(row: &SqliteRow, column: &str) -> Result<T, StoreError> {
    serde_json::from_str(row.try_get(column)?).map_err(|cause| StoreError::Damaged(format!("`{column}`: {cause}")))
}
