//! What handlers share, and how they get a snapshot from the URL.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use serde::Deserialize;

use super::error::WebError;
use super::imports::Imports;
use super::options::Options;
use super::sessions::Sessions;
use super::throttle::Throttle;
use crate::analysis::Analysis;
use crate::app::App;
use crate::app::work::Work;
use crate::store::{Snapshot, StoreError};

#[derive(Clone)]
pub struct Server {
    pub app: App,
    pub options: Arc<Options>,
    pub sessions: Arc<Sessions>,
    pub throttle: Arc<Throttle>,
    /// Held from reading a configuration until its edited text is saved.
    pub editing_configuration: Arc<tokio::sync::Mutex<()>>,
    pub imports: Arc<Imports>,
}

impl Server {
    pub fn new(app: App, options: Options) -> Self {
        Self {
            app,
            options: options.into(),
            sessions: Arc::default(),
            throttle: Arc::default(),
            editing_configuration: Arc::default(),
            imports: Arc::default(),
        }
    }
}

#[derive(Deserialize)]
struct Id {
    id: String,
}

impl FromRequestParts<Server> for Snapshot {
    type Rejection = WebError;

    async fn from_request_parts(parts: &mut Parts, server: &Server) -> Result<Self, WebError> {
        let Path(Id { id }) = Path::from_request_parts(parts, server).await.map_err(WebError::bad_request)?;
        Ok(server.app.store.get(id.parse().map_err(|_| StoreError::NoSnapshot(id))?).await?)
    }
}

/// The snapshot in the URL, with its analysis.
#[derive(Clone)]
pub struct Loaded {
    pub app: App,
    pub snapshot: Snapshot,
    pub analysis: Arc<Analysis>,
}

impl FromRequestParts<Server> for Loaded {
    type Rejection = WebError;

    async fn from_request_parts(parts: &mut Parts, server: &Server) -> Result<Self, WebError> {
        Self::new(server, Snapshot::from_request_parts(parts, server).await?).await
    }
}

impl Loaded {
    pub async fn new(server: &Server, snapshot: Snapshot) -> Result<Self, WebError> {
        Ok(Self { app: server.app.clone(), analysis: server.app.analysis(&snapshot).await?, snapshot })
    }

    /// Works on the analysis as a search, in its turn.
    pub async fn with<T: Send + 'static>(
        self,
        task: impl FnOnce(&Snapshot, &Analysis) -> Result<T, WebError> + Send + 'static,
    ) -> Result<T, WebError> {
        self.queued(Work::Search, task).await
    }

    /// `work` gives the kind of work, from the snapshot's id.
    pub async fn queued<T: Send + 'static>(
        self,
        work: fn(i64) -> Work,
        task: impl FnOnce(&Snapshot, &Analysis) -> Result<T, WebError> + Send + 'static,
    ) -> Result<T, WebError> {
        let Self { app, snapshot, analysis } = self;
        app.queue.run(work(snapshot.id), move |_| task(&snapshot, &analysis)).await?
    }
}
