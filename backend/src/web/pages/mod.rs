//! One file for each page: what it fetches, and what its template is given.

pub mod catalogue;
pub mod exposure;
pub mod findings;
pub mod node;
pub mod nodes;
pub mod overview;
pub mod path;
pub mod snapshots;

use askama::Template;
use axum::response::Html;

use super::error::WebError;

pub type Rendered = Result<Html<String>, WebError>;

pub fn render(page: &impl Template) -> Rendered {
    page.render().map(Html).map_err(WebError::fault)
}
