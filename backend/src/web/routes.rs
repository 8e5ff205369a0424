//! Every route.

use axum::extract::DefaultBodyLimit;
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};
use axum::{Extension, Router};

use super::jobs::{self, Jobs};
use super::state::Server;
use super::urls::{HEALTH, SIGN_IN, SNAPSHOTS};
use super::{api, assets, configuration, error, explore, fix, pages, query, reports, sign_in, upload, usage};

pub fn all(server: &Server) -> Router<Server> {
    Router::new()
        .route("/", get(pages::snapshots::show))
        .route("/catalogue", get(pages::catalogue::show))
        .route("/snapshots/{id}/query", get(query::page::show).post(query::page::save))
        .route("/snapshots/{id}/declarations", post(configuration::declarations::submit))
        .route("/assets/{file}", get(assets::serve))
        .route(HEALTH, get(api::health))
        .route(SIGN_IN, get(sign_in::show).post(sign_in::submit))
        .route("/sign-out", post(sign_in::leave))
        .route("/snapshots/{id}/accepted/withdraw", post(reports::accepted::withdraw))
        .route(SNAPSHOTS, get(api::list).post(upload::receive).layer(DefaultBodyLimit::disable()))
        .route("/api/v1/snapshots/{id}", get(api::show).patch(api::update).delete(api::delete))
        .route("/api/v1/snapshots/{id}/query", get(query::api::run))
        .route("/api/v1/imports", get(api::imports))
        .route(
            "/api/v1/snapshots/{id}/accepted",
            get(reports::accepted_api::list).post(reports::accepted_api::add).delete(reports::accepted_api::withdraw),
        )
        .route("/snapshots/{id}/configuration", get(configuration::page::show).post(configuration::page::submit))
        .route(
            "/api/v1/snapshots/{id}/configuration",
            get(configuration::api::download).put(configuration::api::replace),
        )
        .route("/snapshots/{id}/usage/delete", post(usage::page::delete))
        .route("/api/v1/config.schema.json", get(configuration::api::config_schema))
        .route("/api/v1/openapi.json", get(reports::openapi::document))
        .route("/api/v1/scan.schema.json", get(reports::openapi::scan_schema))
        .merge(analysed().route_layer(from_fn_with_state(Jobs::new(server.clone()), jobs::share)))
        .fallback(error::not_found)
        .layer(Extension(fix::Proposals::default()))
}

/// The routes whose `GET` needs a snapshot's analysis, and so may take long.
fn analysed() -> Router<Server> {
    Router::new()
        .route("/snapshots/{id}", get(pages::overview::show))
        .route("/snapshots/{id}/exposure", get(pages::exposure::show))
        .route("/snapshots/{id}/nodes", get(pages::nodes::show))
        .route("/snapshots/{id}/nodes/{name}", get(pages::node::show))
        .route("/snapshots/{id}/findings", get(pages::findings::show))
        .route("/snapshots/{id}/tenants", get(pages::tenants::show))
        .route("/snapshots/{id}/review", get(reports::access_review::page))
        .route("/snapshots/{id}/fix/first", get(fix::page::first))
        .route("/snapshots/{id}/path", get(explore::path::show))
        .route("/snapshots/{id}/reach", get(explore::tree::reach))
        .route("/snapshots/{id}/sources", get(explore::tree::sources))
        .route("/snapshots/{id}/search", get(explore::search::show))
        .route("/snapshots/{id}/search/suggestions", get(explore::search::suggest))
        .route("/snapshots/{id}/about", get(pages::about::show))
        .route("/snapshots/{id}/who-can", get(pages::who_can::show))
        .route("/snapshots/{id}/matrix", get(pages::matrix::show))
        .route("/snapshots/{id}/fix", get(fix::page::show))
        .route("/snapshots/{id}/diff", get(reports::diff::page))
        .route("/snapshots/{id}/accepted", get(reports::accepted::page).post(reports::accepted::accept))
        .route("/snapshots/{id}/guards", get(pages::guards::show))
        .route("/snapshots/{id}/operators", get(pages::operators::show))
        .route("/snapshots/{id}/operators/writers", get(pages::operators::writers))
        .route("/api/v1/snapshots/{id}/findings", get(api::findings))
        .route("/api/v1/snapshots/{id}/paths", get(api::paths))
        .route("/api/v1/snapshots/{id}/reach", get(explore::api::reach))
        .route("/api/v1/snapshots/{id}/sources", get(explore::api::sources))
        .route("/api/v1/snapshots/{id}/review", get(reports::access_review::export))
        .route("/api/v1/snapshots/{id}/fix", get(fix::plan))
        .route("/api/v1/snapshots/{id}/diff", get(reports::diff::export))
        .route(
            "/snapshots/{id}/usage",
            get(usage::page::show).post(usage::page::submit).layer(DefaultBodyLimit::disable()),
        )
        .route(
            "/api/v1/snapshots/{id}/usage",
            get(usage::api::show).post(usage::api::add).delete(usage::api::delete).layer(DefaultBodyLimit::disable()),
        )
}
