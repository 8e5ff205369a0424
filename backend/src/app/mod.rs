//! What the command line and the web server both do: import and store a snapshot, and load its analysis.

mod cache;
mod error;
mod footprint;
mod limits;
mod naming;
mod pruning;
pub mod query;
mod reading;
pub mod work;

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::{Mutex, Notify, watch};

use crate::analysis::config::Configuration;
use crate::analysis::{Analysis, Settings};
use crate::import;
use crate::import::{ImportError, Input, Progress};
use crate::model::Cluster;
use crate::report::json::Totals;
use crate::report::overview::Overview;
use crate::store::{Snapshot, Store, StoreError, UpgradeEvent};
use cache::Cache;
pub use error::AppError;
pub use limits::Limits;
pub use naming::{Naming, UNNAMED, file_stem, snapshot_update};
use pruning::Pruning;
pub use reading::NewSnapshot;
use work::{Queue, SharedJobs, Stage, Work};

pub const DEMO_NAME: &str = "demo";

/// How often cached analyses are evicted to make room for an import under way.
const EVICTION_INTERVAL: Duration = Duration::from_millis(50);
/// How long an analysis that the cache has no room for outlasts its last request, so that turning a diff's pages does
/// not load it again.
const OVERSTAY: Duration = Duration::from_secs(60);

pub fn demo() -> Input {
    Input::Bytes("demo.yaml", include_bytes!("../../../fixtures/demo.yaml"))
}

pub struct Imported {
    /// The new one, or the one whose cluster has got the audit logs.
    pub snapshot: Snapshot,
    /// What the import skipped.
    pub warnings: Vec<String>,
    pub is_only_log: bool,
    pub pruning: Pruning,
}

/// By the snapshot's id and revision.
type Loads = SharedJobs<(i64, i64), Result<Arc<Analysis>, Arc<AppError>>>;

#[derive(Clone)]
pub struct App {
    pub store: Store,
    pub limits: Limits,
    pub queue: Arc<Queue>,
    /// Notified of each change that may leave stored results out of date.
    pub may_be_stale: Arc<Notify>,
    /// Notified when an import has deleted snapshots.
    pub has_pruned: Arc<Notify>,
    /// Changes whenever a snapshot has been deleted.
    deletions: watch::Sender<()>,
    cache: Arc<Cache>,
    loads: Arc<Loads>,
    /// An import holds this from reading its cluster's configuration and logs until it is stored.
    importing: Arc<Mutex<()>>,
    prefetching: Arc<Mutex<()>>,
}

impl App {
    pub async fn open(path: &Path, create: bool, notify: fn(UpgradeEvent)) -> Result<Self, AppError> {
        Ok(Self::new(Store::open(path, create, notify).await?, Limits::DEFAULT))
    }

    /// Call this before any work.
    pub fn with_limits(self, limits: Limits) -> Self {
        Self::new(self.store, limits)
    }

    fn new(store: Store, limits: Limits) -> Self {
        Self {
            store,
            limits,
            queue: Arc::new(Queue::new(limits.max_queue as usize)),
            may_be_stale: Arc::default(),
            has_pruned: Arc::default(),
            deletions: watch::Sender::default(),
            cache: Arc::new(Cache::new((limits.cache_mib as usize).saturating_mul(1 << 20))),
            loads: Arc::default(),
            importing: Arc::default(),
            prefetching: Arc::default(),
        }
    }

    /// Inputs that are only audit logs make no snapshot, and are added to the cluster that is named.
    pub async fn import(&self, mut new: NewSnapshot, progress: Arc<Progress>) -> Result<Imported, AppError> {
        if let Some(name) = new.naming.required()
            && self.store.named(name).await.is_ok()
        {
            return Err(StoreError::NameTaken(name.to_owned()).into());
        }
        self.run_import(move |app, runtime| {
            let stem = new.inputs.first().and_then(naming::file_stem);
            let (mut cluster, settings) =
                new.read(&app.store, runtime, |inputs, settings| app.read(inputs, settings, &progress))?;
            if cluster.usage.is_some() && !new.naming.may_add_logs() {
                return Err(AppError::LogFromCollector);
            }
            if cluster.counts().is_empty() {
                let id = new.naming.recipient_of_log(&runtime.block_on(app.store.list())?)?;
                return runtime.block_on(app.store_log(id, cluster));
            }
            let label = new.naming.label(stem, cluster.collection().cluster.as_deref());
            let log = cluster.usage.take();
            let uid = cluster.kube_system_uid();
            cluster.usage = runtime.block_on(app.store.usage_for(uid.as_deref(), &label, log.clone()))?;
            let analysis = Arc::new(Analysis::new(cluster, settings));
            // The search is slow, so it runs before the database is locked.
            analysis.findings();
            let save = app.store.save(&label, &analysis, log.as_deref());
            let snapshot = tracing::info_span!("store").in_scope(|| runtime.block_on(save))?;
            let pruning = runtime.block_on(app.prune(&snapshot));
            app.cache.put(snapshot.id, snapshot.revision, analysis.clone(), footprint::of(&analysis));
            Ok(Imported { snapshot, warnings: analysis.cluster.warnings.clone(), is_only_log: false, pruning })
        })
        .await
    }

