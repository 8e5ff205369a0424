//! The snapshots and their exports under `/api/v1`. A handler's comment is its summary in the OpenAPI document.

use axum::body::Bytes;
use axum::extract::{RawQuery, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::error::WebError;
use super::error_body::ErrorBody;
use super::explore::Address;
use super::fix::Proposals;
use super::mark::Accepted;
use super::paging::filters;
use super::render::download;
use super::state::{Loaded, Server};
use crate::analysis::Analysis;
use crate::analysis::assessment::Assessment;
use crate::analysis::diff::Baseline;
use crate::analysis::fix::FixRequest;
use crate::app::snapshot_update;
use crate::model::Name;
use crate::report::{csv, html, json, opengraph, sarif};
use crate::store::Snapshot;

/// How many paths are offered.
const PATHS: usize = 3;

#[derive(utoipa::OpenApi)]
#[openapi(paths(list, show, update, delete, imports, findings, paths), components(schemas(ExportFormat)))]
pub struct Api;

/// Lists the snapshots, newest first.
#[utoipa::path(get, path = "/api/v1/snapshots", operation_id = "list_snapshots",
    responses((status = 200, description = "The snapshots", body = Vec<json::Snapshot>)))]
pub async fn list(State(server): State<Server>) -> Result<Json<Vec<json::Snapshot>>, WebError> {
    let snapshots = server.app.store.list().await?;
    Ok(Json(snapshots.into_iter().map(json::Snapshot::from).collect()))
}

/// Shows a snapshot's name, digest and totals.
#[utoipa::path(get, path = "/api/v1/snapshots/{id}", operation_id = "show_snapshot", params(("id" = i64, Path)),
    responses((status = 200, description = "The snapshot", body = json::Snapshot)))]
pub async fn show(snapshot: Snapshot) -> Json<json::Snapshot> {
    Json(snapshot.into())
}

/// A field that is left out stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SnapshotPatch {
    /// The snapshot's new name, which must be free.
    name: Option<String>,
    /// The name of the cluster to file it under; null or empty for none. A snapshot with a `kube-system` uid stays
    /// with its cluster, which takes this name.
    #[serde(default, deserialize_with = "null_as_empty")]
    cluster: Option<String>,
}

/// In a JSON merge patch, null removes a value, whereas a missing field leaves it alone.
fn null_as_empty<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Some(Option::deserialize(deserializer)?.unwrap_or_default()))
}

/// Renames a snapshot, or files it under another cluster's name.
#[utoipa::path(patch, path = "/api/v1/snapshots/{id}", operation_id = "update_snapshot", params(("id" = i64, Path)),
    request_body(content((SnapshotPatch = "application/json"))),
    responses(
        (status = 200, description = "The snapshot", body = json::Snapshot),
        (status = 409, description = "The name is taken", body = ErrorBody)))]
pub async fn update(
    State(server): State<Server>,
    snapshot: Snapshot,
    body: Bytes,
) -> Result<Json<json::Snapshot>, WebError> {
    let patch: SnapshotPatch = serde_json::from_slice(&body).map_err(|cause| {
        WebError::bad_request(format!("expected a JSON object with `name`, `cluster` or both: {cause}"))
    })?;
    let update = snapshot_update(patch.name.as_deref(), patch.cluster.as_deref())?;
    let updated = server.app.store.update(snapshot.id, &update).await?;
    if updated.revision != snapshot.revision {
        server.app.may_be_stale.notify_one();
    }
    Ok(Json(updated.into()))
}

/// Deletes a snapshot. Its cluster's accepted risks and configuration stay, if that cluster has a uid or a name.
#[utoipa::path(delete, path = "/api/v1/snapshots/{id}", operation_id = "delete_snapshot", params(("id" = i64, Path)),
    responses(
        (status = 204, description = "It is gone, and so are its bytes"),
        (status = 202, description = "It is gone, but its bytes are yet to be erased; the server's log says why")))]
pub async fn delete(State(server): State<Server>, snapshot: Snapshot) -> Result<StatusCode, WebError> {
    // As a task of its own, the erasure goes on if the client hangs up.
    let deletion = tokio::spawn(async move {
        server.app.delete(vec![snapshot.id]).await?;
        if let Err(error) = server.app.store.erase().await {
            (server.options.log)(&format!("warning: {error}"));
            return Ok(StatusCode::ACCEPTED);
        }
        Ok(StatusCode::NO_CONTENT)
    });
    deletion.await.map_err(WebError::fault)?
}

#[derive(Serialize, ToSchema)]
pub struct ImportUnderWay {
    file: String,
    /// How many have been read so far.
    objects: u64,
    /// It goes on without its client.
    detached: bool,
}

