use super::prelude::*;

pub static CHECK: Check = Check {
    id: "list_secrets",
    severity: Severity::Medium,
    title: "Can list all Secrets",
    explanation: "Listing Secrets returns their values, in every namespace.",
    test: Test::Permissions(&[Part {
        name: "List Secrets",
        any_of: &[
            RiskyPermission::new(SECRETS.to(&[Verb::List]), BindingScope::ClusterWide).names(ResourceNames::Mitigate)
        ],
    }]),
};
