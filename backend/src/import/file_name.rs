//! What a file's name says of it, and which files are passed over.

use std::path::{Component, Path};

use super::ImportError;
use super::sink::Sink;

const EXTENSIONS: [&str; 12] =
    ["json", "jsonl", "ndjson", "yaml", "yml", "gz", "tgz", "zst", "zstd", "tzst", "tar", "zip"];

fn has_part(path: &Path, test: impl Fn(&[u8]) -> bool) -> bool {
    path.components().any(|part| matches!(part, Component::Normal(name) if test(name.as_encoded_bytes())))
}

/// What macOS, Git, an editor or the kubelet leaves beside people's files, and never holds objects of its own.
pub fn is_clutter(path: &Path) -> bool {
    const STARTS: [&str; 6] = ["__MACOSX", "._", ".DS_Store", ".git", ".#", ".."];
    has_part(path, |name| STARTS.iter().any(|start| name.starts_with(start.as_bytes())))
}

/// Whether the path is hidden. One that is not mere clutter is reported.
pub fn is_passed_over(name: &str, path: &Path, sink: &Sink) -> Result<bool, ImportError> {
    let (is_clutter, is_hidden) = (is_clutter(path), has_part(path, |name| name.starts_with(b".")));
    if is_hidden && !is_clutter {
        sink.warn(format!("{name}: skipped, as it is hidden"))?;
    }
    Ok(is_hidden || is_clutter)
}

pub fn skip_special(name: &str, sink: &Sink) -> Result<(), ImportError> {
    sink.warn(format!("{name}: skipped, as it is a link or a special file"))
}

pub fn has_known_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

/// Whether a file found in a folder or an archive is to be read. One that is not is reported.
pub fn is_wanted(name: &str, sink: &Sink) -> Result<bool, ImportError> {
    let wanted = has_known_extension(Path::new(name)) || is_cluster_name(name);
    if !wanted {
        sink.warn(format!("{name}: skipped, as its name is not that of a JSON file, a YAML file or an archive"))?;
    }
    Ok(wanted)
}

/// rbac-police's script writes the cluster's name to a file of its own.
pub fn is_cluster_name(file: &str) -> bool {
    file.ends_with("cluster_name") && stem(file) == "cluster_name"
}

/// The file's own name, without its folders and without the extensions that say how it is written and packed.
pub fn stem(path: &str) -> &str {
    let mut name = path.rsplit(['/', '\\']).next().unwrap_or(path);
    while let Some((stem, _)) = name.rsplit_once('.').filter(|_| has_known_extension(Path::new(name))) {
        name = stem;
    }
    name
}
