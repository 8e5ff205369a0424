//! One file for each page: what it fetches, and what its template is given.

pub mod about;
pub mod catalogue;
pub mod exposure;
pub mod findings;
pub mod guards;
mod identity;
pub mod matrix;
mod namespace;
pub mod node;
pub mod nodes;
pub mod overview;
pub mod questions;
mod role;
mod rules;
pub mod snapshots;
pub mod who_can;
mod workload;

use askama::Template;
use axum::response::Html;

use super::error::WebError;

pub type Rendered = Result<Html<String>, WebError>;

pub fn render(page: &impl Template) -> Rendered {
    page.render().map(Html).map_err(WebError::fault)
}
