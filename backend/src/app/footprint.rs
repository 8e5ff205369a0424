//! Estimates the memory that an analysis holds, with the results that pages add to it.
//!
//! The allocator cannot say which bytes are whose. The weights are fitted to the resident memory that one more loaded
//! snapshot adds, on clusters of different shapes.

use crate::analysis::Analysis;
use crate::model::usage::Use;

const BASE: usize = 2 << 20;
const PER_OBJECT: usize = 768;
/// The text itself, and the fields that are parsed from it.
const PER_BYTE_OF_TEXT: usize = 2;
const PER_VERTEX: usize = 420;
const PER_EDGE: usize = 40;
/// Its compiled rules, and its cached verdicts.
const PER_POLICY: usize = 1 << 20;
/// What an object comes to with its share of the graph, in a cluster of the usual shape.
const PER_OBJECT_IN_ALL: usize = 3 << 10;

pub fn of(analysis: &Analysis) -> usize {
    let Analysis { cluster, graph, policies, .. } = analysis;
    let text: usize = cluster.objects.rows().map(|object| object.json.len()).sum();
    let uses = cluster.usage.as_ref().map_or(0, |usage| usage.uses.len());
    BASE + cluster.objects.len() * PER_OBJECT
        + text * PER_BYTE_OF_TEXT
        + (graph.facts().len() + graph.steps.len()) * PER_VERTEX
        + graph.edges().count() * PER_EDGE
        + policies.policies.len() * PER_POLICY
        + uses * 2 * size_of::<Use>()
}

/// For a cluster that is not analysed yet.
pub fn expected(objects: usize) -> usize {
    BASE + objects * PER_OBJECT_IN_ALL
}
