//! Fix plans: the page on which changes are tried, and the API.

pub mod page;
mod params;
mod proposals;

use axum::Extension;
use axum::http::{Uri, header};
use axum::response::{IntoResponse, Response};
use params::{FixParams, Format};
pub use proposals::Proposals;

use super::error::WebError;
use super::mark::Accepted;
use super::state::Loaded;
use crate::analysis::Analysis;
use crate::report::fix::json::Plan;
use crate::report::{fix, json};

#[derive(utoipa::OpenApi)]
#[openapi(paths(plan))]
pub struct Api;

/// A fix plan
///
/// As JSON it has the same bytes as `fix --format json`, and as YAML those of `fix --out`.
#[utoipa::path(
    get,
    path = "/api/v1/snapshots/{id}/fix",
    params(("id" = i64, Path, description = "The snapshot's id"), FixParams),
    responses((status = 200, description = "The plan", content(
        (Plan = "application/json"), (String = "application/yaml"), (String = "text/x-shellscript"),
        ("application/gzip")
    )))
)]
pub async fn plan(
    loaded: Loaded,
    Accepted { register, .. }: Accepted,
    Extension(proposals): Extension<Proposals>,
    uri: Uri,
) -> Result<Response, WebError> {
    let params = FixParams::parse(&uri)?;
    let proposal = proposals.get(&loaded, params.request()?, &register).await?;
    let work = params.work();
    let answer = move |_: &_, analysis: &Analysis| {
        let plan = params.ticked(analysis, &proposal)?;
        let (kind, file, bytes) = match params.format {
            Format::Yaml => ("application/yaml", "plan.yaml", fix::yaml(&plan).map_err(WebError::fault)?.into_bytes()),
            Format::Sh => ("text/x-shellscript", "plan.sh", fix::script(&plan).map_err(WebError::fault)?.into_bytes()),
            Format::Patches => {
                let files = fix::patches::files(&plan, &analysis.cluster).map_err(WebError::fault)?;
                ("application/gzip", "patches.tar.gz", fix::patches::archive(&files).map_err(WebError::fault)?)
            }
            Format::Json => {
                let mut body = Vec::new();
                json::write(&mut body, &Plan::from(&plan)).map_err(WebError::fault)?;
                return Ok(([(header::CONTENT_TYPE, "application/json")], body).into_response());
            }
        };
        let download = format!("attachment; filename=\"{file}\"");
        let headers = [(header::CONTENT_TYPE, kind), (header::CONTENT_DISPOSITION, &download)];
        Ok((headers, bytes).into_response())
    };
    loaded.queued(work, answer).await
}
