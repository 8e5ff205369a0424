//! Opens gzip, tar and zip. Entries are read as streams, and their paths are only ever names in messages.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;

use flate2::read::MultiGzDecoder;

use super::sink::Sink;
use super::{ImportError, read_text};

const GZIP: &[u8] = b"\x1f\x8b";
const ZIP: [&[u8]; 2] = [b"PK\x03\x04", b"PK\x05\x06"];
/// A tar header says `ustar` at this offset.
const TAR_MARK: std::ops::Range<usize> = 257..262;
/// How many archives may lie within one another, counting gzip and tar apart. An archive can contain itself.
const MAX_LAYERS: usize = 6;
const EXTENSIONS: [&str; 9] = ["json", "jsonl", "ndjson", "yaml", "yml", "gz", "tgz", "tar", "zip"];

pub fn read_file(name: &str, mut file: File, sink: &Sink) -> Result<(), ImportError> {
    // A pipe cannot seek, so a zip from one goes through a temporary file.
    if file.metadata().is_ok_and(|file| file.is_file()) {
        let start = peek(name, &mut file, ZIP[0].len())?;
        file.rewind().map_err(|cause| ImportError::io(name, cause))?;
        if ZIP.contains(&start.as_slice()) {
            return read_zip(name, file, sink, 0);
        }
    }
    read_stream(name, &mut file, sink)
}

pub fn read_stream(name: &str, bytes: &mut dyn Read, sink: &Sink) -> Result<(), ImportError> {
    unpack(name, bytes, sink, 0)
}

fn unpack(name: &str, bytes: &mut dyn Read, sink: &Sink, layers: usize) -> Result<(), ImportError> {
    let unreadable = |cause| ImportError::io(name, cause);
    if layers > MAX_LAYERS {
        return Err(unreadable(io::Error::other(format!("archives are nested more than {MAX_LAYERS} deep"))));
    }
    let start = peek(name, bytes, TAR_MARK.end)?;
    let mut bytes = start.as_slice().chain(bytes);
    if start.starts_with(GZIP) {
        let mut unzipped = MultiGzDecoder::new(bytes);
        unpack(name, &mut unzipped, sink, layers + 1)?;
        // The checksum comes last, after the end of a tar.
        io::copy(&mut unzipped, &mut io::sink()).map(drop).map_err(unreadable)
    } else if ZIP.iter().any(|magic| start.starts_with(magic)) {
        let mut spool = tempfile::tempfile().map_err(unreadable)?;
        io::copy(&mut bytes, &mut spool).map_err(unreadable)?;
        read_zip(name, spool, sink, layers)
    } else if start.get(TAR_MARK) == Some(b"ustar") {
        read_tar(name, &mut bytes, sink, layers)
    } else {
        read_text(name, &mut bytes, sink)
    }
}

fn read_tar(name: &str, bytes: &mut dyn Read, sink: &Sink, layers: usize) -> Result<(), ImportError> {
    let unreadable = |cause| ImportError::io(name, cause);
    for entry in tar::Archive::new(bytes.chain(CutShort)).entries().map_err(unreadable)? {
        let mut entry = entry.map_err(unreadable)?;
        let path = entry.path().map_err(unreadable)?.into_owned();
        let kind = entry.header().entry_type();
        if kind.is_file() {
            read_entry(name, &path, &mut entry, sink, layers)?;
        } else if kind.is_symlink() || kind.is_hard_link() {
            skip_link(name, &path, sink)?;
        }
    }
    Ok(())
}

/// Follows the bytes of a tar. A whole one has a block of zeros before this, and its reader stops there.
struct CutShort;

impl Read for CutShort {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::ErrorKind::UnexpectedEof.into())
    }
}

fn skip_link(archive: &str, path: &Path, sink: &Sink) -> Result<(), ImportError> {
    sink.warn(format!("{archive}/{}: skipped, as it is a link", path.display()))
}

fn read_zip(name: &str, file: File, sink: &Sink, layers: usize) -> Result<(), ImportError> {
    let unreadable = |cause: zip::result::ZipError| ImportError::io(name, cause.into());
    let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(|cause| {
        ImportError::io(name, io::Error::other(format!("the archive is cut short or damaged ({cause})")))
    })?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(unreadable)?;
        let path = entry.mangled_name().map_err(unreadable)?;
        if entry.is_file() {
            read_entry(name, &path, &mut entry, sink, layers)?;
        } else if entry.is_symlink() {
            skip_link(name, &path, sink)?;
        }
    }
    Ok(())
}

fn read_entry(archive: &str, path: &Path, bytes: &mut dyn Read, sink: &Sink, layers: usize) -> Result<(), ImportError> {
    let name = format!("{archive}/{}", path.strip_prefix(".").unwrap_or(path).display());
    if !is_hidden(path) && is_wanted(&name, sink)? { unpack(&name, bytes, sink, layers + 1) } else { Ok(()) }
}

/// Version control's and macOS's own files: `.git`, `.DS_Store`, `._pods.json` and `__MACOSX`.
pub fn is_hidden(path: &Path) -> bool {
    path.components().any(|part| {
        matches!(part, std::path::Component::Normal(name) if name == "__MACOSX" || name.as_encoded_bytes().starts_with(b"."))
    })
}

pub fn has_known_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

/// Whether a file found in a folder or an archive is to be read. One that is not is reported.
pub fn is_wanted(name: &str, sink: &Sink) -> Result<bool, ImportError> {
    let wanted = has_known_extension(Path::new(name));
    if !wanted {
        sink.warn(format!("{name}: skipped, as its name is not that of a JSON file, a YAML file or an archive"))?;
    }
    Ok(wanted)
}

/// Reads up to `count` bytes.
pub fn peek(name: &str, bytes: &mut dyn Read, count: usize) -> Result<Vec<u8>, ImportError> {
    let mut start = Vec::with_capacity(count);
    bytes.take(count as u64).read_to_end(&mut start).map_err(|cause| ImportError::io(name, cause))?;
    Ok(start)
}
