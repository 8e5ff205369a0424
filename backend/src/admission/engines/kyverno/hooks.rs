//! Which of Kyverno's hooks lead to a policy. It has a path for each family of policy, for each failure policy, and
//! for each policy with match conditions.

use crate::admission::policy::PolicyMeta;
use crate::admission::webhook::Hook;
use crate::model::Cluster;

pub fn narrow(cluster: &Cluster, policy: &PolicyMeta, hooks: &mut Vec<(usize, &Hook)>) {
    let is_for_another_policy = |hook: &Hook| {
        path_parts(hook).any(|part| part == "finegrained") && path_parts(hook).next_back() != Some(&policy.name)
    };
    // Its other paths check Kyverno's own objects.
    let is_for_policies = |hook: &Hook| is_for_cel_policies(hook) || ["validate", "mutate"].contains(&family(hook));
    hooks.retain(|(_, hook)| is_for_policies(hook) && !is_for_another_policy(hook));

    let object = &cluster.objects[policy.object];
    let spec = &object.to_value()["spec"];
    let fails_open = spec["failurePolicy"] == "Ignore" || spec["webhookConfiguration"]["failurePolicy"] == "Ignore";
    prefer(hooks, |hook| is_for_cel_policies(hook) == (&*object.key.group == "policies.kyverno.io"));
    prefer(hooks, |hook| path_parts(hook).skip(1).any(|part| part == policy.name));
    prefer(hooks, |hook| hook.fails_open == fails_open);
}

/// Keeps only the wanted hooks, if there are any.
fn prefer(hooks: &mut Vec<(usize, &Hook)>, is_wanted: impl Fn(&Hook) -> bool) {
    if hooks.iter().any(|(_, hook)| is_wanted(hook)) {
        hooks.retain(|(_, hook)| is_wanted(hook));
    }
}

fn path_parts(hook: &Hook) -> impl DoubleEndedIterator<Item = &str> {
    hook.path.split('/').filter(|part| !part.is_empty())
}

/// Such as `validate`, `mutate` or `vpol`.
fn family(hook: &Hook) -> &str {
    path_parts(hook).find(|part| *part != "policies").unwrap_or("validate")
}

fn is_for_cel_policies(hook: &Hook) -> bool {
    family(hook).ends_with("pol")
}
