//! Many rules on custom resources, which providers aggregate into `edit` and `admin`, as under Crossplane.

use std::io;

use serde_json::{Value, json};

use super::access::{outsider, rule};
use super::add_ons::{self, GENERAL_NODES};
use super::built_in_roles::aggregation_label;
use super::draft::{Draft, enforcing, team_name};
use super::workload::Workload;

const RULES_OF_A_PROVIDER: usize = 30;
const RESOURCES: &str = "buckets buckets/status clusters clusters/status keys keys/status queues queues/status";
/// One provider in so many has a pod.
const RUNNING: usize = 10;
const TEAMS: usize = 100;

pub fn add(draft: &mut Draft, count: usize) -> io::Result<()> {
    let providers: Vec<Vec<Value>> = (0..count / RULES_OF_A_PROVIDER).map(provider_rules).collect();
    add_ons::add(draft, &providers.concat())?;
    draft.namespace("providers", json!({}))?;
    for (number, mut rules) in providers.into_iter().enumerate() {
        let provider = format!("provider-{number:03}");
        let labels = json!({aggregation_label("admin"): "true", aggregation_label("edit"): "true"});
        draft.role_with(&format!("{provider}-edit"), json!({"metadata": {"labels": labels}, "rules": rules}))?;

        // Whoever may create and read Secrets everywhere gets a token of any ServiceAccount.
        rules.push(rule("*", "configmaps events secrets"));
        let name = &format!("providers/{provider}");
        draft.account(name, &provider, &rules)?;
        draft.expected.path_from(format!("sa:{name}"), true);
        if number % RUNNING == 0 {
            draft.run(&Workload { name, nodes: &GENERAL_NODES[..1], ..Workload::default() })?;
        }
    }
    (0..TEAMS).try_for_each(|number| team(draft, &team_name(number)))
}

fn provider_rules(provider: usize) -> Vec<Value> {
    let in_group = |service| rule("*", &format!("{RESOURCES}.service-{service}.provider-{provider}.example"));
    (0..RULES_OF_A_PROVIDER).map(in_group).collect()
}

fn team(draft: &mut Draft, team: &str) -> io::Result<()> {
    let developers = format!("{team}-developers");
    draft.namespace(team, enforcing("baseline"))?;
    draft.bind(&format!("{team}/developers"), "edit", outsider("Group", &developers))?;
    draft.bind(&format!("{team}/lead"), "admin", outsider("User", &format!("lead@{team}.example")))?;
    draft.expected.path_from(format!("group:{developers}"), false);
    let name = &format!("{team}/web");
    draft.run(&Workload { name, account: Some("default"), nodes: &GENERAL_NODES[1..2], ..Workload::default() })
}
