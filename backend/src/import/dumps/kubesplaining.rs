//! kubesplaining's snapshot: `{metadata, resources: {pods: [...], ...}}`, whose built-in objects have no kind.

use std::collections::BTreeSet;

use serde_json::Value;

use super::collection::{Fields, named, record, text};
use crate::import::error::parse;
use crate::import::json_index::JsonIndex;
use crate::import::resources::Resource;
use crate::import::sink::Sink;
use crate::import::{ImportError, RawObject};
use crate::model::{Collection, Origin, PartialDump};
use crate::redact::MARKER;

/// The sections that have been reported as unknown.
pub type Skipped = BTreeSet<String>;

/// The sections whose items have their metadata's fields among their own.
const FLATTENED: [&str; 3] = ["secrets_metadata", "config_maps", "certificate_signing_requests"];

/// Reads a section's name, such as `kyverno_cluster_policies`, or a permission's, such as `kyverno.clusterpolicies`.
pub fn resource(name: &str) -> Option<Resource> {
    let name = name.replace(['_', '.'], "").replace("webhookconfigs", "webhookconfigurations");
    Resource::named(name.trim_start_matches("kyverno").trim_start_matches("gatekeeper").trim_end_matches("metadata"))
}

pub fn item(
    skipped: &mut Skipped,
    section: &str,
    text: String,
    origin: Origin,
    sink: &Sink,
) -> Result<(), ImportError> {
    let Some(Resource { api_version, kind }) = resource(section) else {
        if skipped.insert(section.to_owned()) {
            sink.warn(format!("{}, line {}: skipped the unknown section `{section}`", origin.file, origin.line))?;
        }
        return sink.count(&origin);
    };
    if !FLATTENED.contains(&section) {
        let (json, api_version) = (JsonIndex::of(text), Some(api_version.to_owned()));
        return sink.object(RawObject { json, kind: kind.to_owned(), api_version, origin });
    }
    let mut fields: Fields = parse(&text, &origin)?;
    let metadata =
        ["name", "namespace", "labels", "annotations"].into_iter().filter_map(|key| fields.remove_entry(key));
    let metadata = metadata.collect::<Fields>();
    fields.entry("metadata").or_insert(metadata.into());
    // A blanked value is unknown, and must not read as an empty setting.
    let values = fields.get_mut("data").and_then(Value::as_object_mut).into_iter().flat_map(Fields::values_mut);
    values.filter(|value| *value == "").for_each(|value| *value = MARKER.into());
    sink.made(api_version, kind, &fields.into(), &origin)
}

pub fn finish(metadata: &Value, origin: &Origin, sink: &Sink) -> Result<(), ImportError> {
    let texts = |field: &str| metadata[field].as_array().into_iter().flatten().filter_map(text);
    let mut collection: Collection = named(&metadata["cluster_name"]);
    // A list that failed for another reason than a permission is only among the warnings.
    let missing = texts("permissions_missing").map(|name| (name, "forbidden"));
    let failed = texts("collection_warnings").map(|warning| warning.split_once(": ").unwrap_or((warning, "failed")));
    for (name, reason) in missing.chain(failed) {
        match resource(name).map(|resource| resource.gap(reason)) {
            Some(gap) if collection.gap(&gap.group, &gap.kind).is_some() => {}
            Some(gap) => collection.gaps.push(gap),
            None => sink.warn(format!("{}: its collector reports `{name}`: {reason}", origin.file))?,
        }
    }
    text(&metadata["cluster_version"]).map_or(Ok(()), |version| sink.version(version))?;
    record(PartialDump::Kubesplaining.into(), collection, origin, sink)
}
