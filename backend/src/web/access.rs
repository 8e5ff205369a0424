//! Lets in only those who have a token, or who signed in with one.

use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::error::WebError;
use super::error_body::is_api;
use super::sign_in::{self, challenge};
use super::state::Server;
use super::urls::{HEALTH, SIGN_IN, SNAPSHOTS};
use crate::store::Submitter;

/// What a request shows of who sent it.
#[derive(PartialEq)]
enum Credential {
    /// The main token or a session; or anything, on a server without a token.
    Full,
    UploadToken,
    WrongToken,
    Missing,
}

pub async fn check(State(server): State<Server>, mut request: Request, next: Next) -> Response {
    let path = request.uri().path();
    if [HEALTH, SIGN_IN].contains(&path) || path.starts_with("/assets/") {
        return next.run(request).await;
    }
    let is_upload = request.method() == Method::POST && path == SNAPSHOTS;
    let submitter = match authenticate(&server, request.headers()).await {
        Credential::Full => Submitter::Owner,
        Credential::UploadToken if is_upload => Submitter::Collector,
        Credential::UploadToken => {
            return WebError::new(StatusCode::FORBIDDEN, "this token may only upload snapshots").into_response();
        }
        Credential::WrongToken => return refusal(&request, "the token is wrong"),
        Credential::Missing => return refusal(&request, "send `Authorization: Bearer TOKEN`, or sign in"),
    };
    request.extensions_mut().insert(submitter);
    next.run(request).await
}

async fn authenticate(server: &Server, headers: &HeaderMap) -> Credential {
    let Some(tokens) = &server.options.tokens else { return Credential::Full };
    if server.sessions.is_signed_in(headers) {
        return Credential::Full;
    }
    let Some(given) = bearer(headers) else { return Credential::Missing };
    let credential = if tokens.full.is(given) {
        Credential::Full
    } else if tokens.upload.as_ref().is_some_and(|token| token.is(given)) {
        Credential::UploadToken
    } else {
        Credential::WrongToken
    };
    server.throttle.wait(credential != Credential::WrongToken).await;
    credential
}

/// The API is told the cause, and a browser gets the sign-in page.
fn refusal(request: &Request, cause: &str) -> Response {
    if is_api(request) {
        return challenge(WebError::new(StatusCode::UNAUTHORIZED, cause));
    }
    let next = match request.uri().path_and_query() {
        Some(wanted) if request.method() == Method::GET => wanted.as_str(),
        _ => "/",
    };
    challenge(sign_in::page(next, None))
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}
