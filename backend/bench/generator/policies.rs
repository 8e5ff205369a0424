//! A library of enforcing Kyverno policies, over a few tenants.

use std::io;

use super::draft::Draft;
use super::tenants;
use super::{add_ons, policy_library};

const WEBHOOKS: &str = include_str!("policies/library_webhooks.yaml");
const TENANTS: usize = 20;

pub fn add(draft: &mut Draft, count: usize) -> io::Result<()> {
    add_ons::add(draft, &[])?;
    draft.add_yaml(WEBHOOKS)?;
    let policies = policy_library::policies()?;
    let Some(policies) = policies.get(..count) else {
        return Err(io::Error::other(format!("there are only {} policies", policies.len())));
    };
    policies.iter().try_for_each(|policy| draft.add(policy.clone()).map(drop))?;
    let editors = tenants::namespaces(draft, TENANTS)?;
    // Once the Pod Security Standards' baseline is enforced, no pod takes over its node.
    if count >= policy_library::BASELINE_POSITION {
        draft.expected.not_open.extend(editors);
    }
    Ok(())
}