    async fn run_import(
        &self,
        import: impl FnOnce(&Self, &Handle) -> Result<Imported, AppError> + Send + 'static,
    ) -> Result<Imported, AppError> {
        let app = self.clone();
        let task = move |runtime: &Handle| {
            let _lock = runtime.block_on(app.importing.lock());
            let imported = import(&app, runtime);
            // An audit log counts for the cluster's other snapshots too.
            app.may_be_stale.notify_one();
            imported
        };
        self.queue.run(Work::Import, task).await?
    }

    async fn prune(&self, imported: &Snapshot) -> Pruning {
        let Some(keep) = self.limits.keep else { return Pruning::NotAskedFor };
        if !imported.has_known_cluster() {
            return Pruning::NoCluster;
        }
        let surplus = match self.store.prune(imported, keep).await {
            Ok(surplus) => surplus,
            Err(error) => return Pruning::Failed(error),
        };
        for deleted in &surplus.deleted {
            self.cache.remove(deleted.id);
            self.has_pruned.notify_one();
            self.deletions.send_replace(());
        }
        Pruning::Done(surplus)
    }

    /// Adds audit logs to those of the snapshot's cluster, and derives that snapshot's results again. Those of the
    /// cluster's others are left to [`Self::refresh_stale`].
    pub async fn add_log(&self, id: i64, inputs: Vec<Input>) -> Result<Imported, AppError> {
        self.run_import(move |app, runtime| {
            runtime.block_on(app.store_log(id, app.read(inputs, &Settings::default(), &Progress::default())?))
        })
        .await
    }

    async fn store_log(&self, id: i64, read: Cluster) -> Result<Imported, AppError> {
        let log = read.usage.as_deref().filter(|_| read.counts().is_empty()).ok_or(AppError::NotALog)?;
        self.store.add_log(id, log).await?;
        self.refresh_if_stale(id).await?;
        let snapshot = self.store.get(id).await?;
        Ok(Imported { snapshot, warnings: read.warnings, is_only_log: true, pruning: Pruning::NotAskedFor })
    }

    pub async fn delete_logs(&self, id: i64) -> Result<(), AppError> {
        let lock = self.importing.lock().await;
        self.store.delete_logs(id).await?;
        drop(lock);
        self.refresh_if_stale(id).await
    }

    /// This follows a change that has been stored. So a full queue is no error, and leaves the snapshot to
    /// [`Self::refresh_stale`] with the cluster's others.
    async fn refresh_if_stale(&self, id: i64) -> Result<(), AppError> {
        let snapshot = self.store.get(id).await?;
        let refreshed = if snapshot.stale { self.refresh(&snapshot).await } else { Ok(()) };
        self.may_be_stale.notify_one();
        refreshed.or_else(|error| if error.is_queue_full() { Ok(()) } else { Err(error) })
    }

