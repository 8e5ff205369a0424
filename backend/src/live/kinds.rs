//! The kinds that admission depends on. The ClusterRole in `deploy/` and the recipe in the manual list them too.

const EVERY_KIND: &[&str] = &[];

/// Each API group with its kinds. All are built in or served from CustomResourceDefinitions.
const ADMISSION: [(&str, &[&str]); 10] = [
    ("admissionregistration.k8s.io", EVERY_KIND),
    ("kyverno.io", &["ClusterPolicy", "Policy", "PolicyException"]),
    ("policies.kyverno.io", EVERY_KIND),
    ("templates.gatekeeper.sh", EVERY_KIND),
    ("constraints.gatekeeper.sh", EVERY_KIND),
    ("config.gatekeeper.sh", EVERY_KIND),
    ("syncset.gatekeeper.sh", EVERY_KIND),
    ("mutations.gatekeeper.sh", EVERY_KIND),
    ("expansion.gatekeeper.sh", EVERY_KIND),
    ("capsule.clastix.io", &["CapsuleConfiguration", "Tenant", "TenantOwner"]),
];

pub fn is_admission_group(group: &str) -> bool {
    ADMISSION.iter().any(|(known, _)| *known == group)
}

pub fn is_admission_kind(group: &str, kind: &str) -> bool {
    ADMISSION.iter().any(|(known, kinds)| *known == group && (kinds.is_empty() || kinds.contains(&kind)))
}
