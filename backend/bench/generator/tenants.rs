//! Many namespaces, each with developers, a lead and a ServiceAccount for CI. Pod Security is enforced in none.

use std::io;

use serde_json::json;

use super::access::{outsider, service_account};
use super::add_ons;
use super::draft::{Draft, team_name};
use super::workload::{Workload, with_secret};

const TENANTS_FOR_A_NODE: usize = 10;

pub fn add(draft: &mut Draft, count: usize) -> io::Result<()> {
    add_ons::add(draft, &[])?;
    // Each editor can start a pod that takes over the node of a cluster admin's pod.
    for editor in namespaces(draft, count)? {
        draft.expected.path_from(editor, true);
    }
    Ok(())
}

/// Gives the footholds that may create pods.
pub fn namespaces(draft: &mut Draft, count: usize) -> io::Result<Vec<String>> {
    let workers = draft.worker_nodes(count / TENANTS_FOR_A_NODE)?;
    let mut editors = Vec::new();
    for team in (0..count).map(team_name) {
        let developers = format!("{team}-developers");
        let lead = format!("lead@{team}.example");
        let ci = format!("{team}/ci");
        draft.namespace(&team, json!({}))?;
        draft.bind(&format!("{team}/developers"), "edit", outsider("Group", &developers))?;
        draft.bind(&format!("{team}/lead"), "admin", outsider("User", &lead))?;
        draft.bare_account(&ci)?;
        draft.bind(&ci, "edit", service_account(&ci))?;
        editors.extend([format!("group:{developers}"), format!("user:{lead}"), format!("sa:{ci}")]);

        for secret in ["database", "registry", "tls"] {
            draft.secret(&format!("{team}/{secret}"))?;
        }
        let name = &format!("{team}/web");
        let nodes = &draft.any_of(&workers, 2);
        draft.bare_account(name)?;
        draft.run(&Workload { name, nodes, spec: with_secret("database"), ..Workload::default() })?;
        draft.expected.path_from(format!("sa:{name}"), false);

        let name = &format!("{team}/worker");
        let nodes = &draft.any_of(&workers, 1);
        draft.run(&Workload { name, account: Some("default"), nodes, ..Workload::default() })?;
    }
    Ok(editors)
}
