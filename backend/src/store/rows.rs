//! Inserts many rows with few statements.

use std::borrow::Cow;

use sqlx::{QueryBuilder, Sqlite, SqliteConnection};

/// About four times as fast as one row to a statement.
const ROWS_PER_STATEMENT: usize = 500;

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

/// Each row has all of the table's columns, in order, after `snapshot_id`.
pub async fn insert<'a, const N: usize>(
    connection: &mut SqliteConnection,
    table: &'static str,
    snapshot: i64,
    rows: impl Iterator<Item = [Cell<'a>; N]>,
) -> sqlx::Result<()> {
    let mut rows = rows.peekable();
    while rows.peek().is_some() {
        let mut statement = QueryBuilder::<Sqlite>::new(format!("INSERT INTO {table} "));
        statement.push_values(rows.by_ref().take(ROWS_PER_STATEMENT), |mut values, row| {
            values.push_bind(snapshot);
            for cell in row {
                match cell {
                    Cell::Null => values.push_bind(None::<i64>),
                    Cell::Integer(number) => values.push_bind(number),
                    Cell::Text(text) => values.push_bind(text.into_owned()),
                };
            }
        });
        statement.build().execute(&mut *connection).await?;
    }
    Ok(())
}
