//! What a file's name says of it, and which files are skipped.

use std::path::{Component, Path};

const EXTENSIONS: [&str; 12] =
    ["json", "jsonl", "ndjson", "yaml", "yml", "gz", "tgz", "zst", "zstd", "tzst", "tar", "zip"];

/// Why a file in a folder or an archive is not read.
#[derive(Clone, Copy)]
pub enum Skip {
    /// Its name, or that of a folder above it, starts with a dot.
    Hidden,
    OtherExtension,
}

fn has_part(path: &Path, test: impl Fn(&[u8]) -> bool) -> bool {
    path.components().any(|part| matches!(part, Component::Normal(name) if test(name.as_encoded_bytes())))
}

/// What macOS, Git, an editor or the kubelet leaves beside people's files, and never holds objects of its own.
pub fn is_clutter(path: &Path) -> bool {
    const STARTS: [&str; 5] = ["__MACOSX", "._", ".DS_Store", ".#", ".."];
    let is_swap_file = |name: &[u8]| name.starts_with(b".") && name.ends_with(b".swp");
    has_part(path, |name| {
        name == b".git" || is_swap_file(name) || STARTS.iter().any(|start| name.starts_with(start.as_bytes()))
    })
}

pub fn is_hidden(path: &Path) -> bool {
    has_part(path, |name| name.starts_with(b"."))
}

/// `path` is relative to the folder or archive that was given.
pub fn why_skipped(path: &Path) -> Option<Skip> {
    if is_hidden(path) {
        Some(Skip::Hidden)
    } else if has_known_extension(path) || is_cluster_name(&path.to_string_lossy()) {
        None
    } else {
        Some(Skip::OtherExtension)
    }
}

pub fn has_known_extension(path: &Path) -> bool {
    has_extension(path, &EXTENSIONS)
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}

/// rbac-police's script writes the cluster's name to a file of its own.
pub fn is_cluster_name(file: &str) -> bool {
    file.ends_with("cluster_name") && stem(file) == "cluster_name"
}

/// The file's own name, without its folders and without the extensions that say how it is written and packed.
pub fn stem(path: &str) -> &str {
    let mut name = path.rsplit(['/', '\\']).next().unwrap_or(path);
    while has_known_extension(Path::new(name))
        && let Some((stem, _)) = name.rsplit_once('.')
    {
        name = stem;
    }
    name
}
