//! Trades the token or the sign-in link for a session cookie, so that a browser never keeps the token itself.

use askama::Template;
use axum::Form;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};
use serde::Deserialize;

use super::error::WebError;
use super::render::{Rendered, render};
use super::sessions::cookie_name;
use super::state::Server;
use super::urls::SIGN_IN;

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    next: &'a str,
    problem: Option<&'a str>,
}

/// `next` is where the form leads, and `problem` says why the last attempt failed.
pub fn page(next: &str, problem: Option<&str>) -> Rendered {
    render(&SignIn { next, problem })
}

pub fn challenge(body: impl IntoResponse) -> Response {
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer realm=\"kubereach\"")], body).into_response()
}

#[derive(Deserialize)]
pub struct LinkQuery {
    code: Option<String>,
}

/// Shows the form, or follows the sign-in link. The redirect takes the link's code out of the address bar.
pub async fn show(
    State(server): State<Server>,
    headers: HeaderMap,
    Query(query): Query<LinkQuery>,
) -> Result<Response, WebError> {
    let Some(tokens) = &server.options.tokens else { return Ok(Redirect::to("/").into_response()) };
    let Some(code) = query.code else { return Ok(page("/", None).into_response()) };
    // The link is used up even by a browser that is signed in already.
    let redeemed = tokens.link.as_ref().filter(|link| link.redeem(&code));
    if server.sessions.is_signed_in(&headers) {
        return Ok(Redirect::to("/").into_response());
    }
    server.throttle.wait(redeemed.is_some()).await;
    match redeemed {
        Some(link) => begin_session(&server, &headers, link.is_https, "/"),
        None => Ok(challenge(page("/", Some("That link has been used, or is from an earlier start of the server.")))),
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
    let is_right = server.options.tokens.as_ref().is_some_and(|tokens| tokens.full.is(&attempt.token));
    server.throttle.wait(is_right).await;
    if !is_right {
        return Ok(challenge(page(next, Some("That is not the token."))));
    }
    // Behind a proxy that ends TLS, only the browser knows for certain that it spoke HTTPS.
    let is_https = headers.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https://"));
    begin_session(&server, &headers, is_https, next)
}

fn begin_session(server: &Server, headers: &HeaderMap, is_https: bool, next: &str) -> Result<Response, WebError> {
    let cookie = Cookie::build((cookie_name(headers), server.sessions.begin()?));
    // `Lax` lets a link in a ticket open its page. No GET changes stored data, and `same_site` refuses the rest.
    let cookie = cookie.path("/").http_only(true).same_site(SameSite::Lax).secure(is_https);
    Ok((CookieJar::new().add(cookie), Redirect::to(next)).into_response())
}

pub async fn leave(State(server): State<Server>, headers: HeaderMap) -> impl IntoResponse {
    server.sessions.end(&headers);
    let cookie = Cookie::build(cookie_name(&headers)).path("/");
    (CookieJar::from_headers(&headers).remove(cookie), Redirect::to(SIGN_IN))
}

/// A browser reads `//host` and `/\host` as another site, and skips tabs and line breaks on the way.
fn is_own_page(address: &str) -> bool {
    let rest = address.strip_prefix('/').filter(|rest| !rest.starts_with(['/', '\\']));
    rest.is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_graphic()))
}
