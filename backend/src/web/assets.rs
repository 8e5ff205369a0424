//! The stylesheet and scripts, which are built into the binary.

use axum::extract::Path;
use axum::http::header;
use axum::response::{IntoResponse, Response};

use super::error;

#[derive(rust_embed::Embed)]
#[folder = "frontend/assets"]
struct Assets;

pub async fn serve(Path(file): Path<String>) -> Response {
    match Assets::get(&file) {
        Some(asset) => ([(header::CONTENT_TYPE, asset.metadata.mimetype())], asset.data.clone()).into_response(),
        None => error::not_found().await.into_response(),
    }
}
