//! The web UI and `/api/v1`. All routes stand here.

mod api;
mod assets;
mod diagram;
mod error;
mod explore;
mod fix;
mod frame;
mod guards;
mod pages;
mod paging;
mod reports;
mod same_site;
mod state;
mod upload;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderName, HeaderValue, header};
use axum::middleware::from_fn_with_state;
use axum::routing::get;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::CompressionLayer;
use tower_http::set_header::SetResponseHeaderLayer;

use crate::analysis::Settings;
use crate::app::App;

/// The pages load nothing from anywhere else, and run no inline script.
const CONTENT_SECURITY_POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

/// `settings` apply to uploads. `loopback` says that only this machine can reach the server.
pub fn router(app: App, settings: Settings, loopback: bool) -> Router {
    let set = |name: HeaderName, value| SetResponseHeaderLayer::overriding(name, HeaderValue::from_static(value));
    Router::new()
        .route("/", get(pages::snapshots::show))
        .route("/catalogue", get(pages::catalogue::show))
        .route("/snapshots/{id}", get(pages::overview::show))
        .route("/snapshots/{id}/exposure", get(pages::exposure::show))
        .route("/snapshots/{id}/nodes", get(pages::nodes::show))
        .route("/snapshots/{id}/nodes/{name}", get(pages::node::show))
        .route("/snapshots/{id}/findings", get(pages::findings::show))
        .route("/snapshots/{id}/path", get(pages::path::show))
        .route("/assets/{file}", get(assets::serve))
        .route("/api/v1/snapshots", get(api::list).post(upload::receive).layer(DefaultBodyLimit::disable()))
        .route("/api/v1/snapshots/{id}", get(api::show).delete(api::delete))
        .route("/api/v1/snapshots/{id}/findings", get(api::findings))
        .route("/api/v1/snapshots/{id}/paths", get(api::paths))
        .route("/api/v1/imports", get(api::imports))
        .merge(explore::routes())
        .merge(fix::routes())
        .merge(reports::routes())
        .merge(guards::routes())
        .fallback(error::not_found)
        .layer(from_fn_with_state(loopback, same_site::check))
        .layer(axum::middleware::from_fn(error::render))
        .layer(set(header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY))
        .layer(set(header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .layer(CompressionLayer::new())
        .layer(CatchPanicLayer::new())
        .with_state(state::Server::new(app, settings))
}
