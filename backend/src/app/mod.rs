//! What the command line and the web server both do: import and store a snapshot, and load its analysis.

mod cache;
mod naming;

use std::path::Path;
use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::sync::Mutex;

use cache::Cache;
pub use naming::{Naming, UNNAMED};

use crate::analysis::{Analysis, Settings};
use crate::import::{self, ImportError, Input, Progress};
use crate::store::{Snapshot, Store, StoreError};

pub const DEMO_NAME: &str = "demo";

pub fn demo() -> Input {
    Input::Bytes("demo.yaml", include_bytes!("../../../fixtures/demo.yaml"))
}

#[derive(Debug, thiserror::Error)]
pub enum AppError {
    #[error(transparent)]
    Import(#[from] ImportError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("a {0}'s name needs 1 to {max} characters", max = naming::MAX_CHARACTERS)]
    BadName(&'static str),
    #[error("the analysis failed: {0}")]
    Fault(#[from] tokio::task::JoinError),
}

pub struct NewSnapshot {
    pub inputs: Vec<Input>,
    pub naming: Naming,
    pub settings: Settings,
}

#[derive(Clone)]
pub struct App {
    pub store: Store,
    cache: Arc<Cache>,
    /// Imports take their turns, and so do loads, so that memory holds two unfinished clusters at most, and no page
    /// waits for an import. The work itself holds the turn, since it goes on when its caller has left.
    importing: Arc<Mutex<()>>,
    loading: Arc<Mutex<()>>,
}

impl App {
    pub async fn open(path: &Path, create: bool) -> Result<Self, AppError> {
        let store = Store::open(path, create).await?;
        Ok(Self { store, cache: Arc::default(), importing: Arc::default(), loading: Arc::default() })
    }

    pub async fn import(
        &self,
        new: NewSnapshot,
        progress: Arc<Progress>,
    ) -> Result<(Snapshot, Arc<Analysis>), AppError> {
        let NewSnapshot { inputs, naming, settings } = new;
        if let Some(name) = naming.required()
            && self.store.named(name).await.is_ok()
        {
            return Err(StoreError::NameTaken(name.to_owned()).into());
        }
        let (app, turn) = (self.clone(), self.importing.clone().lock_owned().await);
        off_the_runtime(move |runtime| {
            let (_turn, stem) = (turn, inputs.first().and_then(naming::file_stem));
            let analysis = Arc::new(Analysis::new(import::read(inputs, &progress)?, settings));
            let label = naming.label(stem, analysis.cluster.collection().cluster.as_deref());
            let snapshot = runtime.block_on(app.store.save(&label, &analysis))?;
            app.cache.put(snapshot.id, analysis.clone());
            Ok((snapshot, analysis))
        })
        .await
    }

    /// The snapshot's analysis, with the settings that it was imported with.
    pub async fn analysis(&self, snapshot: &Snapshot) -> Result<Arc<Analysis>, AppError> {
        let id = snapshot.id;
        if let Some(analysis) = self.cache.get(id) {
            return Ok(analysis);
        }
        let (app, turn) = (self.clone(), self.loading.clone().lock_owned().await);
        off_the_runtime(move |runtime| {
            let _turn = turn;
            if let Some(analysis) = app.cache.get(id) {
                return Ok(analysis);
            }
            let (cluster, settings) = runtime.block_on(app.store.load(id))?;
            let analysis = Arc::new(Analysis::new(cluster, settings));
            app.cache.put(id, analysis.clone());
            Ok(analysis)
        })
        .await
    }

    /// Derives the stored results again wherever another version of the analysis derived them, newest first. One
    /// snapshot that fails must not keep people from the others, so it only gives a warning.
    pub async fn refresh_stale(&self) -> Result<Vec<String>, AppError> {
        let mut warnings = Vec::new();
        for snapshot in self.store.list().await?.iter().filter(|snapshot| snapshot.stale) {
            if let Err(error) = self.refresh(snapshot).await {
                warnings.push(format!("the snapshot `{}` keeps its earlier results: {error}", snapshot.name));
            }
        }
        Ok(warnings)
    }

    async fn refresh(&self, snapshot: &Snapshot) -> Result<(), AppError> {
        let (store, id, analysis) = (self.store.clone(), snapshot.id, self.analysis(snapshot).await?);
        off_the_runtime(move |runtime| Ok(runtime.block_on(store.refresh(id, &analysis))?)).await
    }

    pub async fn delete(&self, id: i64) -> Result<(), AppError> {
        self.store.delete(id).await?;
        let cache = self.cache.clone();
        off_the_runtime(move |_| {
            cache.remove(id);
            Ok(())
        })
        .await
    }

    /// Waits for the imports that are under way or in the queue.
    pub async fn imports_done(&self) {
        drop(self.importing.lock().await);
    }

    /// Waits for the work that needs the database, and closes it.
    pub async fn close(&self) {
        let _turns = (self.importing.lock().await, self.loading.lock().await);
        self.store.close().await;
    }
}

/// Runs work that computes for long, so that the server's own threads stay free.
pub async fn off_the_runtime<T: Send + 'static>(
    work: impl FnOnce(Handle) -> Result<T, AppError> + Send + 'static,
) -> Result<T, AppError> {
    let runtime = Handle::current();
    tokio::task::spawn_blocking(move || work(runtime)).await?
}
