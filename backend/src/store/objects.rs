//! A snapshot's objects: the truth from which everything else is derived.

use std::error::Error;
use std::sync::Arc;

use futures_util::future::join;
use rustc_hash::FxHashMap;
use sqlx::SqliteConnection;

use super::StoreError;
use super::rows::row;
use super::shared_rows::{self, ContentTable, ContentWriter};
use crate::import::Overlay;
use crate::model::{Cluster, Key, Object, Origin};

/// Raised whenever redaction drops more than it did. Stored snapshots are then redacted again, in the file.
pub const REDACTION_VERSION: i64 = 2;
/// How many objects are read from the database at a time.
const PAGE: i64 = 2048;

const OBJECTS: ContentTable = ContentTable {
    name: "object_content",
    columns: &["api_group", "kind", "namespace", "name", "token_volume", "template_changed", "json"],
    referrer: "object",
    reference: "content_id",
};
const POD_SPECS: ContentTable =
    ContentTable { name: "pod_spec", columns: &["json"], referrer: "object", reference: "pod_spec_id" };
const FILES: ContentTable =
    ContentTable { name: "source_file", columns: &["name"], referrer: "object", reference: "file_id" };

/// Replaces any objects that the snapshot has.
pub async fn save(connection: &mut SqliteConnection, snapshot: i64, cluster: &Cluster) -> sqlx::Result<()> {
    let mut specs = ContentWriter::new(connection, &POD_SPECS, snapshot).await?;
    let mut files = ContentWriter::new(connection, &FILES, snapshot).await?;
    // Replicas have the same spec, and this hash is quicker than the writer's.
    let mut spec_ids: FxHashMap<&str, i64> = FxHashMap::default();
    let objects = cluster.objects.rows().enumerate().map(|(id, object)| {
        let Object { key, origin, json, shared_spec, token_volume, template_changed } = object;
        let spec = shared_spec.as_deref().map(|spec| *spec_ids.entry(spec).or_insert_with(|| specs.id_of(row![spec])));
        let volume = token_volume.as_deref();
        let content = row![&*key.group, &*key.kind, &*key.namespace, &*key.name, volume, *template_changed, &**json];
        (row![id, files.id_of(row![&*origin.file]), origin.line as usize, spec], content)
    });
    ContentWriter::new(connection, &OBJECTS, snapshot).await?.replace(connection, objects).await?;
    specs.finish(connection).await?;
    files.finish(connection).await
}

pub async fn delete(connection: &mut SqliteConnection, snapshots: &[i64]) -> sqlx::Result<()> {
    shared_rows::delete(connection, snapshots, &[OBJECTS, POD_SPECS, FILES]).await
}

/// Objects that were stored under an earlier `redaction_version` are redacted again.
pub async fn load(
    connection: &mut SqliteConnection,
    snapshot: i64,
    redaction_version: i64,
    overlay: &mut Overlay,
) -> Result<(), StoreError> {
    let select = sqlx::query_as(
        "SELECT id, json FROM pod_spec WHERE id IN (SELECT pod_spec_id FROM object WHERE snapshot_id = ?)",
    );
    let specs: Vec<(i64, Arc<str>)> = select.bind(snapshot).fetch_all(&mut *connection).await?;
    let mut reader = Reader { specs: specs.into_iter().collect(), last_strings: Default::default() };
    let mut add_page = |page: Page| reader.add_page(page, redaction_version, overlay);
    let mut page = None;
    let mut first = 0;
    loop {
        crate::interrupt::check();
        // sqlx takes longer over each cell than it takes to parse it, so a page comes as two cells. With outer joins,
        // content that is missing is an error, and not one object fewer.
        let select = sqlx::query_as(
            "SELECT json_group_array(json_array(
                 json_array(kind, api_group, namespace, f.name), c.name, line, pod_spec_id, token_volume, template_changed
             )), group_concat(json, char(10))
             FROM object o LEFT JOIN object_content c ON c.id = content_id LEFT JOIN source_file f ON f.id = file_id
             WHERE snapshot_id = ?1 AND o.id >= ?2 AND o.id < ?2 + ?3 HAVING count(*) > 0",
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
/// Kind, API group, namespace and file; name; line; id of the pod spec; token volume; whether the template changed.
type Columns = ([String; 4], String, u64, Option<i64>, Option<Box<str>>, u8);

struct Reader {
    specs: FxHashMap<i64, Arc<str>>,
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
        if rows.iter().filter_map(|row| row.3).any(|spec| !self.specs.contains_key(&spec)) {
            return Err("a pod's spec is missing".into());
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
            shared_spec: spec.and_then(|id| self.specs.get(&id)).cloned(),
            token_volume,
            template_changed: changed != 0,
        }
    }
}
