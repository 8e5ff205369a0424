//! Asks the API server how it treats kubelets. What it does not tell stays unknown.

use serde_json::Value;

use crate::admission::request::admission_request::UserInfo;
use crate::live::Client;
use crate::live::call::{Attributes, Call};
use crate::model::{Collection, Principal};

const ADMISSION_SERIES: &str = "apiserver_admission_controller_admission_duration_seconds_count{";
const AUTHORIZATION_SERIES: &str = "apiserver_authorization_decisions_total{";
/// The name of a node, a namespace and a Secret that need not exist.
const PROBE: &str = "kubereach-probe";

pub async fn run(client: &Client, record: &mut Collection) {
    let metrics = client.send(&Call::metrics()).await.unwrap_or_default();
    let metrics = String::from_utf8_lossy(&metrics);
    // Every admission plugin has a series from the server's own first writes on.
    record.node_restriction = has_series(&metrics, ADMISSION_SERIES, r#"name="NodeRestriction""#);
    // An authorizer has one only once it has allowed something, so its absence says nothing.
    record.node_authorizer = match has_series(&metrics, AUTHORIZATION_SERIES, r#"type="Node""#) {
        Some(true) => Some(true),
        _ => review_a_kubelet(client).await,
    };
}

/// Unknown where the server does not publish the metric at all.
fn has_series(metrics: &str, metric: &str, label: &str) -> Option<bool> {
    metrics.lines().filter_map(|line| line.strip_prefix(metric)).map(|labels| labels.contains(label)).max()
}

/// The Node authorizer gives a reason of its own for keeping a Secret from a kubelet.
async fn review_a_kubelet(client: &Client) -> Option<bool> {
    let [namespace, name] = [PROBE; 2].map(str::to_owned);
    let read = Attributes { verb: "get", resource: "secrets", namespace, name, ..Attributes::default() };
    let review: Value = client.json(&Call::review(&UserInfo::of(&Principal::kubelet(PROBE)), &read)).await.ok()?;
    let status = &review["status"];
    match status["reason"].as_str().unwrap_or_default() {
        reason if reason.contains("no relationship found between node") => Some(true),
        // An authorizer that decides hides the reasons of the others.
        _ => (status["allowed"] == false && status["denied"] != true).then_some(false),
    }
}
