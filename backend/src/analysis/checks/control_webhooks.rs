use super::prelude::*;
use crate::authz::resource::MUTATING_WEBHOOKS;

pub static CHECK: Check = Check {
    id: "control_webhooks",
    severity: Severity::High,
    title: "Can control admission webhooks",
    explanation: "A webhook sees every object that it asks for, Secrets included, and a mutating one can change it. \
        Any one configuration can be pointed at anything.",
    test: Test::Permissions(&[Part {
        name: "Write webhook configurations",
        any_of: &[
            Wanted::new(MUTATING_WEBHOOKS.create(), Bound::ClusterWide),
            Wanted::new(MUTATING_WEBHOOKS.modify(), Bound::ClusterWide),
            Wanted::new(VALIDATING.create(), Bound::ClusterWide),
            Wanted::new(VALIDATING.modify(), Bound::ClusterWide),
        ],
    }]),
};

const VALIDATING: Resource = Resource::global(MUTATING_WEBHOOKS.group, "validatingwebhookconfigurations");
