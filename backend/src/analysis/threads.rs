//! Runs searches from many footholds on all cores.

use super::Subject;
use crate::interrupt::Cancellation;

/// Divides the subjects among threads, each of which calls `worker` once for its own state. The results are unordered.
/// That state is as large as the graph, and rayon would make it anew for each piece of the work.
pub fn on_all_cores<T: Send, W: FnMut(Subject) -> Option<T>>(
    subjects: &[Subject],
    worker: impl Fn() -> W + Sync,
) -> Vec<T> {
    on_threads(subjects, subjects.len() / 64 + 1, worker)
}

pub fn on_threads<S: Copy + Sync, T: Send, W: FnMut(S) -> Option<T>>(
    subjects: &[S],
    max_threads: usize,
    worker: impl Fn() -> W + Sync,
) -> Vec<T> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(max_threads);
    let cancellation = Cancellation::current();
    let work = |first| {
        cancellation.attach();
        subjects.iter().copied().skip(first).step_by(threads).filter_map(worker()).collect::<Vec<_>>()
    };
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|first| scope.spawn(move || work(first))).collect();
        // A panic in a worker must not be mistaken for a cluster with fewer paths.
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap_or_else(|fault| std::panic::resume_unwind(fault)))
            .collect()
    })
}
