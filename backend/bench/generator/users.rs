//! Many users, each with a ServiceAccount that may impersonate it and its team by name, as under Rancher.

use std::io;

use serde_json::json;

use super::access::{READ, named_rule, outsider, rule};
use super::add_ons;
use super::draft::{Draft, enforcing};
use super::workload::Workload;

const USERS_IN_A_TEAM: usize = 10;
const USERS_FOR_A_PROJECT: usize = 20;
const PROJECTS_OF_A_USER: usize = 3;

pub fn add(draft: &mut Draft, count: usize) -> io::Result<()> {
    add_ons::add(draft, &[])?;
    let projects = projects(draft, (count / USERS_FOR_A_PROJECT).max(PROJECTS_OF_A_USER))?;
    draft.namespace("impersonation", json!({}))?;
    draft.role("member", &[rule(READ, "namespaces nodes persistentvolumes")])?;
    for number in 0..count {
        let user = format!("user-{number:05}");
        let team = format!("team-{:04}", number / USERS_IN_A_TEAM);
        // The last user is the only one whose ServiceAccount leads to cluster admin.
        let is_admin = number + 1 == count;
        let role = if is_admin { "cluster-admin" } else { "member" };
        draft.bind(&format!("member-{user}"), role, outsider("User", &user))?;
        for project in draft.rng.choose_multiple(&projects, PROJECTS_OF_A_USER) {
            draft.bind(&format!("{project}/{user}"), "edit", outsider("User", &user))?;
        }
        if number % USERS_IN_A_TEAM == 0 {
            let project = &projects[draft.rng.usize(..projects.len())];
            draft.bind(&format!("{project}/{team}"), "admin", outsider("Group", &team))?;
        }

        let account = format!("impersonation/as-{user}");
        let rules = [
            named_rule("impersonate", "users", &[&user]),
            named_rule("impersonate", "groups", &[&team, "system:authenticated"]),
        ];
        draft.account(&account, &format!("as-{user}"), &rules)?;
        draft.token_secret(&account)?;
        draft.expected.path_from(format!("sa:{account}"), is_admin);
    }
    Ok(())
}

fn projects(draft: &mut Draft, count: usize) -> io::Result<Vec<String>> {
    let workers = draft.worker_nodes(20)?;
    let projects: Vec<String> = (0..count).map(|number| format!("project-{number:04}")).collect();
    for project in &projects {
        let name = &format!("{project}/web");
        let nodes = &draft.any_of(&workers, 2);
        draft.namespace(project, enforcing("baseline"))?;
        draft.run(&Workload { name, account: Some("default"), nodes, ..Workload::default() })?;
    }
    Ok(projects)
}
