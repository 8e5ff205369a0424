//! Keeps other web sites, open in the user's browser, away from the server.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;

use super::error::WebError;

pub async fn check(State(loopback): State<bool>, request: Request, next: Next) -> Result<Response, WebError> {
    let headers = request.headers();
    let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = header(header::HOST);
    // A site can point its own name at 127.0.0.1, and its pages could then read the answers.
    if loopback && host.is_some_and(|host| !is_local(host)) {
        return Err(WebError::new(
            StatusCode::FORBIDDEN,
            "this server answers only at `localhost` or a loopback address",
        ));
    }
    if header(header::ORIGIN).is_some_and(|origin| origin.split_once("://").map(|(_, site)| site) != host) {
        return Err(WebError::new(StatusCode::FORBIDDEN, "this server takes no requests from other sites"));
    }
    Ok(next.run(request).await)
}

fn is_local(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}
