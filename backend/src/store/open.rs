//! Opens the database, and redacts again the snapshots that an earlier release stored under weaker rules.

use std::path::Path;

use tokio::runtime::Handle;

use super::erasure::{self, ErasureError};
use super::error::StoreError;
use super::file::{self, WRITE};
use super::json_column::to_json;
use super::objects::{self, REDACTION_VERSION};
use super::transactions::Store;
use super::{accepted, derived};
use crate::analysis::Analysis;
use crate::interrupt;

/// What the user should hear of while a database is opened.
pub enum UpgradeEvent {
    /// This can take a while.
    Redacting {
        snapshots: usize,
    },
    RedactionFailed {
        snapshot: String,
        cause: String,
    },
    ErasureFailed(ErasureError),
}

impl Store {
    /// Opens and migrates the database. If `create` is set, a missing one is created, readable by its owner alone.
    pub async fn open(path: &Path, create: bool, notify: fn(UpgradeEvent)) -> Result<Self, StoreError> {
        let pool = file::open(path, create).await.map_err(|cause| StoreError::Open { path: path.to_owned(), cause })?;
        let store = Self(pool);
        store.upgrade(notify).await?;
        Ok(store)
    }

    /// Each snapshot is one transaction, so an interrupted upgrade goes on where it stopped. A snapshot that fails
    /// must not keep people from the others, or from deleting it, so it only gives a warning.
    async fn upgrade(&self, notify: fn(UpgradeEvent)) -> Result<(), StoreError> {
        let select = sqlx::query_as("SELECT id, name FROM snapshot WHERE redaction_version < ? ORDER BY id DESC");
        let outdated: Vec<(i64, String)> = select.bind(REDACTION_VERSION).fetch_all(&self.0).await?;
        if !outdated.is_empty() {
            notify(UpgradeEvent::Redacting { snapshots: outdated.len() });
        }
        for (id, name) in outdated {
            let store = self.clone();
            let runtime = Handle::current();
            let redact = move || interrupt::catch(|| runtime.block_on(store.redact_again(id)));
            let cause = match tokio::task::spawn_blocking(redact).await {
                // Another process may have deleted it meanwhile.
                Ok(Ok(Ok(()) | Err(StoreError::NoSnapshot(_)))) => continue,
                Ok(Ok(Err(error))) => error.to_string(),
                Ok(Err(interrupt)) => interrupt.to_string(),
                Err(panic) => panic.to_string(),
            };
            notify(UpgradeEvent::RedactionFailed { snapshot: name, cause });
        }
        if let Err(error) = self.erase().await {
            notify(UpgradeEvent::ErasureFailed(error));
        }
        Ok(())
    }

    async fn redact_again(&self, id: i64) -> Result<(), StoreError> {
        // Loading applies today's rules to objects that were stored under earlier ones.
        let (cluster, settings) = self.load(id).await?;
        let analysis = Analysis::new(cluster, settings);
        // The search takes long, so it is done before the database is locked.
        analysis.findings();
        let reached = super::reachability::find(&analysis);

        let mut transaction = self.0.begin_with(WRITE).await?;
        let update = sqlx::query(
            "UPDATE snapshot SET redaction_version = ?1, digest = ?2, warnings = ?3
             WHERE id = ?4 AND redaction_version < ?1",
        );
        let update =
            update.bind(REDACTION_VERSION).bind(&analysis.digest).bind(to_json(&analysis.cluster.warnings)).bind(id);
        // If no row is left to update, another process has upgraded or deleted the snapshot.
        if update.execute(&mut *transaction).await?.rows_affected() > 0 {
            objects::save(&mut transaction, id, &analysis.cluster).await?;
            derived::save(&mut transaction, id, &analysis, reached).await?;
            accepted::record_causes(&mut transaction, id, &analysis).await?;
            erasure::request(&mut transaction).await?;
        }
        Ok(transaction.commit().await?)
    }
}
