//! Synthetic clusters, as `kubectl get KIND --all-namespaces` prints them. The same recipe gives the same bytes.

mod access;
mod draft;
mod hard;
mod lists;
mod plain;
mod workload;

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use draft::Draft;
pub use lists::Syntax;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Shape {
    /// Teams with harmless apps, and two agents that steal pods only together
    Plain,
    /// Also a different mix of strong accounts on every node, long chains, and 50 admission policies
    Hard,
}

#[derive(Clone, Copy)]
pub struct Recipe {
    pub pods: usize,
    pub shape: Shape,
    pub syntax: Syntax,
    pub seed: u64,
}

/// What an analysis must find, known from how the cluster was built.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Expected {
    /// The nodes where two accounts meet `steal_pods` together, and none does alone.
    pub split_steal_pods: BTreeSet<String>,
    /// The accounts of each chain. Each can take the next, and the last is cluster admin.
    pub chains: Vec<Vec<String>>,
}

impl Recipe {
    /// Writes a file for each kind.
    pub fn write(self, folder: &Path) -> io::Result<Expected> {
        let mut draft = Draft::new(self, folder)?;
        plain::platform(&mut draft)?;
        let chains = match self.shape {
            Shape::Plain => Vec::new(),
            Shape::Hard => hard::add(&mut draft)?,
        };
        plain::teams(&mut draft)?;
        Ok(Expected { split_steal_pods: draft.finish()?, chains })
    }
}
