//! A cluster's audit logs under `/api/v1`.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use serde::Serialize;
use utoipa::{OpenApi, ToSchema};

use super::changing;
use crate::report::json::AuditLog;
use crate::store::Snapshot;
use crate::web::error::WebError;
use crate::web::state::{Loaded, Server};

#[derive(OpenApi)]
#[openapi(paths(show, add, delete))]
pub struct Api;

#[derive(Serialize, ToSchema)]
#[schema(as = UsageReport)]
pub struct Report {
    /// Null if the cluster has none.
    log: Option<AuditLog>,
    /// What was skipped of the upload.
    warnings: Vec<String>,
}

async fn report(loaded: Loaded, warnings: Vec<String>) -> Result<Json<Report>, WebError> {
    loaded.with(|_, analysis| Ok(Json(Report { log: analysis.usage().as_ref().map(AuditLog::from), warnings }))).await
}

/// Says what the audit logs of the snapshot's cluster cover.
#[utoipa::path(get, path = "/api/v1/snapshots/{id}/usage", operation_id = "get_usage", params(("id" = i64, Path)),
    responses((status = 200, description = "The cluster's logs", body = Report)))]
pub async fn show(loaded: Loaded) -> Result<Json<Report>, WebError> {
    report(loaded, Vec::new()).await
}

/// Adds the body, or the files of a multipart form, to the audit logs of the snapshot's cluster.
#[utoipa::path(post, path = "/api/v1/snapshots/{id}/usage", operation_id = "add_audit_log", params(("id" = i64, Path)),
    request_body(content(("application/octet-stream"), ("multipart/form-data"))),
    responses((status = 200, description = "The cluster's logs, with these", body = Report)))]
pub async fn add(State(server): State<Server>, snapshot: Snapshot, request: Request) -> Result<Json<Report>, WebError> {
    let added = changing::add(server.clone(), snapshot.id, request).await?;
    report(Loaded::new(&server, added.snapshot).await?, added.warnings).await
}

/// Deletes the audit logs of the snapshot's cluster.
#[utoipa::path(delete, path = "/api/v1/snapshots/{id}/usage", operation_id = "delete_audit_logs", params(("id" = i64, Path)),
    responses((status = 204, description = "They are gone")))]
pub async fn delete(State(server): State<Server>, snapshot: Snapshot) -> Result<StatusCode, WebError> {
    changing::delete(server, snapshot.id).await?;
    Ok(StatusCode::NO_CONTENT)
}
