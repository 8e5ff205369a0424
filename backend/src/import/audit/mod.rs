//! Reads audit logs into a table of uses. Request and response bodies are passed over, and never held as values.
//!
//! `detect` knows a log by its content. `lines` and `documents` cut it into records, `record`, `gke` and `aks` find the
//! requests in those, and `tally` counts each request once. `repeats` is a faster way for most lines.

#[cfg(any(test, fuzzing))]
pub mod agreement;
mod aks;
mod detect;
mod documents;
mod gke;
mod lines;
mod record;
mod repeats;
mod request;
mod tally;

use std::io::{self, Read};

pub use detect::{START, is_log};
pub use tally::Tally;

use super::ImportError;
use super::sink::Sink;
use tally::NO_REQUEST;

/// `start` is the beginning of `text`, for which [`is_log`] is true.
pub fn read(file: &str, start: &[u8], text: &mut dyn Read, sink: &Sink) -> Result<(), ImportError> {
    sink.recognized();
    let mut tally = sink.audit_log();
    let tally = tally.get_or_insert_default();
    let mut text = UpToCut { text, is_cut: false };
    if detect::has_a_record_on_each_line(start) {
        lines::read(file, &mut text, tally, sink)?;
    } else {
        documents::read(file, &mut text, tally, sink)?;
    }
    if text.is_cut {
        sink.report_cut_log(file)?;
    }
    if !tally.end_file() {
        sink.warn(format!("{file}: {NO_REQUEST}"))?;
        tally.without_requests.get_or_insert_with(|| file.to_owned());
    }
    Ok(())
}

/// Ends where a compressed log does that was copied while it was being written.
struct UpToCut<'a> {
    text: &'a mut dyn Read,
    is_cut: bool,
}

impl Read for UpToCut<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.text.read(buffer) {
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
                self.is_cut = true;
                Ok(0)
            }
            read => read,
        }
    }
}
