//! A snapshot's objects: the truth from which everything else is derived.

use std::sync::Arc;

use indexmap::IndexSet;
use sqlx::{Row, SqliteConnection};

use super::StoreError;
use super::rows::{insert, row};
use crate::cluster::{Cluster, Key, Object, Origin, Overlay};

/// How many objects are read from the database at a time.
const PAGE: i64 = 2000;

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

pub async fn load(connection: &mut SqliteConnection, snapshot: i64, overlay: &mut Overlay) -> Result<(), StoreError> {
    let specs: Vec<String> = sqlx::query_scalar("SELECT json FROM pod_spec WHERE snapshot_id = ? ORDER BY id")
        .bind(snapshot)
        .fetch_all(&mut *connection)
        .await?;
    let specs: Vec<Arc<str>> = specs.into_iter().map(Arc::from).collect();
    let mut words: [Arc<str>; 4] = Default::default();
    for page in 0.. {
        let rows = sqlx::query(
            "SELECT kind, api_group, namespace, file, name, line, json, pod_spec_id, token_volume, template_changed
             FROM object WHERE snapshot_id = ? AND id >= ? ORDER BY id LIMIT ?",
        );
        let rows = rows.bind(snapshot).bind(page * PAGE).bind(PAGE).fetch_all(&mut *connection).await?;
        for row in &rows {
            // Rows that follow one another mostly share these.
            for (column, word) in words.iter_mut().enumerate() {
                let text: &str = row.try_get(column)?;
                if text != &**word {
                    *word = text.into();
                }
            }
            let [kind, group, namespace, file] = words.clone();
            let object = Object {
                key: Key { kind, group, namespace, name: row.try_get("name")? },
                origin: Origin { file, line: row.try_get::<i64, _>("line")? as u64 },
                json: row.try_get::<&str, _>("json")?.into(),
                shared_spec: row
                    .try_get::<Option<u32>, _>("pod_spec_id")?
                    .and_then(|id| specs.get(id as usize))
                    .cloned(),
                token_volume: row.try_get::<Option<&str>, _>("token_volume")?.map(Box::from),
                template_changed: row.try_get("template_changed")?,
            };
            overlay.restore(object).map_err(|cause| StoreError::Damaged(cause.to_string()))?;
        }
        if (rows.len() as i64) < PAGE {
            break;
        }
    }
    Ok(())
}
