//! Content that snapshots share row by row, such as an object that has not changed.
//!
//! The content tables have no index but their id, since one would double their size and slow a large import. A
//! snapshot finds what it can share by reading the content of the snapshots before and after it in its cluster.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};

use rustc_hash::FxHashMap;
use serde_json::Value;
use sqlx::{AssertSqlSafe, SqliteConnection};

use super::json_column::to_json;
use super::rows::{self, Cell, ROWS_PER_STATEMENT};

/// How many rows of content are read at a time.
const PAGE: usize = 2048;

/// A table of content. Its first column is `id`.
pub struct ContentTable {
    pub name: &'static str,
    /// The others, in order.
    pub columns: &'static [&'static str],
    /// The table that has each snapshot's own rows.
    pub referrer: &'static str,
    /// Its column that has the id of the content.
    pub reference: &'static str,
}

impl ContentTable {
    async fn ids_of(&self, connection: &mut SqliteConnection, snapshots: &[i64]) -> sqlx::Result<BTreeSet<i64>> {
        let Self { referrer, reference, .. } = self;
        let select = sqlx::query_scalar(AssertSqlSafe(format!(
            "SELECT json_group_array(DISTINCT {reference}) FROM {referrer}
             WHERE snapshot_id IN (SELECT value FROM json_each(?)) AND {reference} IS NOT NULL"
        )));
        parse(select.bind(to_json(&snapshots)).fetch_one(connection).await?)
    }

    /// Each row's id, and then its columns.
    async fn read(&self, connection: &mut SqliteConnection, ids: &[i64]) -> sqlx::Result<Vec<(i64, Vec<Value>)>> {
        let select = sqlx::query_scalar(AssertSqlSafe(format!(
            "SELECT json_group_array(json_array(id, json_array({}))) FROM {}
             WHERE id IN (SELECT value FROM json_each(?))",
            self.columns.join(", "),
            self.name
        )));
        parse(select.bind(to_json(&ids)).fetch_one(connection).await?)
    }

    async fn delete_if_unused(&self, connection: &mut SqliteConnection, ids: &BTreeSet<i64>) -> sqlx::Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let Self { name, referrer, reference, .. } = self;
        let delete = AssertSqlSafe(format!(
            "DELETE FROM {name} WHERE id IN (SELECT value FROM json_each(?) EXCEPT SELECT {reference} FROM {referrer})"
        ));
        sqlx::query(delete).bind(to_json(ids)).execute(connection).await.map(drop)
    }
}

fn parse<T: serde::de::DeserializeOwned>(json: String) -> sqlx::Result<T> {
    serde_json::from_str(&json).map_err(|cause| sqlx::Error::Decode(cause.into()))
}

/// Deletes the snapshots' own rows, and the content that no other snapshot has.
pub async fn delete(connection: &mut SqliteConnection, snapshots: &[i64], tables: &[ContentTable]) -> sqlx::Result<()> {
    let mut released = Vec::new();
    for table in tables {
        released.push(table.ids_of(connection, snapshots).await?);
    }
    for (table, ids) in tables.iter().zip(released) {
        rows::delete(connection, table.referrer, snapshots).await?;
        table.delete_if_unused(connection, &ids).await?;
    }
    Ok(())
}

/// Writes one snapshot's content to one table.
pub struct ContentWriter<'a> {
    table: &'static ContentTable,
    snapshot: i64,
    /// Their keys are random, so whoever writes an object cannot make it pass for another.
    hashers: [RandomState; 2],
    /// The id of each row, by its two hashes.
    known: FxHashMap<[u64; 2], i64>,
    last_id: i64,
    /// The cells of the new rows that are yet to be written.
    pending: Vec<Cell<'a>>,
    /// The content that the snapshot had before, and has not got again.
    released: BTreeSet<i64>,
}

