//! Receives a snapshot: as the files of a form, or as the whole body of a request.

use std::io;
use std::pin::pin;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::multipart::MultipartError;
use axum::extract::{FromRequest, Multipart, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use futures_util::{Stream, StreamExt};
use serde::Deserialize;
use tokio::io::AsyncWriteExt;
use tokio::sync::oneshot;

use super::error::WebError;
use super::error_body::ErrorBody;
use super::imports::Import;
use super::state::Server;
use super::upload_limit::{UploadLimit, too_large};
use super::urls::SNAPSHOTS;
use crate::app::{Imported, Naming, NewSnapshot, UNNAMED};
use crate::import::Input;
use crate::report::json;
use crate::store::Submitter;

const MAX_FILES: usize = 500;

/// In the query, or as fields of the form.
#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct UploadParams {
    /// The snapshot's name, which must be free. By default it is the cluster's or the first file's, with a number.
    name: Option<String>,
    /// The name of its cluster. By default it is the one that the cluster has, or else the one that `collect` recorded.
    cluster: Option<String>,
    /// Go on with the import if the client hangs up. Only in the query.
    #[serde(default)]
    detach: bool,
}

impl UploadParams {
    /// A form sends the fields that were not filled in as empty.
    fn naming(&self) -> Result<Naming, WebError> {
        let [name, cluster] = [&self.name, &self.cluster].map(|given| given.as_deref().filter(|text| !text.is_empty()));
        Ok(Naming::new(name, cluster)?)
    }
}

/// Stores the body, or the files of a multipart form, as one snapshot.
///
/// Audit logs among them are added to its cluster. Audit logs alone are added to the cluster that `cluster` names.
#[utoipa::path(
    post,
    path = "/api/v1/snapshots",
    operation_id = "upload",
    params(UploadParams),
    request_body(content(("application/octet-stream"), ("multipart/form-data"))),
    responses(
        (status = 200, description = "The snapshot whose cluster has got the audit logs", body = json::Snapshot),
        (status = 201, description = "The stored snapshot", body = json::Snapshot),
        (status = 403, description = "The upload token may not use that name", body = ErrorBody),
        (status = 409, description = "The given name is taken", body = ErrorBody),
        (status = 413, description = "The upload is past the server's limit", body = ErrorBody),
        (status = 422, description = "The cluster's graph is past the server's limit", body = ErrorBody),
        (status = 507, description = "The server's disk is full", body = ErrorBody),
    )
)]
pub async fn receive(
    State(server): State<Server>,
    Extension(submitter): Extension<Submitter>,
    request: Request,
) -> Result<Response, WebError> {
    let (inputs, params) = read(&server, request).await?;
    let listed = server.imports.begin(inputs.first().map(Input::name).unwrap_or_default(), params.detach);
    let naming = params.naming()?.submitted_by(submitter);
    // The server's own configuration is for the clusters that have none.
    let mut settings = server.options.settings.clone();
    let fallback = settings.configuration.take();
    let new = NewSnapshot { inputs, naming, settings, fallback };
    let imported =
        if params.detach { import_detached(server, new, listed).await } else { import(&server, new, &listed).await };
    let Imported { snapshot, is_only_log, .. } = imported?;
    if is_only_log {
        return Ok(Json(json::Snapshot::from(snapshot)).into_response());
    }
    let location = [(header::LOCATION, format!("{SNAPSHOTS}/{}", snapshot.id))];
    Ok((StatusCode::CREATED, location, Json(json::Snapshot::from(snapshot))).into_response())
}

async fn import(server: &Server, new: NewSnapshot, listed: &Import) -> Result<Imported, WebError> {
    let imported = server.app.import(new, listed.progress.clone()).await?;
    imported.pruning.notes().iter().for_each(|note| (server.options.log)(note));
    Ok(imported)
}

/// A failure that the client is not there to hear of goes to the log, and to the list of snapshots.
async fn import_detached(server: Server, new: NewSnapshot, listed: Arc<Import>) -> Result<Imported, WebError> {
    let (sender, outcome) = oneshot::channel();
    tokio::spawn(async move {
        let imported = import(&server, new, &listed).await;
        if !sender.is_closed() {
            drop(listed);
            _ = sender.send(imported);
        } else if let Err(error) = imported {
            let message = format!("The upload `{}` was not stored: {}", listed.file, error.message);
            (server.options.log)(&message);
            server.imports.add_failure(message);
        }
    });
    outcome.await.map_err(WebError::fault)?
}

/// The body, or the files of a multipart form.
pub async fn inputs(server: &Server, request: Request) -> Result<Vec<Input>, WebError> {
    Ok(read(server, request).await?.0)
}

async fn read(server: &Server, request: Request) -> Result<(Vec<Input>, UploadParams), WebError> {
    let (head, body) = request.into_parts();
    let mut params: UploadParams =
        serde_urlencoded::from_str(head.uri.query().unwrap_or_default()).map_err(WebError::bad_request)?;
    let (limit, body) = UploadLimit::attach(body, server.options.max_upload_mib)?;
    let content_type = head.headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let inputs = if content_type.is_some_and(|given| given.to_ascii_lowercase().starts_with("multipart/form-data")) {
        let form = Multipart::from_request(Request::from_parts(head, body), &()).await;
        read_form(form.map_err(WebError::bad_request)?, &mut params, &limit).await?
    } else {
        vec![spool(UNNAMED.to_owned(), body.into_data_stream(), &limit).await?]
    };
    if inputs.is_empty() { Err(WebError::bad_request("the form has no file")) } else { Ok((inputs, params)) }
}

async fn read_form(
    mut form: Multipart,
    params: &mut UploadParams,
    limit: &UploadLimit,
) -> Result<Vec<Input>, WebError> {
    let mut inputs = Vec::new();
    let malformed = |error: MultipartError| limit.explain(error.body_text());
    while let Some(field) = form.next_field().await.map_err(malformed)? {
        match (field.file_name().map(str::to_owned), field.name()) {
            (Some(_), _) if inputs.len() == MAX_FILES => return Err(too_large(&format!("{MAX_FILES} files"))),
            (Some(file), _) => {
                inputs.push(spool(file, field.map(|chunk| chunk.map_err(|error| error.body_text())), limit).await?);
            }
            (None, Some("name")) => params.name = Some(field.text().await.map_err(malformed)?),
            (None, Some("cluster")) => params.cluster = Some(field.text().await.map_err(malformed)?),
            (None, _) => {}
        }
    }
    Ok(inputs)
}

/// Copies the bytes to a temporary file that has no name, so that it never outlives the request.
async fn spool<E: ToString>(
    name: String,
    bytes: impl Stream<Item = Result<Bytes, E>>,
    limit: &UploadLimit,
) -> Result<Input, WebError> {
    let mut file = tokio::fs::File::from_std(tempfile::tempfile().map_err(unwritable)?);
    let mut bytes = pin!(bytes);
    while let Some(chunk) = bytes.next().await {
        let chunk = chunk.map_err(|error| limit.explain(error))?;
        file.write_all(&chunk).await.map_err(unwritable)?;
        limit.mark_flushed();
    }
    file.flush().await.map_err(unwritable)?;
    Ok(Input::File(name, file.into_std().await))
}

fn unwritable(cause: io::Error) -> WebError {
    let message = format!("cannot keep the upload in `{}`: {cause}", std::env::temp_dir().display());
    WebError::new(StatusCode::INSUFFICIENT_STORAGE, message)
}
