//! Keeps other web sites, open in the user's browser, away from the server.

use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;

use super::error::WebError;
use super::site::Site;
use super::state::Server;
use super::urls::HEALTH;

pub async fn check(State(server): State<Server>, request: Request, next: Next) -> Result<Response, WebError> {
    match refusal(&server.options.site, &request) {
        Some(cause) => Err(WebError::new(StatusCode::FORBIDDEN, cause)),
        None => Ok(next.run(request).await),
    }
}

fn refusal(site: &Site, request: &Request) -> Option<&'static str> {
    let header = |name: &str| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let host = header(header::HOST.as_str());
    // A load balancer asks for the server's health by any name.
    if request.uri().path() != HEALTH && host.is_some_and(|host| !site.answers_at(host)) {
        return Some("this server does not answer at this host name; use `localhost`, or name it with `--public-url`");
    }
    // Another site may link to a page. An image or a script that it embeds comes with no `Origin`.
    let follows_link = request.method() == Method::GET && header("sec-fetch-mode") == Some("navigate");
    let is_foreign = matches!(header("sec-fetch-site"), Some("cross-site" | "same-site")) && !follows_link;
    (is_foreign || header(header::ORIGIN.as_str()).is_some_and(|origin| !site.is_own(origin, host)))
        .then_some("this server takes no requests from other sites; behind a proxy, give its address as `--public-url`")
}
