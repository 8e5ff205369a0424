//! The parser's settings: YAML as kubectl reads it, within limits.

use serde_saphyr::{Budget, Options};

/// A little less than serde_json reads, which the objects go through next.
pub const MAX_DEPTH: usize = 120;
/// For each document. The parser expands a merge key's value or a complex key before any visitor sees it, so only the
/// product of these two bounds the memory that that takes.
pub const MAX_ALIASES: usize = 1000;
pub const MAX_ANCHORED_BYTES: usize = 256 << 10;

pub fn of_streams() -> Options {
    within(|_| {})
}

/// A piece has no anchor, to which the rest of its document could refer. It may lack the outermost level.
pub fn of_pieces() -> Options {
    within(|budget| (budget.max_anchors, budget.max_aliases, budget.max_depth) = (0, 0, MAX_DEPTH - 1))
}

fn within(narrow: impl FnOnce(&mut Budget)) -> Options {
    // One List of a large cluster is one document, so only the limits on aliases and depth stay.
    let mut budget = serde_saphyr::budget! {
        max_reader_input_bytes: None,
        max_events: usize::MAX,
        max_nodes: usize::MAX,
        max_documents: usize::MAX,
        max_total_scalar_bytes: usize::MAX,
        max_depth: MAX_DEPTH,
        max_aliases: MAX_ALIASES,
        max_recorded_anchor_bytes: MAX_ANCHORED_BYTES,
        enforce_alias_anchor_ratio: false,
    };
    if let Some(budget) = &mut budget {
        narrow(budget);
    }
    serde_saphyr::options! {
        legacy_octal_numbers: true,
        with_snippet: false,
        // The last of two equal keys wins, as in kubectl.
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::PassThrough,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::Reject,
        budget: budget,
    }
}
