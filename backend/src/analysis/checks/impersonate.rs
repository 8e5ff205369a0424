use super::prelude::*;
use crate::authz::resource::{GROUPS, USERS};
use crate::model::Principal;

pub static CHECK: Check = Check {
    id: "impersonate",
    severity: Severity::Critical,
    title: "Can impersonate",
    explanation: "Whoever can impersonate users, groups or privileged accounts has their permissions.",
    test: Test::Permissions(&[Part {
        name: "Impersonate",
        any_of: &[
            Wanted::new(USERS.to(IMPERSONATE), Bound::ClusterWide)
                .names(Names::Confine(|context, _, user| context.is_admin(&Principal::from_user_name(user)))),
            Wanted::new(GROUPS.to(IMPERSONATE), Bound::ClusterWide)
                .names(Names::Confine(|context, _, group| context.is_admin(&Principal::group(group)))),
            Wanted::new(ACCOUNTS.to(IMPERSONATE), Bound::Privileged).names(ADMIN_ACCOUNT),
            Wanted::new(Resource::global("authentication.k8s.io", "userextras").to(IMPERSONATE), Bound::ClusterWide)
                .names(Names::Excuse),
        ],
    }]),
};

const IMPERSONATE: &[Verb] = &[Verb::Impersonate];
