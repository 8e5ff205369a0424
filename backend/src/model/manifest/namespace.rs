//! The fields that are read of a Namespace.

use serde::Deserialize;

use super::meta::MetaWithLabels;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Namespace {
    pub metadata: MetaWithLabels,
}
