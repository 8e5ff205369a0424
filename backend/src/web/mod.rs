//! The web UI and `/api/v1`.

mod access;
mod api;
mod assets;
mod configuration;
mod error;
mod error_body;
mod explore;
mod fix;
mod frame;
mod imports;
mod jobs;
mod mark;
mod options;
mod pages;
mod paging;
mod query;
mod render;
mod reports;
mod routes;
mod same_site;
mod sessions;
mod sign_in;
mod site;
mod state;
mod throttle;
mod token;
mod upload;
mod upload_limit;
mod urls;
mod usage;

use axum::Router;
use axum::http::{HeaderName, HeaderValue};
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::Response;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::CompressionLayer;

pub use options::Options;
pub use site::{PublicUrl, Site};
pub use token::{SignInLink, Token, Tokens, random_secret};

use crate::app::App;
use state::Server;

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

pub fn router(app: App, options: Options) -> Router {
    let server = Server::new(app, options);
    // The layers stand round the whole router, so that no route or fallback can be added outside them.
    Router::new()
        .fallback_service(routes::all(&server).with_state(server.clone()))
        .layer(from_fn_with_state(server.clone(), access::check))
        .layer(from_fn_with_state(server.clone(), same_site::check))
        .layer(CatchPanicLayer::new())
        .layer(from_fn_with_state(server, error_body::render))
        .layer(map_response(with_headers))
        .layer(CompressionLayer::new())
}

async fn with_headers(mut response: Response) -> Response {
    let headers = HEADERS.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
    response.headers_mut().extend(headers);
    response
}