impl<'a> ContentWriter<'a> {
    pub async fn new(
        connection: &mut SqliteConnection,
        table: &'static ContentTable,
        snapshot: i64,
    ) -> sqlx::Result<Self> {
        let select = sqlx::query_scalar(AssertSqlSafe(format!("SELECT coalesce(max(id), 0) FROM {}", table.name)));
        let mut writer = Self {
            table,
            snapshot,
            hashers: Default::default(),
            known: FxHashMap::default(),
            last_id: select.fetch_one(&mut *connection).await?,
            pending: Vec::new(),
            released: table.ids_of(connection, &[snapshot]).await?,
        };
        let neighbours = neighbours(connection, snapshot).await?;
        let of_neighbours = table.ids_of(connection, &neighbours).await?;
        let ids: Vec<i64> = of_neighbours.union(&writer.released).copied().collect();
        for page in ids.chunks(PAGE) {
            for (id, values) in table.read(connection, page).await? {
                let hashes = writer.hashes(&Vec::from_iter(values.into_iter().map(Cell::from)));
                writer.known.entry(hashes).or_insert(id);
            }
        }
        Ok(writer)
    }

    fn hashes(&self, content: &[Cell<'_>]) -> [u64; 2] {
        self.hashers.each_ref().map(|hasher| hasher.hash_one(content))
    }

    /// The content is added if it is new.
    pub fn id_of<const N: usize>(&mut self, content: [Cell<'a>; N]) -> i64 {
        let id = *self.known.entry(self.hashes(&content)).or_insert_with(|| {
            self.last_id += 1;
            self.pending.push(self.last_id.into());
            self.pending.extend(content);
            self.last_id
        });
        self.released.remove(&id);
        id
    }

    /// Replaces the snapshot's own rows. Each is given as its columns between the snapshot's id and the content's,
    /// and its content.
    pub async fn replace<const OWN: usize, const N: usize>(
        mut self,
        connection: &mut SqliteConnection,
        rows: impl Iterator<Item = ([Cell<'a>; OWN], [Cell<'a>; N])>,
    ) -> sqlx::Result<()> {
        let referrer = self.table.referrer;
        rows::delete(connection, referrer, &[self.snapshot]).await?;
        let mut rows = rows.fuse();
        let statements = std::iter::from_fn(|| {
            if self.pending.len() >= ROWS_PER_STATEMENT * (N + 1) {
                return self.take_pending();
            }
            let mut cells = Vec::new();
            for (own, content) in rows.by_ref().take(ROWS_PER_STATEMENT) {
                cells.extend(own);
                cells.push(self.id_of(content).into());
            }
            rows::statement(referrer, Some(self.snapshot), OWN + 1, cells)
        });
        rows::execute(connection, statements).await?;
        self.finish(connection).await
    }

    /// Call this once the snapshot's own rows are written.
    pub async fn finish(mut self, connection: &mut SqliteConnection) -> sqlx::Result<()> {
        rows::execute(connection, std::iter::from_fn(|| self.take_pending())).await?;
        self.table.delete_if_unused(connection, &self.released).await
    }

    fn take_pending(&mut self) -> Option<rows::Statement> {
        let width = self.table.columns.len() + 1;
        let count = self.pending.len().min(ROWS_PER_STATEMENT * width);
        rows::statement(self.table.name, None, width, self.pending.drain(..count).collect())
    }
}

/// The snapshots of the same cluster that were imported just before and just after this one.
async fn neighbours(connection: &mut SqliteConnection, snapshot: i64) -> sqlx::Result<Vec<i64>> {
    let select = sqlx::query_as(
        "SELECT max(id) FILTER (WHERE id < ?1), min(id) FILTER (WHERE id > ?1) FROM snapshot
         WHERE cluster_id = (SELECT cluster_id FROM snapshot WHERE id = ?1)",
    );
    let (before, after): (Option<i64>, Option<i64>) = select.bind(snapshot).fetch_one(connection).await?;
    Ok(before.into_iter().chain(after).collect())
}
