//! Objects with made-up credentials wherever clusters hold them, beside values that must outlast redaction.

use std::collections::BTreeSet;
use std::process::Command;

use regex::bytes::Regex;
use serde_json::Value;

use crate::program::{items, shared};

pub const TEXT: &str = include_str!("../../fixtures/canaries.yaml");

pub fn objects() -> Vec<Value> {
    items(&serde_saphyr::from_str::<Value>(TEXT).unwrap()["items"]).to_vec()
}

/// The objects of the reference corpus's generator, whose credentials start with `Cnry`.
pub fn generated() -> Vec<Value> {
    let printed = Command::new(shared("lab/make-canaries")).output().unwrap().stdout;
    assert!(words(&printed, "Cnry").len() > 30);
    items(&serde_json::from_slice::<Value>(&printed).unwrap()["items"]).to_vec()
}

fn words(bytes: &[u8], start: &str) -> BTreeSet<String> {
    let word = Regex::new(&format!("{start}[A-Z][A-Za-z]*")).unwrap();
    word.find_iter(bytes).map(|found| String::from_utf8_lossy(found.as_bytes()).into_owned()).collect()
}

#[track_caller]
pub fn assert_none_in(bytes: &[u8], place: &str) {
    assert_eq!(words(bytes, "(Canary|Cnry)"), BTreeSet::new(), "in {place}");
}

/// Checks what redaction has made of [`objects`].
#[track_caller]
pub fn assert_redacted(objects: &[Value]) {
    let text = Value::from(objects).to_string();
    assert_none_in(text.as_bytes(), "the objects");
    let kept = words(text.as_bytes(), "Kept");
    let lost: Vec<String> = words(TEXT.as_bytes(), "Kept").difference(&kept).cloned().collect();
    assert!(lost.is_empty(), "redaction removed {lost:?}");
}
