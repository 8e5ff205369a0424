//! What a job is doing, in words for whoever waits for it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[derive(Clone, Default)]
pub struct Stage(Arc<Mutex<Activity>>);

#[derive(Clone, Default)]
enum Activity {
    #[default]
    Starting,
    Doing(String),
    /// It waits for another job, and so is as far as that one.
    Following(Stage),
}

tokio::task_local! {
    static OF_TASK: Stage;
}

impl Stage {
    /// That of the job that this task runs. Outside a job, it is one that nobody reads.
    pub fn current() -> Self {
        OF_TASK.try_with(Self::clone).unwrap_or_default()
    }

    pub(super) fn scope<F: Future>(self, job: F) -> impl Future<Output = F::Output> {
        OF_TASK.scope(self, job)
    }

    pub fn set(&self, text: impl ToString) {
        *self.activity() = Activity::Doing(text.to_string());
    }

    pub(super) fn follow(&self, other: &Self) {
        *self.activity() = Activity::Following(other.clone());
    }

    pub fn text(&self) -> String {
        let activity = self.activity().clone();
        match activity {
            Activity::Starting => "starting".to_owned(),
            Activity::Doing(text) => text,
            Activity::Following(other) => other.text(),
        }
    }

    fn activity(&self) -> MutexGuard<'_, Activity> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
