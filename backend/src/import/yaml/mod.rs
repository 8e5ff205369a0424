//! Finds the objects in YAML. Its parser is slow, so a large file is read in pieces on all cores, for as long as those
//! parse alone. The rest, with any error in it, is read as a stream.

#[cfg(any(test, fuzzing))]
pub mod agreement;
mod dialect;
mod pieces;
mod stream;
mod value;

use std::io::Read;
use std::sync::Arc;

use super::ImportError;
use super::document::{Document, plain_object};
use super::sink::Sink;
use crate::model::Origin;
use pieces::{Item, Layout, PIECE};
use rayon::prelude::*;
use stream::Consumed;

/// How much text is held at a time.
const PIECES_IN_A_WINDOW: usize = 64;

/// `line` is the one in the file on which the text starts.
pub fn read(file: &str, line: u64, text: &mut dyn Read, sink: &Sink) -> Result<(), ImportError> {
    read_with_piece_size(PIECE, file, line, text, sink)
}

fn read_with_piece_size(
    piece_size: usize,
    file: &str,
    line: u64,
    text: &mut dyn Read,
    sink: &Sink,
) -> Result<(), ImportError> {
    let mut reader =
        Reader { file: file.into(), sink, piece_size, window: Vec::new(), line, consumed: Consumed::default() };
    reader.consumed.lines = line - 1;
    reader.read_pieces(text)?;
    stream::read(file, reader.consumed, &mut reader.window.as_slice().chain(text), sink)
}

struct Reader<'a> {
    file: Arc<str>,
    sink: &'a Sink,
    piece_size: usize,
    /// The text that is not used yet, and its first line.
    window: Vec<u8>,
    line: u64,
    consumed: Consumed,
}

impl Reader<'_> {
    fn read_pieces(&mut self, text: &mut dyn Read) -> Result<(), ImportError> {
        self.refill(text)?;
        let layout =
            (self.window.len() > self.piece_size).then(|| self.open_list()).flatten().unwrap_or(Layout::Documents);
        loop {
            let pieces = layout.cut(&self.window, self.piece_size);
            let parsed: Vec<_> = pieces.par_iter().map(|piece| (piece.len(), layout.parse(piece))).collect();
            let mut used = 0;
            let mut is_done = parsed.is_empty();
            for (length, items) in parsed {
                is_done = !items.map_or(Ok(false), |items| self.send(items))?;
                if is_done {
                    break;
                }
                let lines = lines(&self.window[used..used + length]);
                used += length;
                self.line += lines;
                self.consumed.lines += lines;
            }
            self.window.drain(..used);
            if is_done {
                return Ok(());
            }
            self.refill(text)?;
        }
    }

    fn refill(&mut self, text: &mut dyn Read) -> Result<(), ImportError> {
        let read =
            text.take((PIECES_IN_A_WINDOW * self.piece_size - self.window.len()) as u64).read_to_end(&mut self.window);
        read.map(drop).map_err(|cause| ImportError::io(&self.file, cause))
    }

    fn open_list(&mut self) -> Option<Layout> {
        let (fields, start, layout) = pieces::list(&self.window)?;
        let mut document = Document::new(self.sink.clone());
        document.fields = fields;
        document.begin_items();
        let opening: Vec<u8> = self.window.drain(..start).collect();
        self.line += lines(&opening);
        self.consumed.list = Some((document, opening));
        Some(layout)
    }

    /// Sends all of a piece, or else none of it: a document that is not plainly one object is left to the stream.
    fn send(&mut self, items: Vec<Item>) -> Result<bool, ImportError> {
        let origin = |line| Origin { file: self.file.clone(), line: self.line + line - 1 };
        let mut items = items.into_iter();
        let sent = match &mut self.consumed.list {
            Some((list, _)) => Some(items.try_for_each(|item| list.item(item.head, item.json, origin(item.line)))),
            None => {
                let raw_objects: Option<Vec<_>> =
                    items.map(|item| plain_object(item.json, origin(item.line))).collect();
                raw_objects.map(|raw_objects| raw_objects.into_iter().try_for_each(|raw| self.sink.object(raw)))
            }
        };
        Ok(sent.transpose()?.is_some())
    }
}

fn lines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}
