//! Answers a request about a snapshot as a job that identical requests share. A browser that has to wait gets a page that
//! shows the job's progress, and that asks again.

#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use axum::body::Bytes;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::response::Parts;
use axum::http::{Method, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::error::WebError;
use super::error_body::is_api;
use super::render::render;
use super::state::Server;
use crate::analysis::accepted::{Acceptance, Day};
use crate::app::work::SharedJobs;
use crate::store::Snapshot;

/// How long a browser waits for its page before it is shown the progress.
const PATIENCE: Duration = Duration::from_secs(3);
/// The parameters that name a second snapshot.
const COMPARED_WITH: [&str; 2] = ["against", "baseline"];

/// A whole response, which each of a job's clients gets a copy of.
type BufferedResponse = Result<(Parts, Bytes), WebError>;

#[derive(Clone)]
pub struct Jobs {
    server: Server,
    shared: Arc<SharedJobs<JobKey, BufferedResponse>>,
    patience: Duration,
}

impl Jobs {
    pub fn new(server: Server) -> Self {
        Self { server, shared: Default::default(), patience: PATIENCE }
    }
}

/// An address, with what the user can change of its answer. A request that follows a change must not get an answer
/// that was begun before it.
#[derive(PartialEq)]
struct JobKey {
    uri: Uri,
    /// The snapshot, the one before it in its cluster, and any that it is compared with.
    snapshots: Vec<Version>,
    acceptances: Vec<Acceptance>,
    today: Day,
}

#[derive(PartialEq)]
struct Version {
    id: i64,
    revision: i64,
    name: String,
    cluster: Option<String>,
}

impl JobKey {
    async fn of(server: &Server, snapshot: &Snapshot, uri: &Uri) -> Result<Self, WebError> {
        let store = &server.app.store;
        let parameters = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let named = parameters.filter(|(key, _)| COMPARED_WITH.contains(&&**key)).filter_map(|(_, id)| id.parse().ok());
        let mut others: Vec<i64> = named.take(COMPARED_WITH.len()).collect();
        others.extend(store.previous_id(snapshot).await?);
        let mut snapshots = vec![Version::of(snapshot.clone())];
        for id in others {
            // The handler reports one that cannot be read.
            snapshots.extend(store.get(id).await.ok().map(Version::of));
        }
        Ok(Self { uri: uri.clone(), snapshots, acceptances: store.acceptances(snapshot).await?, today: Day::today() })
    }
}

impl Version {
    fn of(Snapshot { id, revision, name, cluster, .. }: Snapshot) -> Self {
        Self { id, revision, name, cluster }
    }
}

#[derive(Template)]
#[template(path = "progress.html")]
struct ProgressPage {
    snapshot: Snapshot,
    stage: String,
    seconds: u64,
}

pub async fn share(State(jobs): State<Jobs>, request: Request, next: Next) -> Result<Response, WebError> {
    if request.method() != Method::GET {
        return Ok(next.run(request).await);
    }
    let accepted_types = request.headers().get(header::ACCEPT).and_then(|types| types.to_str().ok());
    let is_browser = accepted_types.is_some_and(|types| types.contains("text/html"));
    let shows_progress = is_browser && !is_api(&request);
    let grace = if is_browser { jobs.server.app.limits.grace } else { Duration::ZERO };

    let (mut head, body) = request.into_parts();
    let snapshot = Snapshot::from_request_parts(&mut head, &jobs.server).await?;
    let key = JobKey::of(&jobs.server, &snapshot, &head.uri).await?;
    let app = jobs.server.app.clone();
    let id = snapshot.id;
    let answer = async move {
        let (head, body) = tokio::select! {
            biased;
            error = app.wait_until_deleted(id) => return Err(error.into()),
            response = next.run(Request::from_parts(head, body)) => response.into_parts(),
        };
        Ok((head, axum::body::to_bytes(body, usize::MAX).await.map_err(WebError::fault)?))
    };
    let mut job = jobs.shared.join(key, grace, answer);
    let answer = if shows_progress {
        tokio::time::timeout(jobs.patience, job.result()).await.ok()
    } else {
        Some(job.result().await)
    };
    if let Some(answer) = answer {
        let (head, body) = answer??;
        return Ok(Response::from_parts(head, body.into()));
    }
    let page = render(&ProgressPage { snapshot, stage: job.stage(), seconds: job.elapsed().as_secs() })?;
    Ok((StatusCode::ACCEPTED, [(header::REFRESH, "1")], page).into_response())
}
