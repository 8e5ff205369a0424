//! Decodes text, and reads the start of a stream to tell its format.

use std::io::Read;

use super::ImportError;

/// Gives UTF-8 for text in UTF-8 or, with a byte-order mark, in UTF-16.
pub fn decode(bytes: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// Reads up to `count` bytes.
pub fn peek(name: &str, bytes: &mut dyn Read, count: usize) -> Result<Vec<u8>, ImportError> {
    let mut start = Vec::with_capacity(count);
    bytes.take(count as u64).read_to_end(&mut start).map_err(|cause| ImportError::io(name, cause))?;
    Ok(start)
}
