//! Stops a computation before its end: because it was cancelled, or because its graph has grown too large.
//!
//! It stops by unwinding, as rust-analyzer's queries do. So the engine has no error to pass up, all that the computation
//! holds is freed, and no half result is returned or cached: a `OnceLock` whose initializer unwinds stays empty.
//! Whatever catches a panic must let an [`Interrupt`] pass, with [`pass_on`].

use std::any::Any;
use std::cell::OnceCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// The environment variable that sets the limit of [`Interrupt::GraphTooLarge`].
pub const MAX_GRAPH_EDGES: &str = "KUBEREACH_MAX_GRAPH_EDGES";

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Interrupt {
    #[error("the work was cancelled")]
    Cancelled,
    #[error(
        "the cluster's graph has more than {limit} edges, so it is not analysed; `{MAX_GRAPH_EDGES}` sets this limit"
    )]
    GraphTooLarge { limit: usize },
}

impl Interrupt {
    /// Unwinds to the nearest [`catch`]. Unlike a panic, it prints nothing.
    pub fn raise(self) -> ! {
        resume_unwind(Box::new(self))
    }
}

/// Tells the threads of one computation to stop.
#[derive(Clone, Default)]
pub struct Cancellation(Arc<AtomicBool>);

thread_local! {
    static OF_THREAD: OnceCell<Cancellation> = const { OnceCell::new() };
}

impl Cancellation {
    /// That of this thread, for a thread that it starts.
    pub fn current() -> Self {
        OF_THREAD.with(|own| own.get().cloned().unwrap_or_default())
    }

    /// From now on, [`check`] on this thread obeys it. The thread must be a new one, which ends with the computation.
    pub fn attach(&self) {
        OF_THREAD.with(|own| _ = own.set(self.clone()));
    }

    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// Unwinds if this thread's computation has been cancelled. A loop that can run for long calls this in each round.
pub fn check() {
    if OF_THREAD.with(|own| own.get().is_some_and(Cancellation::is_cancelled)) {
        Interrupt::Cancelled.raise();
    }
}

/// Runs work that may be interrupted. A panic goes on unwinding.
pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T, Interrupt> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|cause| match cause.downcast() {
        Ok(interrupt) => *interrupt,
        Err(panic) => resume_unwind(panic),
    })
}

/// Goes on unwinding if what `catch_unwind` has caught is no panic.
pub fn pass_on(caught: &(dyn Any + Send)) {
    if let Some(interrupt) = caught.downcast_ref::<Interrupt>() {
        interrupt.raise();
    }
}
