//! Takes a snapshot: everything that the analysis reads, redacted, with a record of what could not be read.

mod archive;
mod discovery;
mod listing;
mod probes;

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use serde_json::{Value, json};
use strum::VariantArray;

use super::client::Failure;
use super::kinds::is_admission_kind;
use super::{Client, LiveError};
use crate::cluster::{Collection, Gap, Kind, Redactor, group_of};
use archive::Archive;
use discovery::{Discovery, GroupKind, Served};
use listing::ListError;

pub struct Options {
    pub output: PathBuf,
    pub page_size: u32,
    pub cluster: Option<String>,
}

/// A kind, and how many of its objects have been read.
pub enum Progress<'a> {
    Listing(&'a str, usize),
    Listed(&'a str, usize),
}

pub struct Collected {
    pub objects: usize,
    pub record: Collection,
}

struct Collector<'a> {
    client: &'a Client,
    archive: Archive,
    redactor: Redactor,
    page_size: u32,
    progress: &'a dyn Fn(Progress<'_>),
    /// The kinds that the model reads, and those that policies have named so far.
    wanted: BTreeSet<GroupKind>,
    objects: usize,
    gaps: Vec<Gap>,
}

pub async fn run(client: &Client, options: Options, progress: &dyn Fn(Progress<'_>)) -> Result<Collected, LiveError> {
    let Options { output, page_size, cluster } = options;
    let unwritable = |cause| LiveError::Write { path: output.clone(), cause };
    let mut archive = Archive::create(&output).map_err(unwritable)?;
    archive.add_document("version", &client.version().await?).map_err(unwritable)?;
    let Discovery { kinds, gaps } = Discovery::ask(client).await?;

    let modelled = Kind::VARIANTS.iter().map(|&kind| (kind.group().to_owned(), kind.to_string()));
    let wanted = modelled.chain([(String::new(), "ResourceQuota".to_owned())]).collect();
    let redactor = Redactor::default();
    let mut collector = Collector { client, archive, redactor, page_size, progress, wanted, objects: 0, gaps };
    // Policies name the other kinds that they read, and all the rest decides which ConfigMaps keep their values.
    let mut kinds = Vec::from_iter(kinds);
    kinds.sort_by_key(|((group, kind), _)| (!is_admission_kind(group, kind), group.is_empty() && kind == "ConfigMap"));
    for (key, served) in &kinds {
        if is_admission_kind(&key.0, &key.1) || collector.wanted.contains(key) {
            collector.take(served, &unwritable).await?;
        }
    }

    let Collector { mut archive, objects, gaps, .. } = collector;
    if let (0, Some(gap)) = (objects, gaps.last()) {
        return Err(LiveError::Nothing(gap.reason.clone()));
    }
    let mut record = Collection { cluster: cluster.or_else(|| client.cluster.clone()), gaps, ..Collection::default() };
    probes::run(client, &mut record).await;
    let mut object =
        json!({"apiVersion": Collection::API_VERSION, "kind": Collection::KIND, "metadata": {"name": "collection"}});
    json_patch::merge(&mut object, &json!(record));
    archive.add_document("collection", &object).and_then(|()| archive.finish()).map_err(unwritable)?;
    Ok(Collected { objects, record })
}

impl Collector<'_> {
    /// Adds all the objects of the kind, or else a gap.
    async fn take(&mut self, served: &Served, unwritable: &dyn Fn(io::Error) -> LiveError) -> Result<(), LiveError> {
        let group = group_of(&served.api_version);
        match self.list(served).await {
            Ok(list) => {
                (self.progress)(Progress::Listed(&served.kind, list.objects));
                self.objects += list.objects;
                let name = format!("{}.{group}", served.plural);
                self.archive.add_list(name.trim_end_matches('.'), list).map_err(unwritable)
            }
            Err(ListError::Disk(cause)) => Err(unwritable(cause)),
            Err(ListError::Api(cause)) if cause.is_about_the_caller() => Err(self.client.cannot("list objects", cause)),
            Err(ListError::Api(cause)) => {
                if matches!(cause, Failure::Unreachable(_) | Failure::TimedOut(_)) {
                    // If the whole server is gone, what has been read is no snapshot.
                    self.client.version().await?;
                }
                self.gaps.push(Gap { group: group.to_owned(), kind: served.kind.clone(), reason: cause.to_string() });
                Ok(())
            }
        }
    }

    fn prepare(&mut self, object: &mut Value) {
        self.wanted.extend(named_kinds(object));
        self.redactor.redact(object);
    }
}

/// The kind of a policy's parameters, or the kinds that Gatekeeper replicates for its templates.
fn named_kinds(object: &Value) -> Vec<GroupKind> {
    let (spec, text) = (&object["spec"], |value: &Value| value.as_str().unwrap_or_default().to_owned());
    let replicated = |kinds: &Value| {
        kinds.as_array().into_iter().flatten().map(|named| (text(&named["group"]), text(&named["kind"]))).collect()
    };
    match group_of(&text(&object["apiVersion"])) {
        "admissionregistration.k8s.io" => {
            let named = |kind: &Value| (group_of(&text(&kind["apiVersion"])).to_owned(), text(&kind["kind"]));
            spec.get("paramKind").map(named).into_iter().collect()
        }
        "config.gatekeeper.sh" => replicated(&spec["sync"]["syncOnly"]),
        "syncset.gatekeeper.sh" => replicated(&spec["gvks"]),
        _ => Vec::new(),
    }
}
