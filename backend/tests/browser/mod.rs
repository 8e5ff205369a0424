//! The web UI in a real browser.

mod accessibility;
pub mod driver;
mod explorer;

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::fixture::ClusterFixture;
use crate::program::{self, items, shared};
use crate::server::{Server, tar_gz};
use driver::{Browser, eventually};

#[test]
#[ignore = "needs Chromium and the reference corpus"]
fn an_archive_is_uploaded_explored_and_exported() {
    let folder = tempdir().unwrap();
    let archive = folder.path().join("addons.tar.gz");
    std::fs::write(&archive, tar_gz(&shared("corpus/addons/snapshot"))).unwrap();
    let (server, browser) = (Server::start(folder.path(), &[]), Browser::start(folder.path()));

    browser.open(&server.url);
    browser.send_keys("#files", program::text(&archive));
    assert!(browser.text(".causes li").contains("sa:ingress-nginx/ingress-nginx may list secrets"));

    browser.click("nav a[href$=nodes]");
    browser.click("a[href$='/windows-1']");
    let combined = browser.text(".pool");
    assert!(
        combined.contains("ClusterRoleBinding pod-reaper") && combined.contains("ClusterRoleBinding node-health"),
        "{combined}"
    );

    browser.click("#show-path");
    assert!(!browser.text("#step-1").contains("kubectl"));
    browser.click(".box[href='#step-1']");
    assert!(browser.text("#step-1[open]").contains("kubectl create --raw"));
    browser.find(".box.selected[href='#step-1']");

    let shown_width = || browser.evaluate("#diagram", "it.viewBox.baseVal.width").as_f64().unwrap();
    let fitted = shown_width();
    browser.click("[data-zoom=in]");
    assert!(shown_width() < fitted);

    browser.click("#export");
    let export = eventually("the download", || {
        std::fs::read(folder.path().join("addons-findings.json")).ok().filter(|bytes| !bytes.is_empty())
    });
    let export: Value = serde_json::from_slice(&export).unwrap();
    assert!(
        items(&export["findings"])
            .iter()
            .any(|found| found["id"] == "steal_pods/node:windows-1" && found["split"] == true)
    );
    assert_eq!(browser.errors(), json!([]));
}

#[test]
#[ignore = "needs Chromium"]
fn a_dropped_file_is_imported_or_refused_and_can_be_deleted() {
    let folder = tempdir().unwrap();
    let (server, browser) = (Server::start(folder.path(), &[]), Browser::start(folder.path()));
    let drop = |content: &str| {
        let files = format!(
            "const dataTransfer = new DataTransfer(); dataTransfer.items.add(new File([{}], 'dropped.json'));",
            json!(content)
        );
        browser.evaluate(
            "#drop",
            &format!(
                "(() => {{ {files} it.dispatchEvent(new DragEvent('drop', {{dataTransfer, bubbles: true}})); }})()"
            ),
        );
    };
    browser.open(&server.url);
    drop("{\"items\": [");
    assert!(browser.text("#problem:not([hidden])").contains("dropped.json, line 1"));
    drop(&ClusterFixture::new().text());
    assert_eq!(browser.text(".snapshot"), "dropped");

    browser.click(".brand");
    browser.click("[data-delete]");
    browser.command("alert/accept", json!({}));
    assert!(browser.text("p.empty").contains("No snapshots yet"));
}
