//! What a report is a report of, so that an auditor can tie it to a snapshot and see what that snapshot lacks.

use serde::Serialize;
use sha2::{Digest, Sha256};

use super::assumptions::{ALWAYS_PRESENT, is_absent};
use super::{Analysis, Settings};
use crate::cluster::{Cluster, Gap, Kind};

#[derive(Serialize, utoipa::ToSchema)]
pub struct Provenance {
    /// SHA-256 of the redacted objects, the Kubernetes version and the settings.
    pub digest: String,
    /// The kinds that the collector could not read.
    pub gaps: Vec<Gap>,
    /// All that the snapshot is known to lack, in words. Paths through it are missing from the report.
    pub lacks: Vec<String>,
}

pub(super) fn digest(cluster: &Cluster, settings: &Settings) -> String {
    // Settings have only text for keys, so they always serialize.
    let mut hasher = Sha256::new_with_prefix(serde_json::to_string(settings).unwrap_or_default());
    // The version counts, and not which of the inputs told it.
    hasher.update(cluster.control_plane.version.map(|version| version.to_string()).unwrap_or_default());
    hasher.update(format!("{:?}", cluster.control_plane.platform));
    for object in cluster.objects.rows() {
        hasher.update(&*object.json);
        hasher.update(object.shared_spec.as_deref().unwrap_or_default());
        hasher.update([u8::from(object.template_changed)]);
    }
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Analysis {
    pub fn provenance(&self) -> Provenance {
        Provenance { digest: self.digest.clone(), gaps: self.gaps(), lacks: self.lacks() }
    }

    pub fn gaps(&self) -> Vec<Gap> {
        let mut gaps = self.cluster.collection().gaps;
        gaps.sort_by(|a, b| (&a.kind, &a.group, &a.reason).cmp(&(&b.kind, &b.group, &b.reason)));
        gaps.dedup();
        gaps
    }

    /// Its gaps, what the tool that dumped it leaves out, and the kinds that any whole cluster has.
    pub fn lacks(&self) -> Vec<String> {
        let (cluster, collection) = (&self.cluster, self.cluster.collection());
        let mut lacks: Vec<String> = cluster.partial_dumps().map(|dump| dump.lacks().to_owned()).collect();
        let is_absent = |&kind: &Kind| is_absent(cluster, &collection, kind);
        let absent: Vec<&str> = ALWAYS_PRESENT.into_iter().filter(is_absent).map(Into::into).collect();
        if lacks.is_empty() && !absent.is_empty() {
            lacks.push(format!("it has no {}", absent.join(", no ")));
        }
        self.gaps().iter().map(Gap::describe).chain(lacks).collect()
    }
}
