//! Reads the files of a folder, by name.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::sink::Sink;
use super::{ImportError, Input, archive, file_name, skipped};
use crate::model::{Unread, UnreadReason};

/// The files and folders that are inputs of their own. They are read then, so a folder that skips one loses nothing.
pub struct ExplicitInputs(BTreeSet<PathBuf>);

impl ExplicitInputs {
    pub fn new(inputs: &[Input]) -> Self {
        let paths = inputs.iter().filter_map(|input| match input {
            Input::Path(path) => path.canonicalize().ok(),
            _ => None,
        });
        Self(paths.collect())
    }

    fn has(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|path| self.0.contains(&path))
    }
}

pub fn read(folder: &Path, explicit: &ExplicitInputs, sink: &Sink) -> Result<(), ImportError> {
    let folder_name = folder.display().to_string();
    let within = |path: &Path| path.strip_prefix(folder).unwrap_or(path).to_owned();
    let is_left_out = |path: &Path| {
        let relative = within(path);
        file_name::is_clutter(&relative) || (file_name::is_hidden(&relative) && explicit.has(path))
    };
    let mut entries = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().min_depth(1).into_iter();
    while let Some(entry) = entries.next() {
        sink.input_limits().entries.spend(1).map_err(|cause| ImportError::refused(&folder_name, cause))?;
        let entry = match entry {
            Ok(entry) => entry,
            Err(cause) if cause.path().is_some_and(is_left_out) => continue,
            Err(cause) if cause.path().is_some_and(|path| file_name::is_hidden(&within(path))) => {
                // Tools leave links to nothing and loops in their hidden folders, and those hold no objects.
                if cause.io_error().is_some_and(|cause| cause.kind() != ErrorKind::NotFound) {
                    let name = cause.path().unwrap_or(folder).display().to_string();
                    sink.unread(Unread::new(&name, UnreadReason::Inaccessible))?;
                }
                continue;
            }
            Err(cause) => return Err(ImportError::io(&folder_name, cause.into())),
        };
        if entry.file_type().is_dir() {
            if is_left_out(entry.path()) {
                entries.skip_current_dir();
            }
            continue;
        }
        if is_left_out(entry.path()) {
            continue;
        }
        let name = entry.path().display().to_string();
        if !entry.file_type().is_file() {
            skipped::special(&name, sink)?;
            continue;
        }
        match (file_name::why_skipped(&within(entry.path())), File::open(entry.path())) {
            (None, Ok(file)) => archive::read_file(&name, file, sink)?,
            (None, Err(cause)) => return Err(ImportError::io(&name, cause)),
            (Some(_), _) if explicit.has(entry.path()) => {}
            (Some(skip), Ok(mut file)) => skipped::file(&name, skip, &mut file, sink)?,
            (Some(_), Err(_)) => sink.unread(Unread::new(&name, UnreadReason::Inaccessible))?,
        }
    }
    Ok(())
}
