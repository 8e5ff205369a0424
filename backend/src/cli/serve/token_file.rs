//! The file beside the database that keeps the token of a server that was given none.

use std::fs::Metadata;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::cli::console;
use crate::web::random_secret;

pub fn beside(database: &Path) -> PathBuf {
    database.with_added_extension("token")
}

/// Writes a new token, unless the file is there already and is private to this user.
pub fn ensure(path: &Path) -> io::Result<()> {
    // The file appears whole and owner-only, so two servers that start at once end up with the same token.
    let absolute = std::path::absolute(path)?;
    let mut new = NamedTempFile::new_in(absolute.parent().unwrap_or(&absolute))?;
    writeln!(new, "{}", random_secret().map_err(|cause| io::Error::other(cause.to_string()))?)?;
    new.as_file().sync_all()?;
    let new = match new.persist_noclobber(path) {
        Ok(_) => return Ok(()),
        Err(refused) if refused.error.kind() == io::ErrorKind::AlreadyExists => refused.file,
        Err(refused) => return Err(refused.error),
    };
    if !is_private(&path.symlink_metadata()?, &new.as_file().metadata()?) {
        // Narrowing its mode would not help, since someone else may already have read or chosen the token.
        new.persist(path)?;
        let warning = format!("`{}` was not a file private to this user, so it has a new token", path.display());
        console::warnings(&[warning]);
    }
    Ok(())
}

/// `own` is of a file that this process has just made, and so tells which user it runs as.
#[cfg(unix)]
fn is_private(file: &Metadata, own: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    file.is_file() && file.uid() == own.uid() && file.mode() & 0o077 == 0
}

#[cfg(not(unix))]
fn is_private(file: &Metadata, _own: &Metadata) -> bool {
    file.is_file()
}
