//! One error type, which becomes JSON under `/api` and a page everywhere else.

use askama::Template;
use axum::Json;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};
use serde::Serialize;

use super::state::Server;
use crate::analysis::UnknownName;
use crate::app::AppError;
use crate::store::StoreError;

#[derive(Clone, Debug, Template)]
#[template(path = "error.html")]
pub struct WebError {
    pub status: StatusCode,
    pub message: String,
}

/// An error of the API.
#[derive(Serialize, utoipa::ToSchema)]
pub struct ErrorBody {
    pub error: String,
}

impl WebError {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string() }
    }

    pub fn bad_request(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn fault(message: impl ToString) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }
}

impl From<StoreError> for WebError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::NoSnapshot(_) => Self::new(StatusCode::NOT_FOUND, error),
            StoreError::NameTaken(_) => Self::new(StatusCode::CONFLICT, error),
            StoreError::Unwritable(_) => Self::new(StatusCode::INSUFFICIENT_STORAGE, error),
            _ => Self::fault(error),
        }
    }
}

impl From<AppError> for WebError {
    fn from(error: AppError) -> Self {
        match error {
            AppError::Store(error) => error.into(),
            AppError::Import(_) | AppError::BadName(_) => Self::bad_request(error),
            AppError::Fault(_) => Self::fault(error),
        }
    }
}

impl From<UnknownName> for WebError {
    fn from(error: UnknownName) -> Self {
        Self::new(StatusCode::NOT_FOUND, error)
    }
}

impl IntoResponse for WebError {
    fn into_response(self) -> Response {
        (self.status, axum::Extension(self)).into_response()
    }
}

pub async fn not_found() -> WebError {
    WebError::new(StatusCode::NOT_FOUND, "there is nothing at this address")
}

pub fn is_api(request: &Request) -> bool {
    request.uri().path().starts_with("/api/")
}

/// Gives an error its body, which depends on who asked. The server's own faults are also logged.
pub async fn render(State(server): State<Server>, request: Request, next: Next) -> Response {
    let (api, method, path) = (is_api(&request), request.method().clone(), request.uri().path().to_owned());
    let (mut head, body) = next.run(request).await.into_parts();
    let is_plain = head.headers.get(header::CONTENT_TYPE).is_none_or(|kind| kind.as_bytes().starts_with(b"text/plain"));
    let error = match head.extensions.remove::<WebError>() {
        Some(error) => error,
        // What axum says itself, of a wrong method or a malformed form.
        None if is_plain && head.status >= StatusCode::BAD_REQUEST => {
            let said = axum::body::to_bytes(body, 4096).await.ok().filter(|said| !said.is_empty());
            let reason = || head.status.canonical_reason().unwrap_or_default().to_lowercase();
            WebError::new(head.status, said.map_or_else(reason, |said| String::from_utf8_lossy(&said).into_owned()))
        }
        None => return Response::from_parts(head, body),
    };
    if error.status.is_server_error() {
        (server.options.log)(&format!("error: {method} {path}: {}", error.message));
    }
    head.headers.remove(header::CONTENT_LENGTH);
    head.headers.remove(header::CONTENT_TYPE);
    if api {
        (head, Json(ErrorBody { error: error.message })).into_response()
    } else {
        (head, Html(error.render().unwrap_or_default())).into_response()
    }
}
