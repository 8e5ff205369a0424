//! Diffs, accepted risks, and the documents that describe the API and the export.

mod accepted;
mod accepted_api;
mod diff;
mod mark;
mod openapi;

use axum::Router;
use axum::routing::{get, post};

pub use mark::{Accepted, Mark};

use super::state::Server;

pub fn routes() -> Router<Server> {
    Router::new()
        .route("/snapshots/{id}/diff", get(diff::page))
        .route("/snapshots/{id}/accepted", get(accepted::page).post(accepted::accept))
        .route("/snapshots/{id}/accepted/withdraw", post(accepted::withdraw))
        .route("/api/v1/snapshots/{id}/diff", get(diff::export))
        .route(
            "/api/v1/snapshots/{id}/accepted",
            get(accepted_api::list).post(accepted_api::add).delete(accepted_api::withdraw),
        )
        .route("/api/v1/openapi.json", get(openapi::document))
        .route("/api/v1/scan.schema.json", get(openapi::scan_schema))
}
