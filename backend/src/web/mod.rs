//! The web UI and `/api/v1`. All routes stand here.

mod access;
mod api;
mod assets;
mod diagram;
mod error;
mod explore;
mod fix;
mod frame;
mod guards;
mod meter;
mod pages;
mod paging;
mod reports;
mod same_site;
mod sign_in;
mod state;
mod upload;

use axum::Router;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::Response;
use axum::routing::{get, post};
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::CompressionLayer;

pub use access::{Token, Tokens};
pub use same_site::{PublicUrl, Site};

use crate::analysis::Settings;
use crate::app::App;
use error::WebError;
use state::Server;

const HEALTH: &str = "/healthz";
const SNAPSHOTS: &str = "/api/v1/snapshots";

/// The pages load nothing from anywhere else and run no inline script. No other site may frame or embed an answer,
/// and no cache may keep one.
const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    // With `no-referrer`, a form of our own would send `Origin: null`.
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub struct Options {
    /// For uploads.
    pub settings: Settings,
    pub max_upload_mib: u32,
    pub site: Site,
    /// Without them, whoever reaches the server may do anything.
    pub tokens: Option<Tokens>,
    pub log: fn(&str),
}

pub fn router(app: App, options: Options) -> Router {
    let server = Server::new(app, options);
    // The layers stand round the whole router, so that no route or fallback can be added outside them.
    Router::new()
        .fallback_service(routes().with_state(server.clone()))
        .layer(from_fn_with_state(server.clone(), access::check))
        .layer(from_fn_with_state(server.clone(), same_site::check))
        .layer(CatchPanicLayer::new())
        .layer(from_fn_with_state(server, error::render))
        .layer(map_response(with_headers))
        .layer(CompressionLayer::new())
}

fn routes() -> Router<Server> {
    Router::new()
        .route("/", get(pages::snapshots::show))
        .route("/catalogue", get(pages::catalogue::show))
        .route("/snapshots/{id}", get(pages::overview::show))
        .route("/snapshots/{id}/exposure", get(pages::exposure::show))
        .route("/snapshots/{id}/nodes", get(pages::nodes::show))
        .route("/snapshots/{id}/nodes/{name}", get(pages::node::show))
        .route("/snapshots/{id}/findings", get(pages::findings::show))
        .route("/snapshots/{id}/path", get(explore::path::show))
        .route("/assets/{file}", get(assets::serve))
        .route(HEALTH, get(health))
        .route(sign_in::PATH, get(sign_in::show).post(sign_in::submit))
        .route("/sign-out", post(sign_in::leave))
        .route(SNAPSHOTS, get(api::list).post(upload::receive).layer(DefaultBodyLimit::disable()))
        .route("/api/v1/snapshots/{id}", get(api::show).delete(api::delete))
        .route("/api/v1/snapshots/{id}/findings", get(api::findings))
        .route("/api/v1/snapshots/{id}/paths", get(api::paths))
        .route("/api/v1/imports", get(api::imports))
        .merge(explore::routes())
        .merge(fix::routes())
        .merge(reports::routes())
        .merge(guards::routes())
        .fallback(error::not_found)
}

async fn with_headers(mut response: Response) -> Response {
    let headers = HEADERS.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
    response.headers_mut().extend(headers);
    response
}

/// Anyone may ask, so the answer tells nothing of the data.
async fn health(State(server): State<Server>) -> Result<&'static str, WebError> {
    let unwell = |_| WebError::new(StatusCode::SERVICE_UNAVAILABLE, "the database cannot be read");
    server.app.store.check().await.map(|()| "ok\n").map_err(unwell)
}
