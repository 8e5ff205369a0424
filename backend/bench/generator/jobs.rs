//! Many Jobs of a few CronJobs, most of them finished, whose ServiceAccount may create pods.

use std::io;

use serde_json::{Value, json};

use super::access::{Theft, outsider, rule};
use super::add_ons;
use super::draft::{Draft, object};
use super::workload::Workload;

const CRON_JOBS: usize = 20;
const JOBS_ON_A_NODE: usize = 100;
/// One in so many of a CronJob's Jobs is still running.
const RUNNING: usize = 10;
/// A Job is named after the minute that it was scheduled for.
const FIRST_MINUTE: usize = 29_540_000;

pub fn add(draft: &mut Draft, count: usize) -> io::Result<()> {
    add_ons::add(draft, &[])?;
    let workers = draft.worker_nodes(count / JOBS_ON_A_NODE)?;
    draft.namespace("batch", json!({}))?;
    draft.account("batch/runner", "batch/runner", &[rule("get create patch delete", "pods pods/exec")])?;
    draft.bind("batch/developers", "edit", outsider("Group", "data-engineers"))?;
    // Pod Security is not enforced in the namespace.
    draft.expected.path_from("sa:batch/runner".to_owned(), true);
    draft.expected.path_from("group:data-engineers".to_owned(), true);
    draft.expected.path_from("sa:batch/default".to_owned(), false);

    for number in 0..CRON_JOBS {
        let name = &format!("batch/report-{number:02}");
        let mut template = Workload { name, account: Some("runner"), ..Workload::default() }.template();
        template["spec"]["restartPolicy"] = json!("Never");
        let spec = json!({"schedule": "* * * * *", "jobTemplate": {"spec": {"template": template}}});
        let owner = draft.add(object("batch/v1", "CronJob", name, json!({"spec": spec})))?;
        for run in 0..count / CRON_JOBS {
            let body = json!({"metadata": {"ownerReferences": [owner]}, "spec": {"template": template}});
            let node = draft.any_of(&workers, 1)[0];
            job(draft, &format!("{name}-{}", FIRST_MINUTE + run), body, node, run % RUNNING == 0)?;
        }
    }
    Ok(())
}

fn job(draft: &mut Draft, name: &str, mut body: Value, node: usize, is_running: bool) -> io::Result<()> {
    let finished = json!({"succeeded": 1, "conditions": [{"type": "Complete", "status": "True"}]});
    body["status"] = if is_running { json!({"active": 1}) } else { finished };
    let mut pod = draft.start(body["spec"]["template"].clone(), node);
    pod["metadata"]["ownerReferences"] = json!([draft.add(object("batch/v1", "Job", name, body))?]);
    // So no two pods have the same spec.
    pod["spec"]["containers"][0]["args"] = json!([format!("--run={name}")]);
    if !is_running {
        pod["status"]["phase"] = json!("Succeeded");
        pod["status"]["conditions"] = json!([{"type": "Ready", "status": "False", "reason": "PodCompleted"}]);
        pod["status"]["containerStatuses"][0]["ready"] = json!(false);
        pod["status"]["containerStatuses"][0]["state"] = json!({"terminated": {"exitCode": 0, "reason": "Completed"}});
    }
    let name = format!("{name}-{}", draft.suffix(5));
    draft.add(object("v1", "Pod", &name, pod))?;
    draft.place(node, Theft::Neither);
    Ok(())
}
