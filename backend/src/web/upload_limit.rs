//! Limits an upload's size, the memory that it takes, and how long its sender may be silent.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::body::{Body, BodyDataStream, Bytes, HttpBody};
use axum::http::StatusCode;
use futures_util::{StreamExt, stream};

use super::error::WebError;

/// The multipart parser buffers until it finds a boundary, which takes the whole body if the boundary is wrong.
const MAX_BUFFERED: usize = 4 << 20;
/// How long a sender may be silent. Until then, its upload takes up disk.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);

pub struct UploadLimit {
    max_mib: u32,
    buffered: AtomicUsize,
    /// A form's parser hides the error that stopped its body, so it is kept here.
    refusal: OnceLock<WebError>,
}

impl UploadLimit {
    /// The body that is given back fails once it is past a limit.
    pub fn attach(body: Body, max_mib: u32) -> Result<(Arc<Self>, Body), WebError> {
        let limit = Arc::new(Self { max_mib, buffered: AtomicUsize::new(0), refusal: OnceLock::new() });
        limit.check_size(body.size_hint().lower())?;
        let start = (limit.clone(), body.into_data_stream(), 0);
        let chunks = stream::try_unfold(start, |(limit, mut chunks, mut size)| async move {
            match limit.next(&mut chunks, &mut size, IDLE_TIMEOUT).await {
                Ok(chunk) => Ok(chunk.map(|chunk| (chunk, (limit, chunks, size)))),
                Err(refusal) => Err(limit.refusal.get_or_init(|| refusal).message.clone()),
            }
        });
        Ok((limit, Body::from_stream(chunks)))
    }

    /// Records that everything received so far has been written to disk.
    pub fn mark_flushed(&self) {
        self.buffered.store(0, Ordering::Relaxed);
    }

    /// Why reading the body failed.
    pub fn explain(&self, error: impl ToString) -> WebError {
        self.refusal.get().cloned().unwrap_or_else(|| WebError::bad_request(error))
    }

    async fn next(
        &self,
        chunks: &mut BodyDataStream,
        size: &mut u64,
        idle_timeout: Duration,
    ) -> Result<Option<Bytes>, WebError> {
        let silent = |_| WebError::new(StatusCode::REQUEST_TIMEOUT, "the rest of the upload did not come");
        let chunk = tokio::time::timeout(idle_timeout, chunks.next()).await.map_err(silent)?;
        let chunk = chunk.transpose().map_err(WebError::bad_request)?;
        let length = chunk.as_ref().map_or(0, Bytes::len);
        *size += length as u64;
        self.check_size(*size)?;
        if self.buffered.fetch_add(length, Ordering::Relaxed) > MAX_BUFFERED {
            return Err(WebError::bad_request(format!(
                "the form has over {} MiB outside its files",
                MAX_BUFFERED >> 20
            )));
        }
        Ok(chunk)
    }

    fn check_size(&self, size: u64) -> Result<(), WebError> {
        if size > u64::from(self.max_mib) << 20 { Err(too_large(&format!("{} MiB", self.max_mib))) } else { Ok(()) }
    }
}

pub fn too_large(limit: &str) -> WebError {
    WebError::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("an upload may have at most {limit}; send a compressed archive"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_silent_sender_is_given_up() {
        let (limit, _) = UploadLimit::attach(Body::empty(), 1).unwrap();
        let mut silent = Body::from_stream(stream::pending::<std::io::Result<Bytes>>()).into_data_stream();
        let refusal = limit.next(&mut silent, &mut 0, Duration::from_millis(1)).await.unwrap_err();
        assert_eq!(refusal.status, StatusCode::REQUEST_TIMEOUT);
    }
}
