use super::prelude::*;

pub static CHECK: Check = Check {
    id: "retrieve_token_secrets",
    severity: Severity::Critical,
    title: "Can read token Secrets",
    explanation: "Whoever can read Secrets where long-lived tokens are kept has those tokens.",
    test: Test::Permissions(&[Part {
        name: "Read Secrets",
        any_of: &[RiskyPermission::new(SECRETS.to(&[Verb::Get, Verb::List]), BindingScope::Privileged)
            .names(ResourceNames::Mitigate)
            .when(|context, scope| context.has_tokens(scope))],
    }]),
};
