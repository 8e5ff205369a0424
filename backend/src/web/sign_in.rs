//! Trades the token for a session cookie, so that a browser never keeps the token itself.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use askama::Template;
use axum::Form;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Deserialize;

use super::access::{challenge, digest};
use super::error::WebError;
use super::pages::{Rendered, render};
use super::state::Server;

pub const PATH: &str = "/sign-in";
const COOKIE: &str = "kubereach-session";
const LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);

/// When each session began, by the digest of its cookie. They end with the server, and so with a change of token.
#[derive(Default)]
pub struct Sessions(Mutex<HashMap<[u8; 32], Instant>>);

impl Sessions {
    pub fn admit(&self, headers: &HeaderMap) -> bool {
        key(&CookieJar::from_headers(headers)).is_some_and(|key| self.live().contains_key(&key))
    }

    fn begin(&self) -> Result<String, WebError> {
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(WebError::fault)?;
        let value = BASE64_URL_SAFE_NO_PAD.encode(random);
        self.live().insert(digest(&value), Instant::now());
        Ok(value)
    }

    fn live(&self) -> MutexGuard<'_, HashMap<[u8; 32], Instant>> {
        let mut sessions = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        sessions.retain(|_, began| began.elapsed() < LIFETIME);
        sessions
    }
}

fn key(cookies: &CookieJar) -> Option<[u8; 32]> {
    cookies.get(COOKIE).map(|cookie| digest(cookie.value()))
}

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
    if let Some(key) = key(&cookies) {
        server.sessions.live().remove(&key);
    }
    (cookies.remove(Cookie::build(COOKIE).path("/")), Redirect::to(PATH))
}

/// A browser reads `//host` and `/\host` as another site, and skips tabs and line breaks on the way.
fn is_own_page(address: &str) -> bool {
    let rest = address.strip_prefix('/').filter(|rest| !rest.starts_with(['/', '\\']));
    rest.is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_graphic()))
}
