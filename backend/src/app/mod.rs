//! What the command line and the web server both do: import and store a snapshot, and load its analysis.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::sync::Mutex;

use crate::analysis::{Analysis, Settings};
use crate::import::{self, ImportError, Input, Progress};
use crate::store::{IfTaken, Snapshot, Store, StoreError};

/// How many analyses stay in memory. One of a large cluster takes most of a gigabyte.
const CACHED: usize = 3;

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
    #[error("a snapshot's name needs 1 to 200 characters")]
    BadName,
    #[error("the analysis failed: {0}")]
    Fault(#[from] tokio::task::JoinError),
}

pub struct NewSnapshot {
    pub inputs: Vec<Input>,
    /// By default, the name of the first input.
    pub name: Option<String>,
    pub if_taken: IfTaken,
    pub settings: Settings,
}

/// Analyses by their snapshots' ids. The most recently used comes last.
type Cache = VecDeque<(i64, Arc<Analysis>)>;

#[derive(Clone)]
pub struct App {
    pub store: Store,
    cache: Arc<Mutex<Cache>>,
    /// Imports and loads take their turns, so that memory holds one unfinished cluster at most.
    turn: Arc<Mutex<()>>,
}

impl App {
    pub async fn open(path: &Path, create: bool) -> Result<Self, AppError> {
        Ok(Self { store: Store::open(path, create).await?, cache: Arc::default(), turn: Arc::default() })
    }

    pub async fn import(
        &self,
        new: NewSnapshot,
        progress: Arc<Progress>,
    ) -> Result<(Snapshot, Arc<Analysis>), AppError> {
        let NewSnapshot { inputs, name, if_taken, settings } = new;
        let name = name.or_else(|| inputs.first().map(default_name)).unwrap_or_default().trim().to_owned();
        if !(1..=200).contains(&name.chars().count()) {
            return Err(AppError::BadName);
        }
        if if_taken == IfTaken::Fail && self.store.named(&name).await.is_ok() {
            return Err(StoreError::NameTaken(name).into());
        }
        let (store, _turn) = (self.store.clone(), self.turn.lock().await);
        let (snapshot, analysis) = off_the_runtime(move |runtime| {
            let analysis = Analysis::new(import::read(inputs, &progress)?, settings);
            Ok((runtime.block_on(store.save(&name, if_taken, &analysis))?, Arc::new(analysis)))
        })
        .await?;
        self.remember(snapshot.id, analysis.clone()).await;
        Ok((snapshot, analysis))
    }

    /// The snapshot's analysis, with the settings that it was imported with.
    pub async fn analysis(&self, snapshot: &Snapshot) -> Result<Arc<Analysis>, AppError> {
        if let Some(analysis) = self.recall(snapshot.id).await.filter(|_| !snapshot.stale) {
            return Ok(analysis);
        }
        let _turn = self.turn.lock().await;
        let (store, id, stale, known) =
            (self.store.clone(), snapshot.id, snapshot.stale, self.recall(snapshot.id).await);
        let analysis = off_the_runtime(move |runtime| {
            let analysis = match known {
                Some(analysis) => analysis,
                None => {
                    runtime.block_on(store.load(id)).map(|(cluster, settings)| Analysis::new(cluster, settings))?.into()
                }
            };
            if stale {
                runtime.block_on(store.refresh(id, &analysis))?;
            }
            Ok(analysis)
        })
        .await?;
        self.remember(id, analysis.clone()).await;
        Ok(analysis)
    }

    /// Derives the stored results again wherever another version of the analysis derived them.
    pub async fn refresh_stale(&self) -> Result<(), AppError> {
        for snapshot in self.store.list().await?.iter().filter(|snapshot| snapshot.stale) {
            self.analysis(snapshot).await?;
        }
        Ok(())
    }

    pub async fn delete(&self, id: i64) -> Result<(), AppError> {
        self.store.delete(id).await?;
        self.cache.lock().await.retain(|(cached, _)| *cached != id);
        Ok(())
    }

    async fn recall(&self, id: i64) -> Option<Arc<Analysis>> {
        let analysis = self.cache.lock().await.iter().find(|(cached, _)| *cached == id)?.1.clone();
        self.remember(id, analysis.clone()).await;
        Some(analysis)
    }

    async fn remember(&self, id: i64, analysis: Arc<Analysis>) {
        let mut cache = self.cache.lock().await;
        cache.retain(|(cached, _)| *cached != id);
        cache.push_back((id, analysis));
        if cache.len() > CACHED {
            cache.pop_front();
        }
    }
}

/// Runs work that computes for long, so that the server's own threads stay free.
pub async fn off_the_runtime<T: Send + 'static>(
    work: impl FnOnce(Handle) -> Result<T, AppError> + Send + 'static,
) -> Result<T, AppError> {
    let runtime = Handle::current();
    tokio::task::spawn_blocking(move || work(runtime)).await?
}

/// The input's file name, without the extensions that say how it is packed.
fn default_name(input: &Input) -> String {
    let name = match input {
        Input::Stdin => "stdin".to_owned(),
        Input::Path(path) => std::path::absolute(path).unwrap_or_else(|_| path.clone()).display().to_string(),
        other => other.name(),
    };
    let mut name = Path::new(Path::new(&name).file_name().unwrap_or("snapshot".as_ref()));
    while let Some(stem) = name.file_stem().filter(|_| import::has_known_extension(name)) {
        name = Path::new(stem);
    }
    name.display().to_string().chars().take(200).collect()
}
