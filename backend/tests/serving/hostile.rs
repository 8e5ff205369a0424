//! A cluster in which every name tries to be markup, SQL, a shell's command, an option and a terminal's code.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::tempdir;
use url::{Position, Url};

use crate::fixture::ClusterFixture;
use crate::objects::{account, binding, node, role, token_secret, workload};
use crate::program;
use crate::server::{Server, in_folder};
use crate::store::query;
use crate::web::SNAPSHOTS;

const HOSTILE: &str = "-x'\"><hostile a=b>&#;?%$(touch ran)`touch ran`;touch ran\\${IMAGE}\r\nforged\u{1b}[2J\u{9b}\u{202e}'); \
                       DROP TABLE object;--";

fn named(ending: &str) -> String {
    format!("{HOSTILE}{ending}")
}

fn user() -> String {
    format!("user:{}", named("user"))
}

fn cluster() -> ClusterFixture {
    let (space, host) = (named("space"), named("node"));
    let within = |name: &str| format!("{space}/{}", named(name));
    let spec = json!({"serviceAccountName": named("prize"), "containers": [{"name": named("box"), "image": HOSTILE}]});
    let rules = ["create pods/exec", "patch nodes", "create pods/eviction"];
    let grants = [
        (user(), role(&named("a"), &rules)),
        (format!("group:{}", named("group")), role(&named("b"), &["impersonate serviceaccounts"])),
        (format!("sa:{}", within("agent")), role(&named("c"), &rules[1..])),
        ("user:reader".to_owned(), role(&named("d"), &["get secrets"])),
        ("user:editor".to_owned(), role(&named("e"), &["patch deployments.apps"])),
        ("user:escalator".to_owned(), role(&named("f"), &["patch,escalate clusterroles.rbac"])),
    ];
    let fixture = grants.into_iter().fold(ClusterFixture::new(), |fixture, (subject, role)| {
        let name = role["metadata"]["name"].as_str().unwrap().to_owned();
        fixture.with(role).with(binding(&name, &name, &subject))
    });
    let gaps = json!([{"group": HOSTILE, "kind": HOSTILE, "reason": HOSTILE}]);
    let metadata = json!({"name": HOSTILE});
    let hook = json!({"name": HOSTILE, "clientConfig": {"url": HOSTILE}, "rules": [
        {"operations": ["*"], "apiGroups": ["apps"], "apiVersions": ["*"], "resources": ["*"]},
    ]});
    let refusal = json!({"name": HOSTILE, "match": {"any": [{"resources": {"kinds": ["ClusterRole"]}}]},
        "validate": {"message": HOSTILE, "pattern": {"metadata": {"labels": {"absent": "?*"}}}}});
    fixture
        .with(node(&host, &json!("v1.34.3")))
        .with(account(&within("prize")))
        .with(account(&within("agent")))
        .with(token_secret(&within("secret"), &named("prize")))
        .with(binding(&named("admin"), "cluster-admin", &format!("sa:{}", within("prize"))))
        .running(workload("Deployment", &within("victim"), spec), "home")
        .running(workload("Pod", &within("agent"), json!({"serviceAccountName": named("agent")})), &host)
        .with(json!({"apiVersion": "kubereach/v1", "kind": "Collection", "metadata": metadata, "cluster": HOSTILE, "gaps": gaps}))
        .with(json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata}))
        .with(json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
            "metadata": metadata, "webhooks": [hook]}))
        .with(json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": metadata,
            "spec": {"validationFailureAction": "Enforce", "rules": [refusal]}}))
}

/// The first line that has a control code for the terminal, or that a name began.
fn line_with_injection(text: &str) -> Option<&str> {
    text.split('\n').find(|line| line.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\r']) || line.starts_with("forged"))
}

#[test]
fn no_command_lets_a_name_drive_the_terminal() {
    let (folder, user, node) = (tempdir().unwrap(), user(), format!("node:{}", named("node")));
    std::fs::write(folder.path().join("empty.json"), ClusterFixture::new().text()).unwrap();
    std::fs::write(folder.path().join(HOSTILE), cluster().text()).unwrap();
    let file = format!("./{HOSTILE}");
    let commands: &[&[&str]] = &[
        &["scan", &file],
        &["scan", &file, "--format", "json"],
        &["scan", &file, "--format", "sarif"],
        &["scan", &file, "--format", "html"],
        &["scan", &file, "--format", "csv"],
        &["paths", &file, "--from", &user],
        &["paths", &file, "--from", &node],
        &["who-can", &file, "patch", "nodes"],
        &["can-i", &file, "patch", "nodes", "--as", &user],
        &["diff", "empty.json", &file],
        &["fix", &file, "--out", "plan.yaml"],
        &["diff", &file, "empty.json"],
        &["scan", &file, "plan.yaml", "--format", "json"],
        &["admit", &file, "--object", &file],
        &["import", &file],
        &["snapshots"],
        &["scan", &format!("{file}-gone")],
    ];
    let faults = commands.iter().filter_map(|arguments| {
        let output = in_folder(folder.path(), None).args(*arguments).output().unwrap();
        let shown = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        // A line break means nothing in HTML.
        let shown = if arguments.contains(&"html") { shown.replace('\n', " ") } else { shown };
        let fault = if shown.contains("forged") { line_with_injection(&shown)? } else { &shown };
        Some(format!("{} {}: {fault:.300}", arguments[0], arguments[arguments.len() - 1]))
    });
    let faults: Vec<String> = faults.collect();
    assert!(faults.is_empty(), "{faults:#?}");
}

fn kubectl_lines<'a>(value: &'a Value, found: &mut BTreeSet<&'a str>) {
    let lines = value["kubectl"].as_array().map_or(std::slice::from_ref(&value["kubectl"]), Vec::as_slice);
    found.extend(lines.iter().filter_map(Value::as_str));
    let children =
        value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|map| map.values()));
    children.for_each(|child| kubectl_lines(child, found));
}

