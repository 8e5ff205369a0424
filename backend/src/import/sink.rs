//! Hands objects from the thread that finds them to the thread that parses them.

use std::cell::{Cell, OnceCell, RefCell, RefMut};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, TrySendError, sync_channel};

use serde_json::Value;

use super::audit::Tally;
use super::json_index::JsonIndex;
use super::limits::InputLimits;
use super::normalize::{Normalized, Normalizer};
use super::pages::Pages;
use super::{ImportError, RawObject, configuration, file_name, openshift};
use crate::interrupt::Cancellation;
use crate::model::usage::Usage;
use crate::model::{GroupKind, Kind, OFTEN_LEFT_OUT, Origin, Unread, compact};

/// Objects go over in batches of about this many bytes, and this many batches may wait.
const BATCH_BYTES: usize = 256 << 10;
const WAITING_BATCHES: usize = 16;
/// The YAML parser recurses, and at its greatest depth an unoptimized build needs more than a thread's usual stack.
pub const PARSER_STACK: usize = 16 << 20;
/// Further warnings are only counted.
const MAX_WARNINGS: usize = 200;

pub enum Message {
    /// With its normalized form, if the reading thread had the time to make that.
    Object(RawObject, Option<Normalized>),
    Version(String),
    Warning(String),
    Unread(Unread),
    EmptyList(Kind),
    /// An empty list of a kind that a rule or a custom check reads.
    EmptyRuleKind(GroupKind),
    /// What all the audit logs among the inputs show.
    Usage(Box<Usage>),
    /// One input has been read.
    End,
}

/// Which documents count as objects.
pub enum Wanted {
    /// Those that a cluster can hold, which have a name.
    Stored(Arc<Normalizer>),
    /// Any map, such as an AdmissionReview.
    Any,
}

#[derive(Clone)]
pub struct Sink(Rc<SinkState>);

struct SinkState {
    wanted: Wanted,
    sender: SyncSender<Vec<Message>>,
    batch: RefCell<Vec<Message>>,
    bytes: Cell<usize>,
    documents: Cell<usize>,
    warnings: Cell<usize>,
    pages: RefCell<Pages>,
    eks_cluster: OnceCell<String>,
    input_limits: InputLimits,
    audit_log: RefCell<Option<Tally>>,
    /// The last audit log that was cut short.
    cut_log: RefCell<Option<String>>,
}

impl Sink {
    pub fn wants_any(&self) -> bool {
        matches!(self.0.wanted, Wanted::Any)
    }

    pub fn input_limits(&self) -> &InputLimits {
        &self.0.input_limits
    }

