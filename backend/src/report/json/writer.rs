//! Writes JSON that is safe to print.

use std::io::{self, Write};

use serde::Serialize;

use crate::report::text::is_hostile;

pub fn write(mut output: impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(Escaping(&mut output), value)?;
    writeln!(output)
}

/// serde_json leaves DEL, the C1 controls and the bidirectional overrides as they are. It writes whole characters.
struct Escaping<W>(W);

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().all(|&byte| byte < 0x7f) {
            self.0.write_all(bytes)?;
        } else {
            for c in str::from_utf8(bytes).map_err(io::Error::other)?.chars() {
                if is_hostile(c) { write!(self.0, "\\u{:04x}", u32::from(c))? } else { write!(self.0, "{c}")? }
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
