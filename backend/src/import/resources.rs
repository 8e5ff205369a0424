//! The kinds that go by a resource's name, for the dumps whose objects do not say their own.

use strum::VariantArray;

use crate::model::{Gap, GroupKind, Kind, group_of};

const ADMISSION: &str = "admissionregistration.k8s.io/v1";

/// The kinds without a typed model that such dumps have.
const OTHERS: [(&str, &str); 12] = [
    (ADMISSION, "MutatingAdmissionPolicy"),
    (ADMISSION, "MutatingAdmissionPolicyBinding"),
    (ADMISSION, "MutatingWebhookConfiguration"),
    (ADMISSION, "ValidatingAdmissionPolicy"),
    (ADMISSION, "ValidatingAdmissionPolicyBinding"),
    (ADMISSION, "ValidatingWebhookConfiguration"),
    ("certificates.k8s.io/v1", "CertificateSigningRequest"),
    ("discovery.k8s.io/v1", "EndpointSlice"),
    ("kyverno.io/v1", "ClusterPolicy"),
    ("kyverno.io/v1", "Policy"),
    ("networking.k8s.io/v1", "NetworkPolicy"),
    ("templates.gatekeeper.sh/v1", "ConstraintTemplate"),
];

#[derive(Clone, Copy)]
pub struct Resource {
    pub api_version: &'static str,
    pub kind: &'static str,
}

impl Resource {
    /// Reads `roles` and `roles.rbac.authorization.k8s.io`, in any case.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let (plural, group) = name.split_once('.').unwrap_or((&name, ""));
        let singulars = [("s", ""), ("es", ""), ("ies", "y")]
            .map(|(end, own_end)| plural.strip_suffix(end).map(|stem| format!("{stem}{own_end}")));
        let mut all = Kind::VARIANTS.iter().map(|&kind| (kind.api_version(), kind.into())).chain(OTHERS);
        let (api_version, kind) = all.find(|(api_version, kind)| {
            (group.is_empty() || group == group_of(api_version))
                && singulars.iter().flatten().any(|singular| singular.eq_ignore_ascii_case(kind))
        })?;
        Some(Self { api_version, kind })
    }

    pub fn group_kind(self) -> GroupKind {
        GroupKind { group: group_of(self.api_version).to_owned(), kind: self.kind.to_owned() }
    }

    pub fn gap(self, reason: &str) -> Gap {
        Gap { group: group_of(self.api_version).to_owned(), kind: self.kind.to_owned(), reason: reason.to_owned() }
    }
}
