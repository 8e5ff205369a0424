//! Turns a template into an answer.

use askama::Template;
use axum::response::Html;

use super::error::WebError;

pub type Rendered = Result<Html<String>, WebError>;

pub fn render(page: &impl Template) -> Rendered {
    page.render().map(Html).map_err(WebError::fault)
}
