//! Lets identical requests share one job, which lasts as long as someone waits for it.

use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::AbortHandle;

use super::error::WorkError;
use super::stage::Stage;

/// `K` must hold all that a job's result depends on.
pub struct SharedJobs<K, V>(Mutex<Vec<(K, Weak<Job<V>>)>>);

/// Its subscriptions own it, so it is cancelled, or its result is freed, with the last of them.
struct Job<V> {
    result: watch::Receiver<Option<V>>,
    stage: Stage,
    started: Instant,
    task: AbortHandle,
}

impl<V> Drop for Job<V> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl<K, V> Default for SharedJobs<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: PartialEq, V: Clone + Send + Sync + 'static> SharedJobs<K, V> {
    /// Joins the job that has this key, or else starts `work` as that job. If the caller leaves without the result, the
    /// job goes on for the `grace` period, in which the caller can come back to it.
    pub fn join(&self, key: K, grace: Duration, work: impl Future<Output = V> + Send + 'static) -> Subscription<V> {
        let mut jobs = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        jobs.retain(|(_, job)| job.strong_count() > 0);
        let existing = jobs.iter().filter(|(known, _)| *known == key).find_map(|(_, job)| job.upgrade());
        let job = existing.unwrap_or_else(|| {
            let (sender, result) = watch::channel(None);
            let stage = Stage::default();
            let task = tokio::spawn(stage.clone().scope(async move { _ = sender.send(Some(work.await)) }));
            let job = Arc::new(Job { result, stage, started: Instant::now(), task: task.abort_handle() });
            jobs.push((key, Arc::downgrade(&job)));
            job
        });
        Subscription { job, grace }
    }
}

pub struct Subscription<V: Send + Sync + 'static> {
    job: Arc<Job<V>>,
    grace: Duration,
}

impl<V: Clone + Send + Sync> Subscription<V> {
    pub async fn result(&mut self) -> Result<V, WorkError> {
        Stage::current().follow(&self.job.stage);
        let mut receiver = self.job.result.clone();
        let result = receiver.wait_for(Option::is_some).await.ok().and_then(|result| result.clone());
        self.grace = Duration::ZERO;
        result.ok_or(WorkError::Panicked)
    }

    pub fn stage(&self) -> String {
        self.job.stage.text()
    }

    pub fn elapsed(&self) -> Duration {
        self.job.started.elapsed()
    }
}

impl<V: Send + Sync + 'static> Drop for Subscription<V> {
    fn drop(&mut self) {
        if !self.grace.is_zero()
            && let Ok(runtime) = Handle::try_current()
        {
            let job = self.job.clone();
            let grace = self.grace;
            runtime.spawn(async move {
                tokio::time::sleep(grace).await;
                drop(job);
            });
        }
    }
}
