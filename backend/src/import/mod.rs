//! Reads files, folders and archives into one cluster, as streams.
//!
//! One thread finds the objects in the text (`archive`, `json`, `yaml`, `document`), and another redacts and parses
//! them (`normalize`) and merges them (`overlay`). At the end, `link` resolves their names into the typed cluster.

mod archive;
mod audit;
pub mod change;
mod configuration;
mod document;
mod dumps;
mod encoding;
mod error;
mod file_name;
mod folder;
mod input;
mod json;
mod json_index;
mod limits;
mod link;
mod magic;
mod merge;
mod normalize;
mod openshift;
mod overlay;
mod pages;
mod policy_lookups;
mod raw_object;
mod records;
mod release;
mod resources;
mod sink;
mod skipped;
mod text;
mod yaml;

use std::fs::File;
use std::io::{self, Seek};
use std::sync::atomic::{AtomicU64, Ordering};

use crate::model::{Cluster, Principal};
use crate::operators::RuleSet;
pub use encoding::decode;
pub use error::ImportError;
pub use file_name::has_known_extension;
pub use input::Input;
use merge::Merger;
pub use overlay::Overlay;
pub use policy_lookups::{Lookups, Mutations, build_cluster};
pub use raw_object::{NormalizeError, RawObject};
use serde_json::{Map, Value};
use sink::{Message, Sink, Wanted};

/// How many objects have been read so far, for another thread to show.
#[derive(Debug, Default)]
pub struct Progress(AtomicU64);

impl Progress {
    pub fn objects(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// Merges the inputs in order: a later object replaces an earlier one of the same kind, namespace and name.
pub fn read(inputs: Vec<Input>, progress: &Progress) -> Result<Cluster, ImportError> {
    read_with(inputs, progress, Mutations::Redacted, &RuleSet::default())
}

/// As [`read`], with a choice of how much of the mutating policies is kept, and with other rules than the built-in.
pub fn read_with(
    inputs: Vec<Input>,
    progress: &Progress,
    mutations: Mutations,
    rules: &RuleSet,
) -> Result<Cluster, ImportError> {
    let cluster = merge_into(Overlay::new(rules), inputs, progress, mutations)?;
    if cluster.counts().is_empty() { Err(ImportError::OnlyAuditLog) } else { Ok(cluster) }
}

/// As [`read_with`], but the inputs may be audit logs alone. The cluster then has no objects.
pub fn read_objects_or_logs(inputs: Vec<Input>, progress: &Progress, rules: &RuleSet) -> Result<Cluster, ImportError> {
    merge_into(Overlay::new(rules), inputs, progress, Mutations::Redacted)
}

/// Lays the inputs over a cluster that has been read already.
pub fn read_over(
    base: &Cluster,
    inputs: Vec<Input>,
    progress: &Progress,
    rules: &RuleSet,
) -> Result<Cluster, ImportError> {
    let mut overlay = Overlay::new(rules);
    overlay.extend_with(base);
    merge_into(overlay, inputs, progress, Mutations::Redacted)
}

/// Links the cluster again with these users in these groups, unless it has them already.
pub fn with_members(cluster: Cluster, members: &[(Principal, Principal)], rules: &RuleSet) -> Cluster {
    if cluster.declared_members == members {
        return cluster;
    }
    let mut overlay = Overlay::of(&cluster, rules);
    overlay.declared_members = members.to_vec();
    overlay.warnings = cluster.warnings;
    Cluster::from(overlay)
}

fn merge_into(
    overlay: Overlay,
    inputs: Vec<Input>,
    progress: &Progress,
    mutations: Mutations,
) -> Result<Cluster, ImportError> {
    let _phase = tracing::info_span!("read").entered();
    let names = inputs.iter().map(Input::name).collect::<Vec<_>>().join(", ");
    let mut merger = Merger::new(overlay)?;
    find(inputs, Wanted::Stored(merger.normalizer()), |message| {
        crate::interrupt::check();
        progress.0.fetch_add(u64::from(matches!(message, Message::Object(..))), Ordering::Relaxed);
        merger.take(message)
    })?;
    let cluster = merger.finish(mutations)?;
    if cluster.counts().is_empty() && cluster.usage.is_none() { Err(ImportError::Nothing(names)) } else { Ok(cluster) }
}

/// The inputs' maps as they are written, in order, with the items in place of each list. They need no name or kind,
/// and nothing is redacted, so they must not be stored.
pub fn read_objects(inputs: Vec<Input>) -> Result<Vec<Value>, ImportError> {
    let mut objects = Vec::new();
    find(inputs, Wanted::Any, |message| {
        if let Message::Object(RawObject { json, kind, api_version, origin }, _) = message {
            let mut fields: Map<String, Value> = error::parse(json.text(), &origin)?;
            fields.extend((!kind.is_empty()).then(|| ("kind".to_owned(), kind.into())));
            fields.extend(api_version.map(|version| ("apiVersion".to_owned(), version.into())));
            objects.push(fields.into());
        }
        Ok(())
    })?;
    Ok(objects)
}

fn find(
    inputs: Vec<Input>,
    wanted: Wanted,
    take: impl FnMut(Message) -> Result<(), ImportError>,
) -> Result<(), ImportError> {
    let explicit = folder::ExplicitInputs::new(&inputs);
    let read_all = |sink: &Sink| {
        inputs.into_iter().try_for_each(|input| {
            let (name, before) = (input.name(), sink.documents());
            read_input(input, &name, &explicit, sink)?;
            if sink.documents() == before { Err(ImportError::Nothing(name)) } else { sink.end() }
        })
    };
    sink::collect(wanted, read_all, take)
}

fn read_input(input: Input, name: &str, explicit: &folder::ExplicitInputs, sink: &Sink) -> Result<(), ImportError> {
    let unreadable = |cause| ImportError::io(name, cause);
    match input {
        Input::Path(path) if path.is_dir() => folder::read(&path, explicit, sink),
        Input::Path(path) => archive::read_file(name, File::open(path).map_err(unreadable)?, sink),
        Input::Stdin => archive::read_stream(name, &mut io::stdin().lock(), sink),
        Input::File(_, mut file) => {
            file.rewind().map_err(unreadable)?;
            archive::read_file(name, file, sink)
        }
        Input::Bytes(_, mut bytes) => archive::read_stream(name, &mut bytes, sink),
    }
}
