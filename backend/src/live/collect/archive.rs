//! Writes the .tar.gz. It grows in files that have no name, so that a run which fails or is killed leaves nothing.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value;
use tempfile::{NamedTempFile, tempfile_in};

pub struct Archive {
    tar: tar::Builder<GzEncoder<File>>,
    target: PathBuf,
    /// The target's, since the system's temporary folder may be in memory, or on another file system.
    folder: PathBuf,
}

/// A `List` with one object on each line. It waits on disk, as a tar entry begins with its size.
pub struct List {
    file: BufWriter<File>,
    pub objects: usize,
}

impl Archive {
    pub fn create(target: &Path) -> io::Result<Self> {
        if target.as_os_str() == "-" || target.metadata().is_ok_and(|existing| !existing.is_file()) {
            return Err(io::Error::other("the output must be a regular file"));
        }
        // A link stays, and what it points to is replaced.
        let target = target.canonicalize().or_else(|_| std::path::absolute(target))?;
        let folder = target.parent().unwrap_or(&target).to_owned();
        let tar = tar::Builder::new(GzEncoder::new(tempfile_in(&folder)?, Compression::default()));
        Ok(Self { tar, target, folder })
    }

    pub fn new_list(&self) -> io::Result<List> {
        let mut file = BufWriter::new(tempfile_in(&self.folder)?);
        file.write_all(br#"{"apiVersion":"v1","kind":"List","items":["#)?;
        Ok(List { file, objects: 0 })
    }

    pub fn add_list(&mut self, name: &str, mut list: List) -> io::Result<()> {
        list.file.write_all(b"\n]}\n")?;
        let mut file = list.file.into_inner()?;
        let size = file.stream_position()?;
        file.rewind()?;
        self.add(name, size, file)
    }

    pub fn add_document(&mut self, name: &str, document: &Value) -> io::Result<()> {
        let text = format!("{document:#}\n");
        self.add(name, text.len() as u64, text.as_bytes())
    }

    fn add(&mut self, name: &str, size: u64, content: impl io::Read) -> io::Result<()> {
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        header.set_mode(0o600);
        self.tar.append_data(&mut header, format!("{name}.json"), content)
    }

    /// Puts the whole file in place at once. Like any temporary file, only its owner can read it.
    pub fn finish(self) -> io::Result<()> {
        let mut whole = self.tar.into_inner()?.finish()?;
        whole.rewind()?;
        let mut named = NamedTempFile::new_in(&self.folder)?;
        io::copy(&mut whole, named.as_file_mut())?;
        named.as_file().sync_all()?;
        named.persist(&self.target)?;
        Ok(())
    }
}

impl List {
    pub fn push(&mut self, object: &Value) -> io::Result<()> {
        self.file.write_all(if self.objects == 0 { b"\n".as_slice() } else { b",\n" })?;
        self.objects += 1;
        Ok(serde_json::to_writer(&mut self.file, object)?)
    }
}
