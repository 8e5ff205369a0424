//! Compares the reading of YAML in pieces with that of one stream, for the tests and the fuzzer.

use std::sync::Arc;

use super::read_with_piece_size;
use crate::import::sink::{self, Message, Wanted};

/// Panics unless both refuse the text, or both find the same objects and warnings on the same lines.
pub fn check(text: &[u8]) {
    // A file is decoded, and loses its byte order mark, before it is read as YAML.
    if [&b"\xef\xbb\xbf"[..], b"\xff\xfe", b"\xfe\xff"].iter().any(|mark| text.starts_with(mark)) {
        return;
    }
    // Small pieces put a cut nearly wherever one can be. Text that fits in one piece is not cut at all.
    let small = 8 + text.len() % 32;
    assert_eq!(found(text, small), found(text, text.len() + 1));
}

fn found(mut text: &[u8], piece_size: usize) -> Option<Vec<String>> {
    let mut found = Vec::new();
    let describe = |message| {
        found.push(match message {
            Message::Object(raw, _) => format!("line {}: {} {}", raw.origin.line, raw.kind, raw.json.text()),
            Message::Version(text) | Message::Warning(text) => text,
            other => format!("{:?}", std::mem::discriminant(&other)),
        });
        Ok(())
    };
    let wanted = Wanted::Stored(Arc::default());
    sink::collect(wanted, |sink| read_with_piece_size(piece_size, "input.yaml", 1, &mut text, sink), describe).ok()?;
    Some(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_pieces_give_what_a_stream_does() {
        let items = "- {kind: A, metadata: {name: a}}\n- kind: B\n  metadata:\n    name: b\n  text: |+\n    one\n\n";
        let list =
            format!("apiVersion: v1\nitems:\n{items}- &c {{kind: C, metadata: {{name: c}}}}\n- *c\nkind: List\n");
        let documents = "kind: A\nmetadata: {name: a}\ntext: |\n  one\n---\nkind: B\nmetadata: {name: b}\n...\n---\n";
        for text in [&list, documents] {
            assert!(found(text.as_bytes(), text.len()).is_some_and(|found| found.len() > 1));
            check(text.as_bytes());
        }
    }

    #[test]
    fn a_carriage_return_alone_counts_as_a_line() {
        let items =
            ["a", "b", "c", "d"].map(|name| format!("  - metadata: {{name: {name},\r      namespace: shop}}\n"));
        let list = format!("kind: PodList\nitems:\n{}", items.concat());
        assert!(found(list.as_bytes(), 8).unwrap()[3].starts_with("line 9:"));
        check(list.as_bytes());
    }
}
