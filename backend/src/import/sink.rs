//! Hands objects from the thread that finds them to the thread that parses them.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use strum::VariantArray;

use super::{ImportError, Progress};
use crate::cluster::{Draft, Kind, Object, Origin, Overlay};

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

enum Message {
    Object(Found),
    Version(String),
    Warning(String),
}

#[derive(Clone)]
pub struct Sink(Rc<Outbox>);

struct Outbox {
    sender: SyncSender<Vec<Message>>,
    batch: RefCell<Vec<Message>>,
    bytes: Cell<usize>,
    documents: Cell<usize>,
}

impl Sink {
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

/// Runs `find` on another thread, and merges what it sends on this one.
pub fn collect(
    progress: &Progress,
    find: impl FnOnce(&Sink) -> Result<(), ImportError> + Send,
) -> Result<Overlay, ImportError> {
    let (sender, receiver) = sync_channel(WAITING_BATCHES);
    std::thread::scope(|scope| {
        let finder = std::thread::Builder::new().stack_size(FINDER_STACK).spawn_scoped(scope, || {
            let (batch, bytes, documents) = Default::default();
            let sink = Sink(Rc::new(Outbox { sender, batch, bytes, documents }));
            find(&sink).and(sink.flush())
        });
        // The parser's error is about an earlier place in the input than the finder's.
        let overlay = merge(receiver, progress)?;
        finder.ok().and_then(|finder| finder.join().ok()).ok_or(ImportError::Interrupted)??;
        Ok(overlay)
    })
}

/// Reports what was surely meant as a built-in kind. A custom resource may share its name, but has a group of its own,
/// with a dot in it.
fn mistyped(Object { key, origin, .. }: &Object) -> Option<String> {
    let kind = Kind::VARIANTS.iter().find(|&kind| key.kind.eq_ignore_ascii_case(kind.into()))?;
    let is_custom = key.group.contains('.') && kind.group() != &*key.group;
    (key.typed_kind().is_none() && !is_custom).then(|| {
        let (file, line, api_version) = (&origin.file, origin.line, kind.api_version());
        format!("{file}, line {line}: {key} is not analysed; expected `apiVersion: {api_version}` and `kind: {kind}`")
    })
}

fn merge(receiver: Receiver<Vec<Message>>, progress: &Progress) -> Result<Overlay, ImportError> {
    let mut overlay = Overlay::default();
    for message in receiver.into_iter().flatten() {
        match message {
            Message::Object(Found { text, kind, api_version, origin }) => {
                let draft = Draft {
                    text: &text,
                    kind: &kind,
                    api_version: api_version.as_deref(),
                    origin: origin.clone(),
                    shared_spec: None,
                };
                let object = overlay.add(draft).map_err(|cause| ImportError::at(&origin, cause))?;
                let warning = if object.shared_spec.is_none() { mistyped(object) } else { None };
                overlay.warnings.extend(warning);
                progress.0.fetch_add(1, Ordering::Relaxed);
            }
            Message::Version(version) => overlay.server_version = Some(version),
            Message::Warning(warning) => overlay.warnings.push(warning),
        }
    }
    Ok(overlay)
}
