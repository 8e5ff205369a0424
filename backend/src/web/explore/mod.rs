//! The explorer: search, and the three views of a question about footholds and targets.

mod address;
pub mod path;
mod question;
mod route_diagram;
mod search;
mod tree;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

pub use self::address::Address;
use super::diagram::Diagram;
use super::error::WebError;
use super::pages::{self, render};
use super::state::Server;
use crate::analysis::explore::UnknownThing;

pub fn routes() -> Router<Server> {
    Router::new()
        .route("/snapshots/{id}/reach", get(tree::reach))
        .route("/snapshots/{id}/sources", get(tree::sources))
        .route("/snapshots/{id}/search", get(search::show))
        .route("/snapshots/{id}/search/suggestions", get(search::suggest))
        .route("/snapshots/{id}/about", get(pages::about::show))
        .route("/snapshots/{id}/who-can", get(pages::who_can::show))
        .route("/snapshots/{id}/matrix", get(pages::matrix::show))
}

impl From<UnknownThing> for WebError {
    fn from(error: UnknownThing) -> Self {
        Self::new(StatusCode::NOT_FOUND, error)
    }
}

/// The diagram as a file.
fn download(mut diagram: Diagram, name: &str) -> Result<Response, WebError> {
    diagram.alone = true;
    let attachment = format!("attachment; filename=\"kubereach-{name}.svg\"");
    let headers = [(header::CONTENT_TYPE, "image/svg+xml"), (header::CONTENT_DISPOSITION, &attachment)];
    Ok((headers, render(&diagram)?).into_response())
}
