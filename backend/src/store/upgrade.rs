//! Redacts again, in the file, the snapshots that an earlier release stored under weaker rules.

use tokio::runtime::Handle;

use super::objects::{self, REDACTION_VERSION};
use super::{Store, StoreError, WRITE, accepted, derived, erasure, to_json};
use crate::analysis::Analysis;
use crate::report::text::{counted, one_line};

impl Store {
    /// Each snapshot is one transaction, so an interrupted upgrade goes on where it stopped. A snapshot that fails
    /// must not keep people from the others, or from deleting it, so it only gives a warning.
    pub(super) async fn upgrade(&self, log: fn(&str)) -> Result<(), StoreError> {
        let select = sqlx::query_as("SELECT id, name FROM snapshot WHERE redaction_version < ? ORDER BY id DESC");
        let outdated: Vec<(i64, String)> = select.bind(REDACTION_VERSION).fetch_all(&self.0).await?;
        if !outdated.is_empty() {
            log(&format!("Redacting {} again, by this release's rules.", counted(outdated.len(), "stored snapshot")));
        }
        for (id, name) in outdated {
            let store = self.clone();
            let runtime = Handle::current();
            let cause = match tokio::task::spawn_blocking(move || runtime.block_on(store.redact_again(id))).await {
                // Another process may have deleted it meanwhile.
                Ok(Ok(()) | Err(StoreError::NoSnapshot(_))) => continue,
                Ok(Err(error)) => error.to_string(),
                Err(panic) => panic.to_string(),
            };
            log(&one_line(&format!(
                "warning: the snapshot `{name}` could not be redacted again, and may hold credentials until it is \
                 redacted or deleted: {cause}"
            )));
        }
        if let Err(error) = self.erase().await {
            log(&format!("warning: {error}"));
        }
        Ok(())
    }

    async fn redact_again(&self, id: i64) -> Result<(), StoreError> {
        // Loading applies today's rules to objects that were stored under earlier ones.
        let (cluster, settings) = self.load(id).await?;
        let analysis = Analysis::new(cluster, settings);
        // The search takes long, so it is done before the database is locked.
        analysis.exposure();

        let mut transaction = self.0.begin_with(WRITE).await?;
        let update = sqlx::query(
            "UPDATE snapshot SET redaction_version = ?1, digest = ?2, warnings = ?3
             WHERE id = ?4 AND redaction_version < ?1",
        );
        let update =
            update.bind(REDACTION_VERSION).bind(&analysis.digest).bind(to_json(&analysis.cluster.warnings)).bind(id);
        // If no row is left to update, another process has upgraded or deleted the snapshot.
        if update.execute(&mut *transaction).await?.rows_affected() > 0 {
            derived::clear(&mut transaction, id, &objects::TABLES).await?;
            derived::clear(&mut transaction, id, &derived::TABLES).await?;
            objects::save(&mut transaction, id, &analysis.cluster).await?;
            derived::save(&mut transaction, id, &analysis).await?;
            accepted::record_causes(&mut transaction, id, &analysis).await?;
            erasure::request(&mut transaction).await?;
        }
        Ok(transaction.commit().await?)
    }
}
