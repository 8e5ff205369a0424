//! One namespace with many apps, each with a Role that names its own objects, and one Role that names them all.

use std::io;

use serde_json::Value;

use super::access::{Theft, named_rule, outsider, service_account};
use super::add_ons;
use super::draft::{Draft, enforcing};
use super::workload::{Workload, with_secret};

const APPS_ON_A_NODE: usize = 50;

pub fn add(draft: &mut Draft, count: usize) -> io::Result<()> {
    add_ons::add(draft, &[])?;
    let workers = draft.worker_nodes(count / APPS_ON_A_NODE)?;
    let apps: Vec<String> = (0..count).map(|number| format!("app-{number:05}")).collect();
    draft.namespace("apps", enforcing("baseline"))?;
    for app in &apps {
        let name = &format!("apps/{app}");
        let nodes = &draft.any_of(&workers, 1);
        draft.secret(name)?;
        draft.account(name, name, &rules(&[app]))?;
        draft.run(&Workload { name, nodes, spec: with_secret(app), ..Workload::default() })?;
    }
    let apps: Vec<&str> = apps.iter().map(String::as_str).collect();
    draft.role("apps/deployers", &rules(&apps))?;
    draft.bind("apps/deployers", "apps/deployers", outsider("Group", "deployers"))?;
    release_pipeline(draft, workers[0])
}

fn rules(names: &[&str]) -> [Value; 3] {
    [
        named_rule("get patch update", "configmaps secrets", names),
        named_rule("get patch", "deployments.apps", names),
        named_rule("create", "serviceaccounts/token", names),
    ]
}

/// A cluster admin in another namespace, where one Role names it, and another names a harmless ServiceAccount.
fn release_pipeline(draft: &mut Draft, node: usize) -> io::Result<()> {
    let name = "release/publisher";
    draft.namespace("release", enforcing("baseline"))?;
    draft.bare_account(name)?;
    draft.bind("publisher", "cluster-admin", service_account(name))?;
    draft.run(&Workload { name, nodes: &[node], theft: Theft::Both, ..Workload::default() })?;
    for (account, target, is_open) in [("release/trigger", "publisher", true), ("release/linter", "default", false)] {
        draft.account(account, account, &[named_rule("create", "serviceaccounts/token", &[target])])?;
        draft.expected.path_from(format!("sa:{account}"), is_open);
    }
    Ok(())
}
