//! Lets in only those who have a token, or who signed in with one.

use std::str::FromStr;

use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::error::WebError;
use super::error_body::is_api;
use super::sessions::digest;
use super::sign_in::{self, challenge};
use super::state::Server;
use super::{HEALTH, SNAPSHOTS};
use crate::store::Submitter;

/// A shorter token could be guessed.
const STRONG_LENGTH: usize = 16;

/// Tokens are compared by their digests, so that the time taken does not tell even the length.
pub struct Token {
    digest: [u8; 32],
    pub is_weak: bool,
}

impl FromStr for Token {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim() {
            "" => Err("it is empty"),
            text if !text.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic()) => {
                Err("it must be one line of printable ASCII")
            }
            text => Ok(Self { digest: digest(text), is_weak: text.len() < STRONG_LENGTH }),
        }
    }
}

impl PartialEq for Token {
    fn eq(&self, other: &Self) -> bool {
        self.digest.ct_eq(&other.digest).into()
    }
}

impl Token {
    pub(super) fn is(&self, given: &str) -> bool {
        given.parse().is_ok_and(|given| *self == given)
    }
}

pub struct Tokens {
    pub full: Token,
    /// For collectors, so that whoever takes one cluster of a fleet does not get the maps of all.
    pub upload: Option<Token>,
}

pub async fn check(State(server): State<Server>, mut request: Request, next: Next) -> Response {
    let upload_token = server.options.tokens.as_ref().and_then(|tokens| tokens.upload.as_ref());
    let is_collector = upload_token.zip(bearer(&request)).is_some_and(|(token, given)| token.is(given));
    request.extensions_mut().insert(if is_collector { Submitter::Collector } else { Submitter::Owner });
    match refusal(&server, &request) {
        Some(refusal) => refusal,
        None => next.run(request).await,
    }
}

fn refusal(server: &Server, request: &Request) -> Option<Response> {
    let (tokens, path, bearer) = (server.options.tokens.as_ref()?, request.uri().path(), bearer(request));
    let is_public = [HEALTH, sign_in::PATH].contains(&path) || path.starts_with("/assets/");
    let presents = |token: &Token| bearer.is_some_and(|given| token.is(given));
    if is_public || presents(&tokens.full) || server.sessions.admit(request.headers()) {
        return None;
    }
    if tokens.upload.as_ref().is_some_and(presents) {
        let is_upload = request.method() == Method::POST && path == SNAPSHOTS;
        return (!is_upload)
            .then(|| WebError::new(StatusCode::FORBIDDEN, "this token may only upload snapshots").into_response());
    }
    Some(if is_api(request) {
        let cause =
            if bearer.is_some() { "the token is wrong" } else { "send `Authorization: Bearer TOKEN`, or sign in" };
        challenge(WebError::new(StatusCode::UNAUTHORIZED, cause))
    } else {
        let wanted = request.uri().path_and_query().filter(|_| request.method() == Method::GET);
        challenge(sign_in::page(wanted.map_or("/", |wanted| wanted.as_str()), false))
    })
}

fn bearer(request: &Request) -> Option<&str> {
    let (scheme, token) = request.headers().get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}
