//! Opens the database file: makes it, checks that it is ours, keeps others out of it, and migrates it.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions};
use sqlx::{ConnectOptions, Connection, SqliteConnection, SqlitePool};

use super::error::{OpenError, ResultCode};
use super::migrations::MIGRATIONS;

/// Takes the write lock at once, so that a transaction never fails halfway for want of it.
pub const WRITE: &str = "BEGIN IMMEDIATE";

/// How long a writer waits for another, which may be storing a large cluster.
const BUSY_TIMEOUT: Duration = Duration::from_secs(600);
/// The write-ahead log grows to the size of an import, and is then cut back to this many bytes.
const LOG_KEPT: u64 = 16 << 20;
/// Of a new file, in bytes. Each page is a write to the log and then another to the file.
const PAGE_SIZE: u32 = 16 << 10;

pub async fn open(path: &Path, create: bool) -> Result<SqlitePool, OpenError> {
    if !path.exists() {
        let mut options = std::fs::OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.write(true).create(create).open(path)?;
    }
    // SQLite keeps its log beside the file that a link leads to.
    let path = path.canonicalize()?;
    if !path.is_file() {
        return Err(OpenError::Special);
    }
    let options = SqliteConnectOptions::new().filename(&path).busy_timeout(BUSY_TIMEOUT);

    // The last writer to leave folds a log into the file, which would change a file that is to be refused.
    let mut probe = options.clone().read_only(beside(&path, "-wal").exists()).connect().await?;
    let current = is_current(&mut probe).await;
    probe.close().await?;
    let current = current?;

    #[cfg(unix)]
    ["", "-wal", "-shm"].iter().try_for_each(|end| keep_private(&beside(&path, end))).map_err(OpenError::Exposed)?;
    let pool = connect(options).await?;
    if !current {
        // sqlx takes no lock on SQLite, and another process may be about to apply the same migrations.
        let mut transaction = pool.begin_with(WRITE).await?;
        MIGRATIONS.run_direct(None, &mut *transaction, false).await?;
        transaction.commit().await?;
    }
    Ok(pool)
}

fn beside(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

/// Whether the database has every migration. It only reads.
async fn is_current(connection: &mut SqliteConnection) -> Result<bool, OpenError> {
    let tables: Vec<String> = sqlx::query_scalar("SELECT name FROM sqlite_schema").fetch_all(&mut *connection).await?;
    if !tables.iter().any(|table| table == "_sqlx_migrations") {
        return if tables.is_empty() { Ok(false) } else { Err(OpenError::Foreign) };
    }
    let applied: Vec<(i64, Vec<u8>)> =
        sqlx::query_as("SELECT version, checksum FROM _sqlx_migrations ORDER BY version").fetch_all(connection).await?;
    let known = |(version, checksum): &(i64, Vec<u8>)| {
        MIGRATIONS.iter().any(|ours| ours.version == *version && *ours.checksum == **checksum)
    };
    match applied.iter().position(|migration| !known(migration)) {
        None => Ok(applied.len() == MIGRATIONS.iter().len()),
        Some(0) => Err(OpenError::Foreign),
        Some(_) => Err(OpenError::Newer),
    }
}

/// A copy or a restored backup is often readable by all. SQLite gives a new log the mode of the database.
#[cfg(unix)]
fn keep_private(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let restricted = path.metadata().and_then(|metadata| match metadata.permissions().mode() {
        mode if mode & 0o077 == 0 => Ok(()),
        mode => std::fs::set_permissions(path, PermissionsExt::from_mode(mode & 0o700)),
    });
    restricted.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// When two processes switch a new file to write-ahead logging at once, SQLite turns one away without waiting.
async fn connect(options: SqliteConnectOptions) -> sqlx::Result<SqlitePool> {
    let options = options.page_size(PAGE_SIZE);
    let options = options.journal_mode(SqliteJournalMode::Wal).pragma("journal_size_limit", LOG_KEPT.to_string());
    let start = std::time::Instant::now();
    loop {
        match SqlitePoolOptions::new().acquire_timeout(BUSY_TIMEOUT).connect_with(options.clone()).await {
            Err(error) if ResultCode::BUSY.is(&error) && start.elapsed() < BUSY_TIMEOUT => {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            outcome => return outcome,
        }
    }
}
