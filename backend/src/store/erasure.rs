//! Removes the bytes of deleted and rewritten rows from the file and from its write-ahead log.
//!
//! SQLite's `secure_delete` is not enough. It does not reach the pages that an earlier release freed, or the copies
//! of rows that stay in the unused part of a page when a B-tree is rebalanced. So the file is rebuilt with `VACUUM`.

use std::time::{Duration, Instant};

use sqlx::{SqliteConnection, SqlitePool};

/// How long the log waits for its readers. Writers wait meanwhile, so this is short.
const READER_WAIT: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum ErasureError {
    #[error(
        "removed data is still in the database's files, because another connection is reading them; \
         a running server, or else the next command, erases it"
    )]
    InUse,
    #[error(
        "removed data is still in the database's files, because they could not be rewritten ({0}); \
         the next command or deletion tries again, and needs free space of up to twice the database's size"
    )]
    Sql(#[from] sqlx::Error),
}

/// Call this in the transaction that removes the rows.
pub async fn request(connection: &mut SqliteConnection) -> sqlx::Result<()> {
    sqlx::query("INSERT INTO pending_erasure DEFAULT VALUES").execute(connection).await.map(drop)
}

/// Carries out every erasure that is pending. With none pending, it only reads.
pub async fn erase(pool: &SqlitePool) -> Result<(), ErasureError> {
    let select = sqlx::query_scalar("SELECT max(id) FROM pending_erasure WHERE NOT vacuumed");
    let pending: Option<i64> = select.fetch_one(pool).await?;
    // A request that another connection makes from here on has a higher id, and stays pending.
    if let Some(last) = pending {
        sqlx::query("VACUUM").execute(pool).await?;
        sqlx::query("UPDATE pending_erasure SET vacuumed = 1 WHERE id <= ?").bind(last).execute(pool).await?;
    }
    erase_log(pool).await
}

/// The second half of an erasure. `VACUUM` writes the new pages to the log, and the old ones stay in the file
/// and earlier in the log until a checkpoint.
pub async fn erase_log(pool: &SqlitePool) -> Result<(), ErasureError> {
    let select = sqlx::query_scalar("SELECT max(id) FROM pending_erasure WHERE vacuumed");
    let pending: Option<i64> = select.fetch_one(pool).await?;
    let Some(last) = pending else { return Ok(()) };

    let mut connection = pool.acquire().await?;
    // Its short timeout must not go back to the pool.
    connection.close_on_drop();
    let truncated = truncate_log(&mut connection).await;
    connection.close().await?;
    truncated?;
    sqlx::query("DELETE FROM pending_erasure WHERE id <= ?").bind(last).execute(pool).await?;
    Ok(())
}

async fn truncate_log(connection: &mut SqliteConnection) -> Result<(), ErasureError> {
    sqlx::query("PRAGMA busy_timeout = 250").execute(&mut *connection).await?;
    let start = Instant::now();
    // SQLite does not wait for another connection's checkpoint, whatever the timeout, so this has to try again.
    while start.elapsed() < READER_WAIT {
        let is_blocked: bool =
            sqlx::query_scalar("PRAGMA wal_checkpoint(TRUNCATE)").fetch_one(&mut *connection).await?;
        if !is_blocked {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Err(ErasureError::InUse)
}
