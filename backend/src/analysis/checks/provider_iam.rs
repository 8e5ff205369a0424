use super::prelude::*;
use crate::cluster::IdentityId;
use crate::rbac::Evidence;

pub static CHECK: Check = Check {
    id: "providerIAM",
    severity: Severity::Low,
    title: "Is tied to a cloud identity",
    explanation: "A token of this account can be exchanged for credentials of the cloud provider.",
    test: Test::Identity(tied),
};

fn tied(context: &Context<'_>, identity: IdentityId) -> Option<Evidence> {
    let (cluster, account) = (context.cluster, &context.cluster.identities[identity]);
    let object = account.object.filter(|_| !account.becomes.is_empty())?;
    let clouds: Vec<String> = account.becomes.iter().map(|&cloud| cluster.identity_name(cloud).to_string()).collect();
    Some(Evidence::object(
        cluster,
        Some(object),
        format!("{} is annotated with {}", account.principal, clouds.join(" and ")),
    ))
}
