//! Where objects are read from.

use std::fs::File;
use std::path::PathBuf;

pub enum Input {
    /// A file, a folder or an archive.
    Path(PathBuf),
    Stdin,
    /// An open file, such as an upload, and the name that it came under.
    File(String, File),
    Bytes(&'static str, &'static [u8]),
}

impl Input {
    pub fn name(&self) -> String {
        match self {
            Self::Path(path) => path.display().to_string(),
            Self::Stdin => "standard input".to_owned(),
            Self::File(name, _) => name.clone(),
            Self::Bytes(name, _) => (*name).to_owned(),
        }
    }
}
