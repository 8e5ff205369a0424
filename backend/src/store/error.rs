//! What can go wrong with the database.

use std::io;
use std::path::PathBuf;

use sqlx::migrate::MigrateError;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot open the database `{}`: {cause}", .path.display())]
    Open { path: PathBuf, cause: OpenError },
    #[error("the database failed: {0}")]
    Sql(sqlx::Error),
    #[error("cannot write to the database, so nothing was changed; is its disk full? ({0})")]
    Unwritable(sqlx::Error),
    #[error("a stored snapshot is damaged: {0}")]
    Damaged(String),
    #[error("there is already a snapshot named `{0}`")]
    NameTaken(String),
    #[error("there is no snapshot `{0}`")]
    NoSnapshot(String),
    #[error(
        "the name `{0}` belongs to a cluster, and this snapshot does not have that cluster's `kube-system` uid; \
         upload it under another name, or with the main token"
    )]
    NameOfAnotherCluster(String),
    #[error(
        "this snapshot's cluster already has a name, and the upload token cannot change it to `{0}`; \
         leave out `cluster`, or use the main token"
    )]
    CannotRename(String),
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        if ResultCode::DISK_FULL.iter().any(|code| code.is(&error)) {
            Self::Unwritable(error)
        } else {
            Self::Sql(error)
        }
    }
}

/// One of SQLite's extended result codes.
pub struct ResultCode(&'static str);

impl ResultCode {
    pub const BUSY: Self = Self("5");
    /// `SQLITE_FULL`; and `SQLITE_IOERR_WRITE` and `SQLITE_IOERR_SHMSIZE`, which a quota or a size limit gives.
    const DISK_FULL: [Self; 3] = [Self("13"), Self("778"), Self("4874")];

    pub fn is(&self, error: &sqlx::Error) -> bool {
        error.as_database_error().and_then(|error| error.code()).is_some_and(|code| code == self.0)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("a newer version of kubereach wrote it")]
    Newer,
    #[error("it is not a regular file")]
    Special,
    #[error("it belongs to another program")]
    Foreign,
    #[error("other users can read it, and that cannot be changed: {0}")]
    Exposed(io::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Sql(#[from] sqlx::Error),
    #[error(transparent)]
    Migration(#[from] MigrateError),
}
