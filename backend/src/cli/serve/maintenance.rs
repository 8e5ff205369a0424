//! What a server does by itself, until it stops.

use std::time::Duration;

use tokio::sync::oneshot;
use tokio::task::JoinSet;

use crate::app::App;
use crate::cli::console;

/// How long the start waits for stored results to be derived again. A long history is finished while serving.
const REFRESH_WAIT: Duration = Duration::from_secs(10);
/// How often the server looks for an erasure that a reader of the database has held up, and for analyses to free.
const TIDY_INTERVAL: Duration = Duration::from_secs(5);
/// An erasure rebuilds the whole file, which must not follow each upload of a fleet.
const ERASURE_INTERVAL: Duration = Duration::from_secs(600);

/// Dropping the tasks ends them.
pub async fn start(app: &App) -> JoinSet<()> {
    let mut tasks = JoinSet::new();
    let (sender, refreshed) = oneshot::channel();
    tasks.spawn(keep_results_current(app.clone(), sender));
    _ = tokio::time::timeout(REFRESH_WAIT, refreshed).await;
    tasks.spawn(tidy(app.clone()));
    tasks.spawn(erase_pruned(app.clone()));
    tasks
}

/// However many changes come during one round, they bring about only one more.
async fn keep_results_current(app: App, first_round: oneshot::Sender<()>) {
    let mut first_round = Some(first_round);
    loop {
        console::warnings(&app.refresh_stale().await.unwrap_or_else(|error| vec![error.to_string()]));
        drop(first_round.take());
        app.may_be_stale.notified().await;
    }
}

async fn tidy(app: App) {
    loop {
        tokio::time::sleep(TIDY_INTERVAL).await;
        app.trim_cache().await;
        // Whoever asked for the erasure has been warned already.
        _ = app.store.erase_log().await;
    }
}

async fn erase_pruned(app: App) {
    loop {
        app.has_pruned.notified().await;
        if let Err(error) = app.store.erase().await {
            console::warnings(&[error.to_string()]);
        }
        tokio::time::sleep(ERASURE_INTERVAL).await;
    }
}
