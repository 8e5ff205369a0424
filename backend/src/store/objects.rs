//! A snapshot's objects: the truth from which everything else is derived.

use std::sync::Arc;

use futures_util::future::join;
use indexmap::IndexSet;
use sqlx::sqlite::SqliteRow;
use sqlx::{Row, SqliteConnection};

use super::StoreError;
use super::file::ROWS_AHEAD;
use super::rows::{insert, row};
use crate::cluster::{Cluster, Key, Object, Origin, Overlay};

/// Raised whenever redaction drops more than it did.
pub const REDACTION_VERSION: i64 = 1;
/// How many objects are read from the database at a time. The end of a query takes a row's place.
const PAGE: i64 = ROWS_AHEAD as i64 - 1;

pub async fn save(connection: &mut SqliteConnection, snapshot: i64, cluster: &Cluster) -> sqlx::Result<()> {
    let mut specs: IndexSet<&str, rustc_hash::FxBuildHasher> = IndexSet::default();
    let objects = cluster.objects.rows().enumerate().map(|(id, object)| {
        let (key, origin) = (&object.key, &object.origin);
        let spec = object.shared_spec.as_deref().map(|spec| specs.insert_full(spec).0);
        let (json, volume, changed) = (&*object.json, object.token_volume.as_deref(), object.template_changed);
        row![
            id,
            &*key.group,
            &*key.kind,
            &*key.namespace,
            &*key.name,
            &*origin.file,
            origin.line as usize,
            json,
            spec,
            volume,
            changed
        ]
    });
    insert(connection, "object", snapshot, objects).await?;
    insert(connection, "pod_spec", snapshot, specs.iter().enumerate().map(|(id, spec)| row![id, *spec])).await
}

/// Objects that were stored under an earlier `redaction_version` are redacted again.
pub async fn load(
    connection: &mut SqliteConnection,
    snapshot: i64,
    redaction_version: i64,
    overlay: &mut Overlay,
) -> Result<(), StoreError> {
    let select = sqlx::query_scalar("SELECT json FROM pod_spec WHERE snapshot_id = ? ORDER BY id").bind(snapshot);
    let mut reader = Reader { specs: select.fetch_all(&mut *connection).await?, words: Default::default() };
    let mut add = |row: SqliteRow| {
        let object = reader.object(&row)?;
        let added =
            if redaction_version < REDACTION_VERSION { overlay.redact_again(&object) } else { overlay.restore(object) };
        added.map_err(|cause| StoreError::Damaged(cause.to_string()))
    };
    let (mut rows, mut first) = (Vec::new(), 0);
    loop {
        let select = sqlx::query(
            "SELECT kind, api_group, namespace, file, name, line, json, pod_spec_id, token_volume, template_changed
             FROM object WHERE snapshot_id = ? AND id >= ? ORDER BY id LIMIT ?",
        );
        let fetch = select.bind(snapshot).bind(first).bind(PAGE).fetch_all(&mut *connection);
        // SQLite's thread reads the next page while the last one is parsed.
        let (fetched, added) = join(fetch, async { rows.into_iter().try_for_each(&mut add) }).await;
        added?;
        (rows, first) = (fetched?, first + PAGE);
        if rows.is_empty() {
            return Ok(());
        }
    }
}

struct Reader {
    specs: Vec<Arc<str>>,
    /// The last row's kind, API group, namespace and file, which the next mostly shares.
    words: [Arc<str>; 4],
}

impl Reader {
    fn object(&mut self, row: &SqliteRow) -> sqlx::Result<Object> {
        for (column, word) in self.words.iter_mut().enumerate() {
            let text: &str = row.try_get(column)?;
            if text != &**word {
                *word = text.into();
            }
        }
        let [kind, group, namespace, file] = self.words.clone();
        let spec: Option<u32> = row.try_get("pod_spec_id")?;
        Ok(Object {
            key: Key { kind, group, namespace, name: row.try_get("name")? },
            origin: Origin { file, line: row.try_get::<i64, _>("line")? as u64 },
            json: row.try_get("json")?,
            shared_spec: spec.and_then(|id| self.specs.get(id as usize)).cloned(),
            token_volume: row.try_get("token_volume")?,
            template_changed: row.try_get("template_changed")?,
        })
    }
}