/// Lists the imports that are under way.
#[utoipa::path(get, path = "/api/v1/imports",
    responses((status = 200, description = "The imports", body = Vec<ImportUnderWay>)))]
pub async fn imports(State(server): State<Server>) -> Json<Vec<ImportUnderWay>> {
    let imports = server.imports.under_way().into_iter().map(|import| ImportUnderWay {
        file: import.file.clone(),
        objects: import.progress.objects(),
        detached: import.is_detached,
    });
    Json(imports.collect())
}

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum ExportFormat {
    #[default]
    Json,
    Sarif,
    Html,
    Csv,
    Opengraph,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Export {
    #[serde(default)]
    format: ExportFormat,
    /// The id of an earlier snapshot. Only what has opened since then is new.
    baseline: Option<i64>,
}

/// Gives the same bytes as `scan --snapshot`.
#[utoipa::path(get, path = "/api/v1/snapshots/{id}/findings", params(("id" = i64, Path), Export),
    responses((status = 200, description = "The report", content(
        (json::Scan = "application/json"), ("application/sarif+json"), ("text/html"), ("text/csv")))))]
pub async fn findings(
    State(server): State<Server>,
    loaded: Loaded,
    Accepted { register, .. }: Accepted,
    Extension(proposals): Extension<Proposals>,
    RawQuery(query): RawQuery,
) -> Result<Response, WebError> {
    let Export { format, baseline } = filters(query.as_deref())?;
    let baseline = match baseline {
        Some(id) => Some(server.app.analysis(&server.app.store.get(id).await?).await?),
        None => None,
    };
    let origin = server.app.store.origin(&loaded.snapshot).await?;
    let proposal = match format {
        ExportFormat::Html => proposals.get(&loaded, FixRequest::default(), &register).await,
        _ => Err(WebError::fault("this format has no plan")),
    };
    // The report says why it has no plan, unless asking again would give it one.
    if let Err(error) = &proposal
        && error.is_temporary()
    {
        return Err(error.clone());
    }
    let export = move |snapshot: &Snapshot, analysis: &Analysis| {
        let baseline = baseline.as_deref().map(Baseline::of);
        let assessment = Assessment::new(analysis, &register, baseline.as_ref());
        let mut body = Vec::new();
        let (extension, media_type, written) = match format {
            ExportFormat::Json => ("json", "application/json", json::write(&mut body, &json::Scan::new(&assessment))),
            ExportFormat::Sarif => {
                let allow_partial = false;
                ("sarif", "application/sarif+json", json::write(&mut body, &sarif::log(&assessment, allow_partial)))
            }
            ExportFormat::Html => {
                let plan = proposal.as_ref().map(|proposal| &proposal.plan).map_err(|error| error.message.clone());
                (
                    "html",
                    "text/html; charset=utf-8",
                    html::write(&mut body, &assessment, baseline.as_ref(), origin, plan),
                )
            }
            ExportFormat::Opengraph => ("opengraph.json", "application/json", opengraph::write(&mut body, analysis)),
            ExportFormat::Csv => ("csv", "text/csv; charset=utf-8", csv::write(&mut body, &assessment)),
        };
        written.map_err(WebError::fault)?;
        Ok(download(snapshot, &format!("findings.{extension}"), media_type, body))
    };
    loaded.with(export).await
}

/// Gives the best paths from the footholds to the target, as `paths` does.
#[utoipa::path(get, path = "/api/v1/snapshots/{id}/paths",
    params(
        ("id" = i64, Path),
        ("from" = Vec<String>, Query, description = "What the attacker holds; it may repeat"),
        ("to" = Option<String>, Query, description = "The target, by default `cluster-admin`")),
    responses((status = 200, description = "The paths, best first", body = json::Paths)))]
pub async fn paths(loaded: Loaded, RawQuery(query): RawQuery) -> Result<Response, WebError> {
    let address = Address::parse(query.as_deref())?;
    let names = |key| address.all(key).map(str::parse).collect::<Result<Vec<Name>, _>>().map_err(WebError::bad_request);
    let from = names("from")?;
    let to = names("to")?.pop().unwrap_or(Name::ClusterAdmin);
    if from.is_empty() {
        return Err(WebError::bad_request("`from` is required"));
    }
    loaded
        .with(move |_, analysis| {
            Ok(Json(json::Paths::new(analysis, &from, analysis.paths(&from, &to, PATHS)?)).into_response())
        })
        .await
}

/// Anyone may ask, so the answer tells nothing of the data.
pub async fn health(State(server): State<Server>) -> Result<&'static str, WebError> {
    let unavailable = |_| WebError::new(StatusCode::SERVICE_UNAVAILABLE, "the database cannot be read");
    server.app.store.check().await.map(|()| "ok\n").map_err(unavailable)
}
