//! Makes an error JSON under `/api`, and a page everywhere else.

use askama::Template;
use axum::Json;
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};
use serde::Serialize;

use super::error::WebError;
use super::state::Server;

/// An error of the API.
#[derive(Serialize, utoipa::ToSchema)]
pub struct ErrorBody {
    pub error: String,
}

pub fn is_api(request: &Request) -> bool {
    request.uri().path().starts_with("/api/")
}

/// Gives an error its body, which depends on who asked. The server's own faults are also logged.
pub async fn render(State(server): State<Server>, request: Request, next: Next) -> Response {
    let api = is_api(&request);
    let method = request.method().clone();
    let path = request.uri().path().to_owned();
    let (mut head, body) = next.run(request).await.into_parts();
    let is_plain = head.headers.get(header::CONTENT_TYPE).is_none_or(|kind| kind.as_bytes().starts_with(b"text/plain"));
    let error = match head.extensions.remove::<WebError>() {
        Some(error) => error,
        // What axum says itself, of a wrong method or a malformed form.
        None if is_plain && head.status >= StatusCode::BAD_REQUEST => {
            let text = axum::body::to_bytes(body, 4096).await.ok().filter(|text| !text.is_empty());
            let reason = || head.status.canonical_reason().unwrap_or_default().to_lowercase();
            WebError::new(head.status, text.map_or_else(reason, |text| String::from_utf8_lossy(&text).into_owned()))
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
        // A browser does not heed `Retry-After`.
        if method == Method::GET
            && let Some(seconds) = head.headers.get(header::RETRY_AFTER).cloned()
        {
            head.headers.insert(header::REFRESH, seconds);
        }
        (head, Html(error.render().unwrap_or_default())).into_response()
    }
}
