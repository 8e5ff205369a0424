//! Gives work its turn, and runs it off the server's own threads.

use std::mem::discriminant;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::runtime::Handle;
use tokio::sync::{oneshot, watch};

use super::error::WorkError;
use super::stage::Stage;
use crate::interrupt::{self, Cancellation};
use crate::report::figures::counted;

/// Starting more for one page would take longer than they save.
const MAX_THREADS: usize = 16;

/// A kind of work, with the id of its snapshot. No kind waits for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    Import,
    /// Reads a stored snapshot, and builds its graph.
    Load(i64),
    /// Makes a page or an export from an analysis.
    Search(i64),
    /// Holds a second copy of the cluster, with changes applied.
    Plan(i64),
    /// Derives stored results again, with nobody waiting.
    Refresh,
}

impl Work {
    /// How many may run at once: for one snapshot, and in all. One snapshot can never take every turn.
    fn limits(self) -> (usize, usize) {
        match self {
            Self::Import | Self::Refresh => (1, 1),
            Self::Load(_) | Self::Plan(_) => (1, 4),
            Self::Search(_) => (4, 16),
        }
    }

    fn plural(self) -> &'static str {
        match self {
            Self::Import => "imports",
            Self::Load(_) | Self::Refresh => "snapshots to load",
            Self::Search(_) => "searches",
            Self::Plan(_) => "plans",
        }
    }

    fn activity(self) -> &'static str {
        match self {
            Self::Import => "importing",
            Self::Load(_) | Self::Refresh => "loading the snapshot",
            Self::Search(_) => "searching the graph",
            Self::Plan(_) => "planning the changes",
        }
    }

    fn is_same_kind(self, other: Self) -> bool {
        discriminant(&self) == discriminant(&other)
    }
}

struct Entry {
    id: u64,
    work: Work,
    is_running: bool,
}

pub struct Queue {
    /// In the order of their arrival.
    entries: watch::Sender<Vec<Entry>>,
    next_id: AtomicU64,
    /// Of each kind.
    max_waiting: usize,
}

impl Queue {
    pub fn new(max_waiting: usize) -> Self {
        Self { entries: watch::Sender::default(), next_id: AtomicU64::new(0), max_waiting }
    }

    /// Dropping the future cancels the task, which keeps its turn until it has unwound.
    pub async fn run<T: Send + 'static>(
        &self,
        work: Work,
        task: impl FnOnce(&Handle) -> T + Send + 'static,
    ) -> Result<T, WorkError> {
        let place = self.enter(work)?;
        place.wait_for_turn().await;

        // With a pool of its own, its parallel parts wait for no other task's, and are cancelled with it.
        let cancel_on_drop = CancelOnDrop(Cancellation::default());
        let cancellation = cancel_on_drop.0.clone();
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).start_handler(move |_| cancellation.attach());
        let pool = pool.build().map_err(|cause| WorkError::NoThread(cause.to_string()))?;
        let runtime = Handle::current();
        let (sender, receiver) = oneshot::channel();
        pool.spawn(move || {
            // A database connection that is dropped needs the runtime to take it back.
            let _context = runtime.enter();
            let outcome = catch_unwind(AssertUnwindSafe(|| interrupt::catch(|| task(&runtime))));
            drop(place);
            let is_awaited = sender.send(outcome).is_ok();
            if !is_awaited || !matches!(work, Work::Search(_)) {
                // An idle server's allocator would keep what has been freed.
                mimalloc::collect(true);
            }
        });
        let outcome = receiver.await.ok().and_then(Result::ok);
        Ok(outcome.ok_or(WorkError::Panicked)??)
    }

    /// Waits until no such work runs or waits.
    pub async fn wait_until_done(&self, work: Work) {
        _ = self.entries.subscribe().wait_for(|entries| entries.iter().all(|entry| entry.work != work)).await;
    }

    /// Waits until so many of this work run or wait.
    #[cfg(test)]
    pub async fn wait_until_holding(&self, work: Work, count: usize) {
        let holds = |entries: &Vec<Entry>| entries.iter().filter(|entry| entry.work == work).count() == count;
        _ = self.entries.subscribe().wait_for(holds).await;
    }

    /// Work that can start at once is never refused, so one snapshot's backlog does not shut out another.
    fn enter(&self, work: Work) -> Result<Place, WorkError> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let has_entered = self.entries.send_if_modified(|entries| {
            let is_running = may_start(entries, work);
            let has_room = is_running || waiting(entries, work) < self.max_waiting;
            if has_room {
                entries.push(Entry { id, work, is_running });
            }
            has_room
        });
        if !has_entered {
            return Err(WorkError::QueueFull(work.plural()));
        }
        Ok(Place { entries: self.entries.clone(), id, work })
    }
}