    pub fn audit_log(&self) -> RefMut<'_, Option<Tally>> {
        self.0.audit_log.borrow_mut()
    }

    pub fn report_cut_log(&self, file: &str) -> Result<(), ImportError> {
        self.0.cut_log.replace(Some(file.to_owned()));
        self.warn(format!("{file}: the compressed audit log is cut short, and was read as far as it goes"))
    }

    pub fn is_cut_log(&self, file: &str) -> bool {
        self.0.cut_log.borrow().as_deref() == Some(file)
    }

    /// Counts a document against the limit, whether or not it is an object.
    pub fn count(&self, origin: &Origin) -> Result<(), ImportError> {
        self.input_limits().documents.spend(1).map_err(|cause| ImportError::at(origin, cause))
    }

    /// Sends the object as the cluster would store it. A Template is followed by the objects that it describes.
    pub fn object(&self, raw: RawObject) -> Result<(), ImportError> {
        if !self.wants_any() && configuration::has_type(raw.api_version.as_deref(), &raw.kind) {
            return self.skip_configuration(&raw.origin);
        }
        // Admission sees an object in the version that it was sent in.
        let raw = if self.wants_any() { raw } else { openshift::as_stored(raw) };
        let template = openshift::Template::of(&raw);
        self.single_object(raw)?;
        let Some(template) = template else { return Ok(()) };
        if let Some(warning) = template.warning() {
            self.warn(warning)?;
        }
        template.objects().try_for_each(|object| self.single_object(object?))
    }

    pub fn skip_configuration(&self, origin: &Origin) -> Result<(), ImportError> {
        self.recognized();
        self.count(origin)?;
        self.warn(format!("{}, line {}: {}", origin.file, origin.line, configuration::SKIPPED))
    }

    fn single_object(&self, raw: RawObject) -> Result<(), ImportError> {
        self.recognized();
        self.count(&raw.origin)?;
        self.input_limits().found_objects(1);
        self.send(raw.json.text().len(), Message::Object(raw, None))
    }

    /// Sends an object that was made from another tool's description of it.
    pub fn made(&self, api_version: &str, kind: &str, object: &Value, origin: &Origin) -> Result<(), ImportError> {
        let (json, api_version) = (JsonIndex::of(compact(object)), Some(api_version.to_owned()));
        self.object(RawObject { json, kind: kind.to_owned(), api_version, origin: origin.clone() })
    }

    pub fn end(&self) -> Result<(), ImportError> {
        self.send(0, Message::End)
    }

    pub fn version(&self, version: &str) -> Result<(), ImportError> {
        self.recognized();
        self.send(version.len(), Message::Version(version.to_owned()))
    }

    /// The cluster that the first of the AWS CLI's answers named. That is `name`, if this is the first.
    pub fn first_eks_cluster(&self, name: &str) -> &str {
        self.0.eks_cluster.get_or_init(|| name.to_owned())
    }

    pub fn warn(&self, warning: String) -> Result<(), ImportError> {
        self.0.warnings.update(|count| count + 1);
        if self.0.warnings.get() > MAX_WARNINGS { Ok(()) } else { self.send(warning.len(), Message::Warning(warning)) }
    }

    /// Records that the snapshot is incomplete, because of this file.
    pub fn unread(&self, unread: Unread) -> Result<(), ImportError> {
        self.send(unread.file.len(), Message::Unread(unread))
    }

    /// Notes a list, which may be empty, or one page of several.
    pub fn list(
        &self,
        origin: &Origin,
        metadata: &Value,
        kind: Option<GroupKind>,
        items: u64,
    ) -> Result<(), ImportError> {
        let is_listed = |optional: &Kind| kind.as_ref().is_some_and(|listed| listed.kind == <&str>::from(optional));
        let empty = OFTEN_LEFT_OUT.into_iter().find(|optional| items == 0 && is_listed(optional));
        if items == 0
            && let Some(kind) = self.rule_kind(kind.as_ref(), origin)
        {
            self.send(0, Message::EmptyRuleKind(kind))?;
        }
        self.0.pages.borrow_mut().note(&origin.file, metadata, kind, items);
        empty.map_or(Ok(()), |kind| self.send(0, Message::EmptyList(kind)))
    }

    /// The kind of a list, if a rule reads it. kubectl's empty lists have theirs only in the file's name.
    fn rule_kind(&self, listed: Option<&GroupKind>, origin: &Origin) -> Option<GroupKind> {
        let Wanted::Stored(normalizer) = &self.0.wanted else { return None };
        match listed {
            Some(kind) => normalizer.reads.is_read(kind).then(|| kind.clone()),
            None => normalizer.reads.resources.get(file_name::stem(&origin.file)).cloned(),
        }
    }

    fn close(&self) -> Result<(), ImportError> {
        self.0.pages.take().unfinished().try_for_each(|unread| self.unread(unread))?;
        if let Some(tally) = self.0.audit_log.take() {
            self.send(0, Message::Usage(Box::new(tally.finish()?)))?;
        }
        if let left_out @ 1.. = self.0.warnings.get().saturating_sub(MAX_WARNINGS) {
            self.send(0, Message::Warning(format!("{left_out} more such warnings are left out")))?;
        }
        self.flush()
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
        self.0.bytes.update(|total| total + bytes + size_of::<Message>());
        if self.0.bytes.get() >= BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&self) -> Result<(), ImportError> {
        self.0.bytes.set(0);
        let mut batch = match self.0.sender.try_send(self.0.batch.take()) {
            Ok(()) => return Ok(()),
            Err(TrySendError::Full(batch) | TrySendError::Disconnected(batch)) => batch,
        };
        // Rather than wait for the other thread, this one takes over some of its work.
        for message in &mut batch {
            if let (Message::Object(raw, normalized), Wanted::Stored(normalizer)) = (message, &self.0.wanted) {
                *normalized = normalizer.normalize_early(raw);
            }
        }
        self.0.sender.send(batch).map_err(|_| ImportError::Interrupted)
    }
}

/// Runs `find` on another thread, and has `take` each thing that it sends on this one.
pub fn collect(
    wanted: Wanted,
    find: impl FnOnce(&Sink) -> Result<(), ImportError> + Send,
    take: impl FnMut(Message) -> Result<(), ImportError>,
) -> Result<(), ImportError> {
    let (sender, receiver) = sync_channel(WAITING_BATCHES);
    let cancellation = Cancellation::current();
    std::thread::scope(|scope| {
        let finder = std::thread::Builder::new().stack_size(PARSER_STACK).spawn_scoped(scope, || {
            cancellation.attach();
            let sink = Sink(Rc::new(SinkState {
                wanted,
                sender,
                batch: RefCell::default(),
                bytes: Cell::new(0),
                documents: Cell::new(0),
                warnings: Cell::new(0),
                pages: RefCell::default(),
                eks_cluster: OnceCell::new(),
                input_limits: InputLimits::new()?,
                audit_log: RefCell::default(),
                cut_log: RefCell::default(),
            }));
            find(&sink).and(sink.close())
        });
        // The parser's error is about an earlier place in the input than the finder's.
        receiver.into_iter().flatten().try_for_each(take)?;
        finder.ok().and_then(|finder| finder.join().ok()).ok_or(ImportError::Interrupted)?
    })
}
