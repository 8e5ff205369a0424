//! Writes JSON that is safe to print.

use std::io::{self, BufWriter, Write};

use serde::Serialize;

use crate::report::escape::is_hostile;

pub fn write(output: impl Write, value: &impl Serialize) -> io::Result<()> {
    let mut output = BufWriter::with_capacity(1 << 16, Escaping(output));
    serde_json::to_writer_pretty(&mut output, value)?;
    writeln!(output)?;
    output.flush()
}

/// serde_json leaves DEL, the C1 controls and the bidirectional overrides as they are. It writes whole characters,
/// and the buffer never splits what it is given.
struct Escaping<W>(W);

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut written = 0;
        if !bytes.is_ascii() || bytes.contains(&0x7f) {
            let text = str::from_utf8(bytes).map_err(io::Error::other)?;
            for (at, c) in text.char_indices().filter(|&(_, c)| c >= '\x7f' && is_hostile(c)) {
                self.0.write_all(&bytes[written..at])?;
                write!(self.0, "\\u{:04x}", u32::from(c))?;
                written = at + c.len_utf8();
            }
        }
        self.0.write_all(&bytes[written..])?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