fn may_start(entries: &[Entry], work: Work) -> bool {
    let running = || entries.iter().filter(|entry| entry.is_running && entry.work.is_same_kind(work));
    let (for_one_snapshot, in_all) = work.limits();
    running().count() < in_all && running().filter(|entry| entry.work == work).count() < for_one_snapshot
}

fn waiting(entries: &[Entry], work: Work) -> usize {
    entries.iter().filter(|entry| !entry.is_running && entry.work.is_same_kind(work)).count()
}

/// An entry of the queue. Dropping it passes the turn on.
struct Place {
    entries: watch::Sender<Vec<Entry>>,
    id: u64,
    work: Work,
}

impl Place {
    async fn wait_for_turn(&self) {
        let stage = Stage::current();
        let has_turn = |entries: &Vec<Entry>| {
            let ahead = entries.iter().take_while(|entry| entry.id != self.id);
            let ahead = ahead.filter(|entry| entry.work.is_same_kind(self.work)).count();
            stage.set(format!("waiting for its turn, behind {}", counted(ahead, "other request")));
            entries.iter().any(|entry| entry.id == self.id && entry.is_running)
        };
        _ = self.entries.subscribe().wait_for(has_turn).await;
        stage.set(self.work.activity());
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.entries.send_modify(|entries| {
            entries.retain(|entry| entry.id != self.id);
            for index in 0..entries.len() {
                if !entries[index].is_running && may_start(entries, entries[index].work) {
                    entries[index].is_running = true;
                }
            }
        });
    }
}

struct CancelOnDrop(Cancellation);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn running(queue: &Queue) -> Vec<Work> {
        queue.entries.borrow().iter().filter(|entry| entry.is_running).map(|entry| entry.work).collect()
    }

    #[test]
    fn one_snapshots_backlog_neither_delays_nor_shuts_out_another() {
        let queue = Queue::new(1);
        let first = queue.enter(Work::Plan(1)).unwrap();
        let _second = queue.enter(Work::Plan(1)).unwrap();
        assert_eq!(queue.enter(Work::Plan(1)).err(), Some(WorkError::QueueFull("plans")));
        let others = [Work::Plan(2), Work::Search(1), Work::Load(2), Work::Import];
        let _others = others.map(|work| queue.enter(work).unwrap());
        assert_eq!(running(&queue)[1..], others);
        drop(first);
        assert_eq!(running(&queue)[0], Work::Plan(1));
    }

    #[test]
    fn turns_go_in_the_order_of_arrival() {
        let queue = Queue::new(2);
        let mut places = Vec::from([1, 2, 3, 4, 5, 6].map(|id| queue.enter(Work::Plan(id)).unwrap()));
        assert_eq!(running(&queue), [1, 2, 3, 4].map(Work::Plan));
        places.remove(0);
        assert_eq!(running(&queue), [2, 3, 4, 5].map(Work::Plan));
    }

    #[tokio::test]
    async fn a_task_that_panics_is_an_error_and_passes_its_turn_on() {
        let queue = Queue::new(0);
        let failed = queue.run(Work::Import, |_| std::panic::resume_unwind(Box::new("fault"))).await;
        assert_eq!(failed, Err::<(), _>(WorkError::Panicked));
        assert_eq!(queue.run(Work::Import, |_| 1).await, Ok(1));
    }
}
