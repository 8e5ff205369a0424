use super::prelude::*;
use crate::authz::Evidence;
use crate::model::IdentityId;

pub static CHECK: Check = Check {
    id: "providerIAM",
    severity: Severity::Low,
    title: "Is tied to a cloud identity",
    explanation: "A token of this account can be exchanged for credentials of the cloud provider.",
    test: Test::Identity(tied),
};

fn tied(context: &Context<'_>, identity: IdentityId) -> Vec<Evidence> {
    let cluster = context.cluster;
    let account = &cluster.identities[identity];
    if account.object.is_none() || account.becomes.is_empty() {
        return Vec::new();
    }
    let clouds: Vec<String> = account.becomes.iter().map(|&cloud| cluster.identity_name(cloud).to_string()).collect();
    let text = format!("{} is annotated with {}", account.principal, clouds.join(" and "));
    vec![Evidence::object(cluster, account.object, text)]
}
