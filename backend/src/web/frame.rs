//! What every page of a snapshot has: its navigation, and the addresses of the others.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::cluster::Name;
use crate::store::Snapshot;

/// Leaves names readable in an address.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':').remove(b'@');

#[derive(Clone, Copy, PartialEq, Eq, strum::Display, strum::VariantArray)]
pub enum Tab {
    Overview,
    Exposure,
    Nodes,
    Findings,
    Paths,
    Guards,
    Fix,
    Diff,
}

pub struct Frame<'a> {
    pub snapshot: &'a Snapshot,
    pub tab: Tab,
}

impl Frame<'_> {
    pub fn tabs(&self) -> impl Iterator<Item = (Tab, String)> {
        <Tab as strum::VariantArray>::VARIANTS.iter().map(|&tab| (tab, self.url(tab)))
    }

    pub fn url(&self, tab: Tab) -> String {
        let page = match tab {
            Tab::Overview => "",
            Tab::Exposure => "/exposure",
            Tab::Nodes => "/nodes",
            Tab::Findings => "/findings",
            Tab::Paths => "/path",
            Tab::Guards => "/guards",
            Tab::Fix => "/fix",
            Tab::Diff => "/diff",
        };
        format!("/snapshots/{}{page}", self.snapshot.id)
    }

    pub fn node(&self, name: &str) -> String {
        format!("{}/{}", self.url(Tab::Nodes), utf8_percent_encode(name, ESCAPED))
    }

    /// The best path from the foothold to cluster admin.
    pub fn path(&self, from: &Name) -> String {
        format!("{}?from={}", self.url(Tab::Paths), utf8_percent_encode(&from.to_string(), ESCAPED))
    }

    /// A node's own page, or anything else's path.
    pub fn subject(&self, name: &Name) -> String {
        match name {
            Name::Node(node) => self.node(node),
            other => self.path(other),
        }
    }

    pub fn export(&self) -> String {
        format!("/api/v1/snapshots/{}/findings", self.snapshot.id)
    }
}
