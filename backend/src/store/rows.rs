//! Inserts and deletes many rows with few statements.

use std::borrow::Cow;

use futures_util::future::join;
use serde_json::Value;
use sqlx::query::Query;
use sqlx::sqlite::SqliteArguments;
use sqlx::{AssertSqlSafe, Sqlite, SqliteConnection};

use super::json_column::to_json;

/// About four times as fast as one row to a statement.
pub const ROWS_PER_STATEMENT: usize = 500;

pub type Statement = Query<'static, Sqlite, SqliteArguments>;

#[derive(Hash)]
pub enum Cell<'a> {
    Null,
    Integer(i64),
    Text(Cow<'a, str>),
}

impl From<usize> for Cell<'_> {
    fn from(number: usize) -> Self {
        Self::Integer(number as i64)
    }
}

impl From<i64> for Cell<'_> {
    fn from(number: i64) -> Self {
        Self::Integer(number)
    }
}

impl From<bool> for Cell<'_> {
    fn from(flag: bool) -> Self {
        Self::Integer(flag.into())
    }
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Cell<'_> {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

/// From one of the values of SQLite's `json_array`.
impl From<Value> for Cell<'_> {
    fn from(value: Value) -> Self {
        match value {
            Value::String(text) => text.into(),
            other => other.as_i64().into(),
        }
    }
}

impl<'a, T: Into<Cell<'a>>> From<Option<T>> for Cell<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// Makes a row from values of mixed types.
macro_rules! row {
    ($($value:expr),+ $(,)?) => { [$($crate::store::rows::Cell::from($value)),+] };
}
pub(super) use row;

/// Each row has all of the table's columns, in order, after the id of the snapshot, set or cluster that is its `owner`.
pub async fn insert<'a, const N: usize>(
    connection: &mut SqliteConnection,
    table: &'static str,
    owner: i64,
    rows: impl Iterator<Item = [Cell<'a>; N]>,
) -> sqlx::Result<()> {
    let mut rows = rows.fuse();
    let next = || statement(table, Some(owner), N, rows.by_ref().take(ROWS_PER_STATEMENT).flatten().collect());
    execute(connection, std::iter::from_fn(next)).await
}

pub async fn execute(
    connection: &mut SqliteConnection,
    mut statements: impl Iterator<Item = Statement>,
) -> sqlx::Result<()> {
    let mut next = statements.next();
    while let Some(statement) = next {
        // SQLite works on a thread of its own, so the next rows are made meanwhile.
        let (done, following) = join(statement.execute(&mut *connection), async { statements.next() }).await;
        done?;
        next = following;
        crate::interrupt::check();
    }
    Ok(())
}

/// Inserts rows of `width` cells each, after the `owner` if there is one. Without cells there is no statement.
pub fn statement(table: &'static str, owner: Option<i64>, width: usize, cells: Vec<Cell<'_>>) -> Option<Statement> {
    let owner = owner.map(|owner| format!("{owner},")).unwrap_or_default();
    let row = format!("({owner}?{})", ",?".repeat(width - 1));
    let others = format!(",{row}").repeat((cells.len() / width).checked_sub(1)?);
    // A failure undoes the whole transaction, so SQLite is spared the journal that would undo one statement.
    let insert = sqlx::query(AssertSqlSafe(format!("INSERT OR FAIL INTO {table} VALUES {row}{others}")));
    Some(cells.into_iter().fold(insert, |insert, cell| match cell {
        Cell::Null => insert.bind(None::<i64>),
        Cell::Integer(number) => insert.bind(number),
        Cell::Text(text) => insert.bind(text.into_owned()),
    }))
}

pub async fn delete(connection: &mut SqliteConnection, table: &'static str, snapshots: &[i64]) -> sqlx::Result<()> {
    let delete = AssertSqlSafe(format!("DELETE FROM {table} WHERE snapshot_id IN (SELECT value FROM json_each(?))"));
    sqlx::query(delete).bind(to_json(&snapshots)).execute(connection).await.map(drop)
}
