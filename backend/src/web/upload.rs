//! Receives a snapshot: as the files of a form, or as the whole body of a request.

use std::pin::pin;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, Multipart, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt};
use serde::Deserialize;
use tokio::io::AsyncWriteExt;

use super::error::WebError;
use super::state::Server;
use crate::app::NewSnapshot;
use crate::import::Input;
use crate::store::IfTaken;

/// The largest cluster that Kubernetes supports prints as 1.5 GB.
const MAX_BYTES: usize = 8 << 30;
const MAX_FILES: usize = 500;

#[derive(Deserialize)]
struct Options {
    name: Option<String>,
}

pub async fn receive(State(server): State<Server>, request: Request) -> Result<Response, WebError> {
    let Options { mut name } =
        serde_urlencoded::from_str(request.uri().query().unwrap_or_default()).map_err(WebError::bad_request)?;
    let content_type = request.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let (mut inputs, mut room) = (Vec::new(), MAX_BYTES);
    if content_type.is_some_and(|given| given.starts_with("multipart/form-data")) {
        let mut form = Multipart::from_request(request, &()).await.map_err(WebError::bad_request)?;
        while let Some(field) = form.next_field().await.map_err(WebError::bad_request)? {
            match field.file_name().map(str::to_owned) {
                Some(_) if inputs.len() == MAX_FILES => return Err(too_large(&format!("{MAX_FILES} files"))),
                Some(file) => inputs.push(spool(file, field, &mut room).await?),
                None if field.name() == Some("name") => name = Some(short_text(field).await?),
                None => {}
            }
        }
    } else {
        inputs.push(spool("upload".to_owned(), request.into_body().into_data_stream(), &mut room).await?);
    }

    let first = inputs.first().ok_or_else(|| WebError::bad_request("the form has no file"))?;
    let (progress, name) = (server.begin_import(first.name()), name.filter(|name| !name.is_empty()));
    let if_taken = if name.is_some() { IfTaken::Fail } else { IfTaken::Number };
    let (snapshot, _) =
        server.app.import(NewSnapshot { inputs, name, if_taken, settings: server.settings.clone() }, progress).await?;
    let location = [(header::LOCATION, format!("/api/v1/snapshots/{}", snapshot.id))];
    Ok((StatusCode::CREATED, location, Json(snapshot)).into_response())
}

fn too_large(limit: &str) -> WebError {
    WebError::new(StatusCode::PAYLOAD_TOO_LARGE, format!("an upload may have at most {limit}; send an archive"))
}

/// Reads little more than a name can have, so that a long one is refused and not held.
async fn short_text(mut field: axum::extract::multipart::Field<'_>) -> Result<String, WebError> {
    let mut bytes = Vec::new();
    while let Some(chunk) = field.chunk().await.map_err(WebError::bad_request)?.filter(|_| bytes.len() < 4096) {
        bytes.extend(chunk);
    }
    String::from_utf8(bytes).map_err(WebError::bad_request)
}

/// Copies the bytes to a temporary file that has no name, so that it never outlives the request.
async fn spool<E: ToString>(
    name: String,
    bytes: impl Stream<Item = Result<Bytes, E>>,
    room: &mut usize,
) -> Result<Input, WebError> {
    let (mut file, mut bytes) =
        (tokio::fs::File::from_std(tempfile::tempfile().map_err(WebError::fault)?), pin!(bytes));
    while let Some(chunk) = bytes.next().await {
        let chunk = chunk.map_err(WebError::bad_request)?;
        *room = room.checked_sub(chunk.len()).ok_or_else(|| too_large(&format!("{} GiB", MAX_BYTES >> 30)))?;
        file.write_all(&chunk).await.map_err(WebError::fault)?;
    }
    file.flush().await.map_err(WebError::fault)?;
    Ok(Input::File(name, file.into_std().await))
}
