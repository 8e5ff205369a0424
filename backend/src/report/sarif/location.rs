//! Where in the input files a risk is.

use std::path::Path;

use indexmap::IndexSet;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::message::message;
use crate::analysis::Analysis;
use crate::analysis::checks::Context;
use crate::analysis::risk::{Dependencies, Source, object_of, stable_id};
use crate::import::has_known_extension;
use crate::model::{Cluster, ObjectId, Origin};

const IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'/');

/// What the risk rests on, with the binding first. But a manifest that someone can edit comes before a cluster's dump.
pub fn objects(analysis: &Analysis, context: &Context<'_>, source: Source<'_>) -> Vec<ObjectId> {
    let cluster = &analysis.cluster;
    let mut objects = IndexSet::new();
    for dependencies in [Dependencies::of_route(analysis, context, source), Dependencies::of_subject(analysis, source)]
    {
        let named = dependencies.grants.iter().flat_map(|grant| [&grant.binding, &grant.aggregated_from, &grant.role]);
        objects.extend(named.flatten().filter_map(|reference| object_of(cluster, reference)));
        objects
            .extend(dependencies.workloads.iter().filter_map(|&id| stable_id::object(cluster, &cluster.workloads[id])));
        objects.extend(dependencies.objects.into_iter().chain(dependencies.exposed_by));
    }
    let mut objects: Vec<ObjectId> = objects.into_iter().collect();
    objects.sort_by_key(|&object| {
        let file = Path::new(&*cluster.objects[object].origin.file);
        let is_json = file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        (file.ancestors().skip(1).any(has_known_extension), is_json)
    });
    objects
}

pub fn of_object(cluster: &Cluster, object: ObjectId) -> Value {
    let object = &cluster.objects[object];
    json!({
        "physicalLocation": physical(&object.origin, object.origin.line.max(1)),
        "message": message(&object.key.to_string()),
    })
}

/// For a risk that rests on no object, since GitHub drops a result that is in no file.
pub fn start_of_input(cluster: &Cluster) -> Option<Value> {
    Some(json!({"physicalLocation": physical(&cluster.objects.rows().next()?.origin, 1)}))
}

fn physical(origin: &Origin, line: u64) -> Value {
    let relative = || {
        let path = origin.file.replace(std::path::MAIN_SEPARATOR, "/");
        utf8_percent_encode(path.trim_start_matches("./"), IN_A_PATH).to_string()
    };
    let uri = url::Url::from_file_path(&*origin.file).map_or_else(|()| relative(), String::from);
    json!({"artifactLocation": {"uri": uri}, "region": {"startLine": line}})
}
