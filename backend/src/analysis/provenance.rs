//! What a report is a report of, so that an auditor can tie it to a snapshot and see what that snapshot lacks.

use serde::Serialize;
use sha2::{Digest, Sha256};

use super::Analysis;
use crate::cluster::Gap;

#[derive(Serialize, utoipa::ToSchema)]
pub struct Provenance {
    /// SHA-256 of the redacted objects and the settings.
    pub digest: String,
    /// What could not be read. Paths through it are missing from the report.
    pub gaps: Vec<Gap>,
}

impl Gap {
    /// Such as `Secret`, `Policy.kyverno.io` or `*.kyverno.io`.
    pub fn hidden_kinds(&self) -> String {
        if self.group.is_empty() { self.kind.clone() } else { format!("{}.{}", self.kind, self.group) }
    }
}

impl Analysis {
    pub fn provenance(&self) -> Provenance {
        Provenance { digest: self.digest(), gaps: self.gaps() }
    }

    /// The same for a cluster in any form, and for its stored snapshot.
    pub fn digest(&self) -> String {
        // Settings have only text for keys, so they always serialize.
        let mut hasher = Sha256::new_with_prefix(serde_json::to_string(&self.settings).unwrap_or_default());
        hasher.update(self.cluster.server_version.as_deref().unwrap_or_default());
        for object in self.cluster.objects.rows() {
            hasher.update(&*object.json);
            hasher.update(object.shared_spec.as_deref().unwrap_or_default());
            hasher.update([u8::from(object.template_changed)]);
        }
        hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
    }

    pub fn gaps(&self) -> Vec<Gap> {
        let mut gaps = self.cluster.collection().gaps;
        gaps.sort_by(|a, b| (&a.kind, &a.group, &a.reason).cmp(&(&b.kind, &b.group, &b.reason)));
        gaps.dedup();
        gaps
    }
}
