//! Holds the body of an upload to its limits.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::body::{Body, BodyDataStream, Bytes, HttpBody};
use axum::http::StatusCode;
use futures_util::{StreamExt, stream};

use super::error::WebError;

/// A form's parser keeps all that it cannot yet place, which is the whole body if the boundary is wrong.
const MAX_UNPLACED: usize = 4 << 20;
/// How long a sender may be silent. Until then, its upload takes up disk.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Meter {
    max_mib: u32,
    unplaced: AtomicUsize,
    /// A form's parser hides the error that stopped its body, so it is kept here.
    refusal: OnceLock<WebError>,
}

impl Meter {
    /// The body that is given back fails once it is past a limit.
    pub fn attach(body: Body, max_mib: u32) -> Result<(Arc<Self>, Body), WebError> {
        let meter = Arc::new(Self { max_mib, unplaced: AtomicUsize::new(0), refusal: OnceLock::new() });
        meter.check_size(body.size_hint().lower())?;
        let start = (meter.clone(), body.into_data_stream(), 0);
        let chunks = stream::try_unfold(start, |(meter, mut chunks, mut size)| async move {
            match meter.next(&mut chunks, &mut size, PATIENCE).await {
                Ok(chunk) => Ok(chunk.map(|chunk| (chunk, (meter, chunks, size)))),
                Err(refusal) => Err(meter.refusal.get_or_init(|| refusal).message.clone()),
            }
        });
        Ok((meter, Body::from_stream(chunks)))
    }

    /// Says that what has come so far is out of memory.
    pub fn placed(&self) {
        self.unplaced.store(0, Ordering::Relaxed);
    }

    /// Why reading the body failed.
    pub fn explain(&self, error: impl ToString) -> WebError {
        self.refusal.get().cloned().unwrap_or_else(|| WebError::bad_request(error))
    }

    async fn next(
        &self,
        chunks: &mut BodyDataStream,
        size: &mut u64,
        patience: Duration,
    ) -> Result<Option<Bytes>, WebError> {
        let silent = |_| WebError::new(StatusCode::REQUEST_TIMEOUT, "the rest of the upload did not come");
        let chunk = tokio::time::timeout(patience, chunks.next()).await.map_err(silent)?;
        let chunk = chunk.transpose().map_err(WebError::bad_request)?;
        let length = chunk.as_ref().map_or(0, Bytes::len);
        *size += length as u64;
        self.check_size(*size)?;
        if self.unplaced.fetch_add(length, Ordering::Relaxed) > MAX_UNPLACED {
            return Err(WebError::bad_request(format!(
                "the form has over {} MiB outside its files",
                MAX_UNPLACED >> 20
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
        let (meter, _) = Meter::attach(Body::empty(), 1).unwrap();
        let mut silent = Body::from_stream(stream::pending::<std::io::Result<Bytes>>()).into_data_stream();
        let refusal = meter.next(&mut silent, &mut 0, Duration::from_millis(1)).await.unwrap_err();
        assert_eq!(refusal.status, StatusCode::REQUEST_TIMEOUT);
    }
}
