//! Damaged input is read or refused, and never crashes the program.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use super::desk::Desk;
use super::samples::{YAML, gzip, list, objects, tar, zip};

const INSERTS: [&str; 14] =
    ["", "{", "]", "\"", ": ", "\n", "\n---\n", "- ", "&a ", "*a", "null", "\0", "é", "\nitems: [1]\n"];

fn samples() -> Vec<Vec<u8>> {
    let json = list(&objects()).into_bytes();
    let files = [("a.yaml", YAML.as_bytes()), ("b.json", &json)];
    vec![tar(&files), gzip(tar(&files)), zip(&files), YAML.into(), YAML.into(), json.clone(), json.clone()]
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn damaged_input_is_read_or_refused(
        mut bytes in select(samples()),
        edits in prop::collection::vec((any::<Index>(), 0..12usize, select(&INSERTS)), 1..4),
    ) {
        for (place, removed, inserted) in edits {
            let start = place.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + removed), inserted.bytes());
        }
        let printed = Desk::with("input", bytes).run(&["scan", "input"]).output().unwrap();
        let message = String::from_utf8_lossy(&printed.stderr);
        let refused = printed.status.code() == Some(2) && message.starts_with("error: input");
        prop_assert!(printed.status.success() || refused, "{}: {message}", printed.status);
    }
}
