//! Tells JSON from YAML.

use std::io::Read;

use super::sink::Sink;
use super::{ImportError, dumps, file_name, json, yaml};

/// How much of a file is looked at.
const START: usize = 4096;

/// Gives UTF-8 for text in UTF-8 or, with a byte-order mark, in UTF-16.
pub fn decode(bytes: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

pub fn read(name: &str, bytes: &mut dyn Read, sink: &Sink) -> Result<(), ImportError> {
    let mut text = decode(bytes);
    let start = peek(name, &mut text, START)?;
    if file_name::is_cluster_name(name) {
        return dumps::cluster_name(name, &start, sink);
    }
    if start.len() < START && start.trim_ascii().is_empty() {
        // What a shell leaves when `kubectl get` fails.
        return sink.warn(format!("{name}: skipped, as it is empty"));
    }
    let (mut text, before) = (start.as_slice().chain(text), sink.documents());
    let is_named_json = name.to_ascii_lowercase().ends_with(".json");
    if json::opens(is_named_json, &start) {
        return json::read(name, &mut text, sink);
    }
    yaml::read(name, 1, &mut text, sink)?;
    // Nearly any text is YAML, so this is all that shows such a file to be damaged.
    if is_named_json && sink.documents() == before { Err(ImportError::Nothing(name.to_owned())) } else { Ok(()) }
}

/// Reads up to `count` bytes.
pub fn peek(name: &str, bytes: &mut dyn Read, count: usize) -> Result<Vec<u8>, ImportError> {
    let mut start = Vec::with_capacity(count);
    bytes.take(count as u64).read_to_end(&mut start).map_err(|cause| ImportError::io(name, cause))?;
    Ok(start)
}
