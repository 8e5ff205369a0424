//! `/api/v1`.

use axum::Json;
use axum::extract::{RawQuery, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::error::WebError;
use super::pages::path::Question;
use super::state::{Loaded, Server};
use crate::report::json;
use crate::store::Snapshot;

pub async fn list(State(server): State<Server>) -> Result<Json<Vec<Snapshot>>, WebError> {
    Ok(Json(server.app.store.list().await?))
}

pub async fn show(snapshot: Snapshot) -> Json<Snapshot> {
    Json(snapshot)
}

pub async fn delete(State(server): State<Server>, snapshot: Snapshot) -> Result<StatusCode, WebError> {
    server.app.delete(snapshot.id).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub async fn imports(State(server): State<Server>) -> Json<Vec<Value>> {
    Json(server.imports().into_iter().map(|(file, objects)| json!({"file": file, "objects": objects})).collect())
}

/// The same bytes as `scan --format json`.
pub async fn findings(loaded: Loaded) -> Result<Response, WebError> {
    let export = |snapshot: &Snapshot, analysis: &_| {
        let mut body = Vec::new();
        json::write(&mut body, &json::scan(analysis)).map_err(WebError::fault)?;
        let name = snapshot.name.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c), "_");
        let download = format!("attachment; filename=\"{name}-findings.json\"");
        Ok(([(header::CONTENT_TYPE, "application/json"), (header::CONTENT_DISPOSITION, &download)], body)
            .into_response())
    };
    loaded.with(export).await
}

pub async fn paths(loaded: Loaded, RawQuery(query): RawQuery) -> Result<Response, WebError> {
    let question = Question::parse(query.as_deref())?;
    if question.from.is_empty() {
        return Err(WebError::bad_request("`from` is required"));
    }
    loaded
        .with(move |_, analysis| Ok(Json(json::Paths::new(analysis, question.answer(analysis)?)).into_response()))
        .await
}
