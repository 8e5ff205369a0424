//! Hands objects from the thread that finds them to the thread that parses them.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::mpsc::{SyncSender, sync_channel};

use super::ImportError;
use crate::cluster::Origin;

/// Objects go over in batches of about this many bytes, and this many batches may wait.
const BATCH_BYTES: usize = 256 << 10;
const WAITING_BATCHES: usize = 16;
/// The YAML parser recurses, and at its greatest depth an unoptimized build needs more than a thread's usual stack.
const FINDER_STACK: usize = 16 << 20;

pub struct Found {
    pub text: String,
    pub kind: String,
    pub api_version: Option<String>,
    pub origin: Origin,
}

pub enum Message {
    Object(Found),
    Version(String),
    Warning(String),
}

/// Which documents count as objects.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    /// Those that a cluster can hold, which have a name.
    Stored,
    /// Any map, such as an AdmissionReview.
    Any,
}

#[derive(Clone)]
pub struct Sink(Rc<Outbox>);

struct Outbox {
    wanted: Wanted,
    sender: SyncSender<Vec<Message>>,
    batch: RefCell<Vec<Message>>,
    bytes: Cell<usize>,
    documents: Cell<usize>,
}

impl Sink {
    pub fn wants_any(&self) -> bool {
        self.0.wanted == Wanted::Any
    }

    pub fn object(&self, found: Found) -> Result<(), ImportError> {
        self.recognized();
        self.send(found.text.len(), Message::Object(found))
    }

    pub fn version(&self, version: &str) -> Result<(), ImportError> {
        self.recognized();
        self.send(version.len(), Message::Version(version.to_owned()))
    }

    pub fn warn(&self, warning: String) -> Result<(), ImportError> {
        self.send(warning.len(), Message::Warning(warning))
    }

    /// Counts something that Kubernetes printed, though it may be an empty list.
    pub fn recognized(&self) {
        self.0.documents.update(|count| count + 1);
    }

    pub fn documents(&self) -> usize {
        self.0.documents.get()
    }

    fn send(&self, bytes: usize, message: Message) -> Result<(), ImportError> {
        self.0.batch.borrow_mut().push(message);
        self.0.bytes.update(|total| total + bytes);
        if self.0.bytes.get() >= BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&self) -> Result<(), ImportError> {
        self.0.bytes.set(0);
        self.0.sender.send(self.0.batch.take()).map_err(|_| ImportError::Interrupted)
    }
}

/// Runs `find` on another thread, and has `take` each thing that it sends on this one.
pub fn collect(
    wanted: Wanted,
    find: impl FnOnce(&Sink) -> Result<(), ImportError> + Send,
    take: impl FnMut(Message) -> Result<(), ImportError>,
) -> Result<(), ImportError> {
    let (sender, receiver) = sync_channel(WAITING_BATCHES);
    std::thread::scope(|scope| {
        let finder = std::thread::Builder::new().stack_size(FINDER_STACK).spawn_scoped(scope, || {
            let (batch, bytes, documents) = Default::default();
            let sink = Sink(Rc::new(Outbox { wanted, sender, batch, bytes, documents }));
            find(&sink).and(sink.flush())
        });
        // The parser's error is about an earlier place in the input than the finder's.
        receiver.into_iter().flatten().try_for_each(take)?;
        finder.ok().and_then(|finder| finder.join().ok()).ok_or(ImportError::Interrupted)?
    })
}
