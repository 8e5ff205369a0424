//! The API's question about paths.

use crate::analysis::{Analysis, UnknownName};
use crate::cluster::Name;
use crate::graph::Path;
use crate::web::error::WebError;
pub use crate::web::explore::path::show;

/// How many paths are offered.
const PATHS: usize = 3;

/// `from` (which may repeat) and `to`.
pub struct Question {
    pub from: Vec<Name>,
    to: Name,
}

impl Question {
    pub fn parse(query: Option<&str>) -> Result<Self, WebError> {
        let address = crate::web::explore::Address::parse(query)?;
        let names =
            |key| address.all(key).map(str::parse).collect::<Result<Vec<Name>, _>>().map_err(WebError::bad_request);
        Ok(Self { from: names("from")?, to: names("to")?.pop().unwrap_or(Name::ClusterAdmin) })
    }

    pub fn answer(&self, analysis: &Analysis) -> Result<Vec<Path>, UnknownName> {
        analysis.paths(&self.from, &self.to, PATHS)
    }
}