/// Runs the lines with a `kubectl` that only reports its arguments.
fn arguments_of(lines: &str) -> Vec<String> {
    let folder = tempdir().unwrap();
    let script = format!("kubectl() {{ printf '%s\\0' \"$@\" >&2; echo other; }}; IMAGE=image\n{lines}");
    let ran = Command::new("sh").args(["-c", &script]).current_dir(folder.path()).output().unwrap();
    assert!(
        line_with_injection(lines).is_none() && ran.status.success() && !folder.path().join("ran").exists(),
        "{lines:?}"
    );
    String::from_utf8(ran.stderr).unwrap().split('\0').map(str::to_owned).collect()
}

#[test]
fn a_pasted_kubectl_line_passes_each_name_on_and_runs_nothing_else() {
    let (reports, mut lines) = ([cluster().scan(), program::json(&mut cluster().command("fix", &[]))], BTreeSet::new());
    reports.iter().for_each(|report| kubectl_lines(report, &mut lines));
    let arguments: BTreeSet<String> = lines.into_iter().flat_map(arguments_of).collect();
    let impersonation = format!("--as=system:serviceaccount:{}:{}", named("space"), named("prize"));
    for whole in [named("space"), named("box"), format!("pods/{}", named("victim-0")), impersonation] {
        assert!(arguments.contains(&whole), "{whole:?} is not among {arguments:#?}");
    }
}

/// The addresses that a page links to or loads.
fn addresses(page: &str) -> impl Iterator<Item = String> {
    let values = [" href=\"", " src=\""].into_iter().flat_map(|attribute| page.split(attribute).skip(1));
    values.map(|rest| rest.split_once('"').unwrap().0.replace("&#38;", "&").replace("&amp;", "&"))
}

/// An address is worth a visit if one of these is new: its page, alone or with a parameter of some kind.
fn address_shapes(address: &Url) -> Vec<String> {
    let pairs = address.query_pairs().map(|(key, value)| match &*key {
        "name" | "format" => format!("{key}={} {}", value.split(':').next().unwrap(), value.contains("hostile")),
        _ => format!("{key} {}", value.contains("hostile")),
    });
    pairs.chain([String::new()]).map(|pair| format!("{} {pair}", address.path())).collect()
}

#[test]
fn every_page_that_a_link_leads_to_keeps_names_as_text() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), &[]);
    let earlier = format!("{SNAPSHOTS}?{}", serde_urlencoded::to_string([("cluster", HOSTILE)]).unwrap());
    assert_eq!(server.send("POST", &earlier, &[], ClusterFixture::new().text().as_bytes()).status(), 201);
    assert_eq!(server.send("POST", SNAPSHOTS, &[], cluster().text().as_bytes()).status(), 201);

    let home = Url::parse(&server.url).unwrap();
    let behind_forms = [
        "/snapshots/2/search?q=hostile",
        "/snapshots/2/search/suggestions?q=hostile",
        "/api/v1/snapshots/2/fix?format=sh",
    ];
    let mut waiting: Vec<Url> = behind_forms.iter().chain(&["/"]).map(|start| home.join(start).unwrap()).collect();
    let (mut seen, mut showing_names, mut faults) = (BTreeSet::new(), 0, Vec::new());
    while let Some(url) = waiting.pop() {
        let (known, address) = (seen.len(), &url[Position::BeforePath..Position::AfterQuery]);
        seen.extend(address_shapes(&url));
        if seen.len() == known || address.starts_with("/snapshots/1") {
            continue;
        }
        let answer = server.get(address);
        let kind = answer.headers()["content-type"].to_str().unwrap();
        let is_markup = kind.contains("html") || kind.contains("svg");
        if answer.status() != 200 || (is_markup && answer.body().contains("<hostile")) {
            faults.push(format!("{} {address}", answer.status()));
        }
        if answer.headers().values().any(|value| value.as_bytes().iter().any(|byte| b"<$`\\".contains(byte))) {
            faults.push(format!("{address}: {:?}", answer.headers()));
        }
        if answer.body().starts_with("#!/bin/sh") {
            assert!(arguments_of(answer.body()).iter().any(|argument| argument.ends_with(&named("admin"))));
        }
        showing_names += usize::from(answer.body().contains("hostile"));
        for link in addresses(answer.body()).filter(|_| is_markup).map(|link| url.join(&link).unwrap()) {
            if link.origin() == home.origin() {
                waiting.push(link);
            } else if link.as_str().contains("hostile") {
                faults.push(format!("{address} leads to {link}"));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
    assert!(showing_names > 30, "{seen:#?}");

    let database = folder.path().join("kubereach.db");
    assert_eq!(query(&database, "SELECT DISTINCT cluster FROM snapshots"), [HOSTILE]);
    assert_eq!(query(&database, "SELECT name FROM objects WHERE api_group = 'example.com'"), [HOSTILE]);
}
