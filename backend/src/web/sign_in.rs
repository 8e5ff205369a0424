//! Trades the token for a session cookie, so that a browser never keeps the token itself.

use askama::Template;
use axum::Form;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};
use serde::Deserialize;

use super::error::WebError;
use super::render::{Rendered, render};
use super::sessions::COOKIE;
use super::state::Server;

pub const PATH: &str = "/sign-in";

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    next: &'a str,
    refused: bool,
}

/// `next` is where the form leads.
pub fn page(next: &str, refused: bool) -> Rendered {
    render(&SignIn { next, refused })
}

pub fn challenge(body: impl IntoResponse) -> Response {
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer realm=\"kubereach\"")], body).into_response()
}

pub async fn show(State(server): State<Server>) -> Response {
    match server.options.tokens {
        Some(_) => page("/", false).into_response(),
        None => Redirect::to("/").into_response(),
    }
}

#[derive(Deserialize)]
pub struct Attempt {
    token: String,
    #[serde(default)]
    next: String,
}

pub async fn submit(
    State(server): State<Server>,
    headers: HeaderMap,
    Form(attempt): Form<Attempt>,
) -> Result<Response, WebError> {
    let next = if is_own_page(&attempt.next) { attempt.next.as_str() } else { "/" };
    if !server.options.tokens.as_ref().is_some_and(|tokens| tokens.full.is(&attempt.token)) {
        return Ok(challenge(page(next, true)));
    }
    // Behind a proxy that ends TLS, only the browser knows for certain that it spoke HTTPS.
    let secure = headers.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https://"));
    // `Lax` lets a link in a ticket open its page. No GET changes anything, and `same_site` refuses the rest.
    let cookie = Cookie::build((COOKIE, server.sessions.begin()?)).path("/").http_only(true).same_site(SameSite::Lax);
    Ok((CookieJar::new().add(cookie.secure(secure)), Redirect::to(next)).into_response())
}

pub async fn leave(State(server): State<Server>, cookies: CookieJar) -> impl IntoResponse {
    server.sessions.end(&cookies);
    (cookies.remove(Cookie::build(COOKIE).path("/")), Redirect::to(PATH))
}

/// A browser reads `//host` and `/\host` as another site, and skips tabs and line breaks on the way.
fn is_own_page(address: &str) -> bool {
    let rest = address.strip_prefix('/').filter(|rest| !rest.starts_with(['/', '\\']));
    rest.is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_graphic()))
}