    /// An input's size is known only as it is read, so unused analyses are evicted as it grows.
    fn read(&self, inputs: Vec<Input>, settings: &Settings, progress: &Progress) -> Result<Cluster, ImportError> {
        // Dropping the sender ends the evicting thread.
        let (reading, ended) = mpsc::channel::<()>();
        let start = Instant::now();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                while ended.recv_timeout(EVICTION_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    self.cache.make_room(footprint::expected(progress.objects() as usize), start);
                }
            });
            let _reading = reading;
            import::read_objects_or_logs(inputs, progress, settings.rules())
        })
    }

    /// The snapshot's analysis, with its stored settings.
    pub async fn analysis(&self, snapshot: &Snapshot) -> Result<Arc<Analysis>, AppError> {
        if let Some(analysis) = self.cache.get(snapshot.id, snapshot.revision) {
            return Ok(analysis);
        }
        let load = self.clone().load(snapshot.clone());
        let load = async { load.await.map_err(Arc::new) };
        Ok(self.loads.join((snapshot.id, snapshot.revision), self.limits.grace, load).result().await??)
    }

    /// Starts on the analysis that is likely to be asked for next, unless it is at another. Whoever does ask for it
    /// is told of any failure.
    pub fn prefetch(&self, snapshot: &Snapshot) {
        let Ok(lock) = self.prefetching.clone().try_lock_owned() else { return };
        let app = self.clone();
        let snapshot = snapshot.clone();
        tokio::spawn(async move {
            let _lock = lock;
            if let Ok(analysis) = app.analysis(&snapshot).await {
                _ = app.queue.run(Work::Search(snapshot.id), move |_| analysis.warm_cache()).await;
            }
        });
    }

    async fn load(self, snapshot: Snapshot) -> Result<Arc<Analysis>, AppError> {
        let Snapshot { id, revision, totals, .. } = snapshot;
        let Self { queue, cache, store, .. } = self;
        let stage = Stage::current();
        let load = move |runtime: &Handle| {
            if let Some(analysis) = cache.get(id, revision) {
                return Ok(analysis);
            }
            cache.remove(id);
            cache.make_room(footprint::expected(totals.objects), Instant::now());
            let (cluster, settings) = runtime.block_on(store.load(id))?;
            stage.set("building the graph");
            let analysis = Arc::new(Analysis::new(cluster, settings));
            cache.put(id, revision, analysis.clone(), footprint::of(&analysis));
            Ok(analysis)
        };
        queue.run(Work::Load(id), load).await?
    }

    /// Frees the analyses that requests have kept past the cache's capacity.
    pub async fn trim_cache(&self) {
        let cache = self.cache.clone();
        let Some(since) = Instant::now().checked_sub(OVERSTAY) else { return };
        _ = tokio::task::spawn_blocking(move || cache.trim(since)).await;
    }

    /// The overview, with the totals that go with it. It waits for the analysis only if the stored ones are out of date.
    pub async fn overview(&self, snapshot: &Snapshot) -> Result<(Overview, Totals), AppError> {
        if let Some(stored) = self.store.overview(snapshot).await? {
            return Ok((stored, snapshot.totals.clone()));
        }
        let analysis = self.analysis(snapshot).await?;
        Ok(self.queue.run(Work::Search(snapshot.id), move |_| (Overview::of(&analysis), Totals::of(&analysis))).await?)
    }

    /// Derives the stored results again wherever they are out of date, newest first and one at a time. One snapshot that
    /// fails must not keep people from the others, so it only gives a warning.
    pub async fn refresh_stale(&self) -> Result<Vec<String>, AppError> {
        let mut warnings = Vec::new();
        for Snapshot { id, name, .. } in self.store.list().await?.into_iter().filter(|snapshot| snapshot.stale) {
            let app = self.clone();
            let refreshed = self.queue.run(Work::Refresh, move |runtime| app.refresh_uncached(id, runtime)).await;
            match refreshed.unwrap_or_else(|error| Err(error.into())) {
                Ok(()) | Err(AppError::Store(StoreError::NoSnapshot(_))) => {}
                Err(error) => warnings.push(format!("the snapshot `{name}` keeps its earlier results: {error}")),
            }
        }
        Ok(warnings)
    }

    /// A long history must not push the analyses that people are using out of the cache.
    fn refresh_uncached(&self, id: i64, runtime: &Handle) -> Result<(), AppError> {
        // It may have been changed or refreshed since it was listed.
        let snapshot = runtime.block_on(self.store.get(id))?;
        if !snapshot.stale {
            return Ok(());
        }
        let analysis = match self.cache.get(id, snapshot.revision) {
            Some(analysis) => analysis,
            None => {
                let (cluster, settings) = runtime.block_on(self.store.load(id))?;
                Arc::new(Analysis::new(cluster, settings))
            }
        };
        self.store_results(&snapshot, &analysis, runtime)
    }

    pub async fn refresh(&self, snapshot: &Snapshot) -> Result<(), AppError> {
        let app = self.clone();
        let analysis = self.analysis(snapshot).await?;
        let snapshot = snapshot.clone();
        self.queue
            .run(Work::Search(snapshot.id), move |runtime| app.store_results(&snapshot, &analysis, runtime))
            .await?
    }

    fn store_results(&self, snapshot: &Snapshot, analysis: &Analysis, runtime: &Handle) -> Result<(), AppError> {
        // The search is slow, so it runs before the database is locked.
        analysis.findings();
        Ok(runtime.block_on(self.store.refresh(snapshot, analysis))?)
    }

    /// Replaces the configuration of the snapshot's cluster, and derives that snapshot's results again. Those of the
    /// cluster's others are left to [`Self::refresh_stale`].
    pub async fn configure(&self, id: i64, configuration: &Configuration) -> Result<(), AppError> {
        // An import that is under way has read the earlier configuration, and must be stored first.
        let lock = self.importing.lock().await;
        self.store.configure(id, configuration).await?;
        drop(lock);
        self.refresh_if_stale(id).await
    }

    pub async fn delete(&self, ids: Vec<i64>) -> Result<(), AppError> {
        self.store.delete(&ids).await?;
        self.deletions.send_replace(());
        let cache = self.cache.clone();
        _ = tokio::task::spawn_blocking(move || ids.into_iter().for_each(|id| cache.remove(id))).await;
        Ok(())
    }

    /// Waits until this process has deleted the snapshot, and gives the error for a request about it.
    pub async fn wait_until_deleted(&self, id: i64) -> AppError {
        let mut deletions = self.deletions.subscribe();
        loop {
            _ = deletions.changed().await;
            if let Err(error @ StoreError::NoSnapshot(_)) = self.store.get(id).await {
                return error.into();
            }
        }
    }

    /// Waits for the imports that are under way or in the queue.
    pub async fn imports_done(&self) {
        self.queue.wait_until_done(Work::Import).await;
    }

    /// Waits for the imports, and closes the database.
    pub async fn close(&self) {
        self.imports_done().await;
        self.store.close().await;
    }
}
