//! Rows that snapshots share as a whole set, such as the permissions of a cluster whose RBAC has not changed.

use sha2::{Digest, Sha256};
use sqlx::{AssertSqlSafe, SqliteConnection};

use super::rows::Cell;

/// Tables whose first column is `set_id`. A snapshot has its set's id in `NAME_set`, and its digest in `NAME_digest`.
pub struct SetTables {
    pub name: &'static str,
    pub tables: &'static [&'static str],
}

/// Identifies a set by its rows.
#[derive(Default)]
pub struct SetDigest(Sha256);

impl SetDigest {
    /// Adds the rows of the next table.
    pub fn with<'a>(mut self, rows: impl IntoIterator<Item = impl AsRef<[Cell<'a>]>>) -> Self {
        let mut bytes = Vec::new();
        for row in rows {
            for cell in row.as_ref() {
                let (tag, number, text) = match cell {
                    Cell::Null => (b'n', 0, ""),
                    Cell::Integer(number) => (b'i', *number, ""),
                    Cell::Text(text) => (b't', text.len() as i64, &**text),
                };
                bytes.push(tag);
                bytes.extend_from_slice(&number.to_le_bytes());
                bytes.extend_from_slice(text.as_bytes());
            }
            self.0.update(&bytes);
            bytes.clear();
        }
        self.0.update(b"end of table");
        self
    }
}

impl SetTables {
    /// Gives the snapshot the set with this digest, in place of any that it has. If no snapshot has that set yet, this
    /// returns its id, and the caller must insert its rows.
    pub async fn assign(
        &self,
        connection: &mut SqliteConnection,
        snapshot: i64,
        digest: SetDigest,
    ) -> sqlx::Result<Option<i64>> {
        let name = self.name;
        let digest = digest.0.finalize().to_vec();
        // A snapshot that was deleted by hand leaves its set behind, so a new id is past those in the tables too.
        let last_ids: String =
            self.tables.iter().map(|table| format!(", coalesce((SELECT max(set_id) FROM {table}), 0)")).collect();
        let select = sqlx::query_as(AssertSqlSafe(format!(
            "SELECT min({name}_set) FILTER (WHERE {name}_digest = ?1), min({name}_set) FILTER (WHERE id = ?2),
                 max(coalesce(max({name}_set), 0){last_ids}) + 1
             FROM snapshot"
        )));
        let (same, earlier, unused): (Option<i64>, Option<i64>, i64) =
            select.bind(&digest).bind(snapshot).fetch_one(&mut *connection).await?;
        let update = AssertSqlSafe(format!("UPDATE snapshot SET {name}_set = ?, {name}_digest = ? WHERE id = ?"));
        sqlx::query(update).bind(same.unwrap_or(unused)).bind(digest).bind(snapshot).execute(&mut *connection).await?;
        self.delete_if_unused(connection, earlier).await?;
        Ok(same.is_none().then_some(unused))
    }

    /// Takes the set from the snapshot, and deletes it unless another has it.
    pub async fn release(&self, connection: &mut SqliteConnection, snapshot: i64) -> sqlx::Result<()> {
        let name = self.name;
        let select = sqlx::query_scalar(AssertSqlSafe(format!("SELECT {name}_set FROM snapshot WHERE id = ?")));
        let set = select.bind(snapshot).fetch_one(&mut *connection).await?;
        let update = AssertSqlSafe(format!("UPDATE snapshot SET {name}_set = NULL, {name}_digest = NULL WHERE id = ?"));
        sqlx::query(update).bind(snapshot).execute(&mut *connection).await?;
        self.delete_if_unused(connection, set).await
    }

    async fn delete_if_unused(&self, connection: &mut SqliteConnection, set: Option<i64>) -> sqlx::Result<()> {
        let Some(set) = set else { return Ok(()) };
        let name = self.name;
        for table in self.tables {
            let delete = AssertSqlSafe(format!(
                "DELETE FROM {table} WHERE set_id = ?1 AND NOT EXISTS (SELECT 1 FROM snapshot WHERE {name}_set = ?1)"
            ));
            sqlx::query(delete).bind(set).execute(&mut *connection).await?;
        }
        Ok(())
    }
}
