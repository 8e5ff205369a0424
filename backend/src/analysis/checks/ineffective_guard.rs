use super::prelude::*;
use crate::analysis::Subject;
use crate::authz::Evidence;
use crate::path::Renderer;

pub static CHECK: Check = Check {
    id: "ineffective_guard",
    severity: Severity::Medium,
    title: "Is an admission policy that cannot work",
    explanation: "A policy refuses nothing if its engine filters its requests out, if it only audits, or if no webhook \
        or binding sends it the requests. OPA's library `main` also admits any request that it patches, whatever it denies.",
    test: Test::Graph(defective),
};

fn defective(Renderer { rbac, policies: admission, .. }: Renderer<'_>) -> Vec<Found> {
    let found = admission.policies.iter().map(|(id, policy)| {
        let object = policy.about().object;
        let evidence = admission.defects(id).into_iter().map(|defect| {
            let text = format!("{} ({}): {}", rbac.cluster.objects[object].key, defect.kind, defect.message);
            Evidence::object(rbac.cluster, Some(object), text)
        });
        (Subject::Guard(object, id), evidence.collect::<Vec<_>>())
    });
    found.filter(|(_, evidence)| !evidence.is_empty()).collect()
}
