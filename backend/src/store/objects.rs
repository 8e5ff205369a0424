//! A snapshot's objects: the truth from which everything else is derived.

use std::error::Error;
use std::sync::Arc;

use futures_util::future::join;
use indexmap::IndexSet;
use sqlx::SqliteConnection;

use super::StoreError;
use super::rows::{insert, row};
use crate::import::Overlay;
use crate::model::{Cluster, Key, Object, Origin};

/// Raised whenever redaction drops more than it did. Stored snapshots are then redacted again, in the file.
pub const REDACTION_VERSION: i64 = 2;
pub const TABLES: [&str; 2] = ["object", "pod_spec"];
/// How many objects are read from the database at a time.
const PAGE: i64 = 2048;

pub async fn save(connection: &mut SqliteConnection, snapshot: i64, cluster: &Cluster) -> sqlx::Result<()> {
    let mut specs: IndexSet<&str, rustc_hash::FxBuildHasher> = IndexSet::default();
    let objects = cluster.objects.rows().enumerate().map(|(id, object)| {
        let key = &object.key;
        let origin = &object.origin;
        let spec = object.shared_spec.as_deref().map(|spec| specs.insert_full(spec).0);
        let json = &*object.json;
        let volume = object.token_volume.as_deref();
        let changed = object.template_changed;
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
    let mut reader = Reader { specs: select.fetch_all(&mut *connection).await?, last_strings: Default::default() };
    let mut add_page = |page: Page| reader.add_page(page, redaction_version, overlay);
    let mut page = None;
    let mut first = 0;
    loop {
        // sqlx takes longer over each cell than it takes to parse it, so a page comes as two cells.
        let select = sqlx::query_as(
            "SELECT json_group_array(json_array(
                 json_array(kind, api_group, namespace, file), name, line, pod_spec_id, token_volume, template_changed
             )), group_concat(json, char(10))
             FROM object WHERE snapshot_id = ?1 AND id >= ?2 AND id < ?2 + ?3 HAVING count(*) > 0",
        );
        let fetch = select.bind(snapshot).bind(first).bind(PAGE).fetch_optional(&mut *connection);
        // SQLite's thread reads the next page while the last one is parsed.
        let (fetched, added) =
            join(fetch, async { page.map_or(Ok(()), &mut add_page).map_err(|e| e.to_string()) }).await;
        added.map_err(StoreError::Damaged)?;
        page = fetched?;
        first += PAGE;
        if page.is_none() {
            return Ok(());
        }
    }
}

/// Some rows: their [`Columns`] as JSON, and their texts, one to a line.
type Page = (String, String);
/// Kind, API group, namespace and file; name; line; index of the pod spec; token volume; whether the template changed.
type Columns = ([String; 4], String, u64, Option<usize>, Option<Box<str>>, u8);

struct Reader {
    specs: Vec<Arc<str>>,
    /// The last row's kind, API group, namespace and file, which the next mostly shares.
    last_strings: [Arc<str>; 4],
}

impl Reader {
    fn add_page(&mut self, page: Page, redaction_version: i64, overlay: &mut Overlay) -> Result<(), Box<dyn Error>> {
        let (columns, texts) = page;
        let rows: Vec<Columns> = serde_json::from_str(&columns)?;
        let texts: Vec<&str> = texts.split('\n').collect();
        if rows.len() != texts.len() {
            return Err("an object's text has a line break".into());
        }
        let objects = rows.into_iter().zip(texts).map(|(row, json)| self.object(row, json));
        if redaction_version < REDACTION_VERSION {
            for object in objects {
                overlay.redact_again(&object)?;
            }
        } else {
            overlay.restore(objects.collect())?;
        }
        Ok(())
    }

    fn object(&mut self, (strings, name, line, spec, token_volume, changed): Columns, json: &str) -> Object {
        for (last, string) in self.last_strings.iter_mut().zip(strings).filter(|(last, string)| ***last != **string) {
            *last = string.into();
        }
        let [kind, group, namespace, file] = self.last_strings.clone();
        Object {
            key: Key { kind, group, namespace, name },
            origin: Origin { file, line },
            json: json.into(),
            shared_spec: spec.and_then(|id| self.specs.get(id)).cloned(),
            token_volume,
            template_changed: changed != 0,
        }
    }
}
