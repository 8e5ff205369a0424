//! Search, paths, reach and sources.

use std::collections::BTreeMap;

use serde_json::json;
use tempfile::tempdir;

use super::{Site, sample_cluster};
use crate::objects::{binding, workload};
use crate::program::items;
use crate::server::Server;

impl Site {
    fn suggestions(&self, typed: &str) -> Vec<String> {
        let found = self.server.json(&format!("/snapshots/1/search/suggestions?q={typed}"));
        items(&found).iter().map(|one| one["name"].as_str().unwrap().to_owned()).collect()
    }

    /// The best path's techniques.
    fn steps(&self, question: &str) -> Vec<String> {
        let rows = self.rows(&format!("/path?view=table&{question}"));
        rows.iter().map(|row| row[0].split_once(". ").unwrap().1.to_owned()).collect()
    }

    /// Each entity in a tree, with its status, its techniques and what it hangs on.
    fn tree(&self, page: &str) -> BTreeMap<String, [String; 3]> {
        let rows = self.rows(&format!("{page}&view=table")).into_iter();
        rows.map(|row| (row[1].trim_end_matches(" expected").to_owned(), [0, 2, 3].map(|cell| row[cell].clone())))
            .collect()
    }
}

#[test]
fn search_matches_parts_of_names_within_a_kind() {
    let site = Site::of(&sample_cluster());
    assert_eq!(site.suggestions("WEB"), ["sa:shop/web", "workload:shop/web", "pod:shop/web-0"]);
    assert_eq!(site.suggestions("secret:"), ["secret:safe/keys", "secret:safe/robot-token"]);
    assert_eq!(site.suggestions("sa:rob+saf"), ["sa:safe/robot"]);
    assert_eq!(site.suggestions("namespace:sh"), ["ns:shop"]);
    assert_eq!(site.suggestions("role:cluster"), ["clusterrole:cluster-admin"]);
    assert_eq!(site.suggestions("system:masters"), ["group:system:masters"]);
    assert_eq!([site.suggestions("user:admin").len(), site.rows("/search?q=user:admin").len()], [10, 12]);
    assert!(site.text("/search?q=node:web").contains("Nothing in the snapshot has that name"));
}

#[test]
fn search_gives_any_entity_the_status_of_its_path() {
    let site = Site::of(&sample_cluster());
    let status = |name: &str| site.rows(&format!("/search?q={name}"))[0][2].clone();
    assert_eq!(["ns:vault", "clusterrole:cluster-admin", "pod:victim", "secret:robot-token"].map(status), ["open"; 4]);
    assert_eq!(["ns:shop", "secret:safe/keys", "sa:shop/web"].map(status), [""; 3]);
}

#[test]
fn combined_footholds_get_where_neither_gets_alone() {
    let site = Site::of(&sample_cluster());
    assert!(site.steps("from=node:held").is_empty() && site.steps("from=user:tina").is_empty());
    let combined = "from=node:held&from=user:tina&from=workload:shop/web";
    assert!(site.steps(combined).contains(&"steal-pod".to_owned()));
    assert!(site.text(&format!("/path?{combined}")).contains("This path does not need workload:shop/web."));
    assert_eq!(site.html(&format!("/path?{combined}")).matches("class=\"end foothold\"").count(), 2);
    assert_eq!(site.tree(&format!("/reach?{combined}"))["cluster-admin"], ["open", "cluster-admin", "sa:vault/prize"]);
}

#[test]
fn any_entity_is_a_foothold_or_a_target() {
    let site = Site::of(&sample_cluster());
    assert_eq!(site.steps("from=ns:shop&to=secret:safe/keys"), ["pod-token", "read-secret"]);
    assert_eq!(site.steps("from=workload:shop/web&to=ns:safe"), ["pod-token", "read-secret"]);
    assert_eq!(site.steps("from=secret:safe/robot-token&to=workload:vault/victim"), ["secret-token", "exec"]);
    assert_eq!(site.steps("from=node:home&to=clusterrole:cluster-admin"), ["node-token"]);
    assert_eq!(site.steps("from=clusterrole:cluster-admin"), ["cluster-admin"]);
    let crown_jewels = site.text("/path?from=ns:shop&to=secret:safe/robot-token&to=secret:safe/keys");
    assert!(
        crown_jewels.contains("secret:safe/keys open 2 steps")
            && crown_jewels.contains("no path to secret:safe/robot-token.")
    );
}

#[test]
fn a_filter_changes_the_search() {
    let site = Site::of(&sample_cluster().grant("sa:safe/robot", "vault", &["create serviceaccounts/token"]));
    assert_eq!(site.steps("from=sa:safe/robot"), ["token-request", "cluster-admin"]);
    assert_eq!(site.steps("from=sa:safe/robot&avoid=token-request"), ["exec", "pod-token", "cluster-admin"]);
    assert!(site.text("/path?from=sa:safe/robot&avoid=token-request&avoid=exec").contains("Nothing is left"));
    assert!(!site.tree("/sources?avoid=read-secret").contains_key("user:rita"));
    assert!(!site.tree("/reach?from=user:rita&avoid=secret-token").contains_key("sa:safe/robot"));

    // Without steering, the scheduler decides where the evicted pod goes.
    let site = Site::of(&sample_cluster().agent("evictor", "", &["create pods/eviction"]));
    assert_eq!(site.tree("/sources?status=possible")["node:held"][0], "possible");
    assert_eq!(site.tree("/reach?from=node:held")["cluster-admin"][0], "possible");
    assert!(!site.tree("/sources?status=open").contains_key("node:held"));
    assert!(!site.tree("/reach?from=node:held&status=open").contains_key("cluster-admin"));
    assert!(site.steps("from=node:held&status=open").is_empty());
}

#[test]
fn a_reach_ends_at_cluster_admin_and_says_how_each_entity_is_reached() {
    let site = Site::of(&sample_cluster());
    let expected = [
        ("cluster-admin", "cluster-admin", "sa:vault/prize"),
        ("sa:safe/robot", "secret-token", "2 Secrets"),
        ("sa:vault/prize", "pod-token", "workload:vault/victim"),
        ("secret:safe/keys", "read-secret", "user:rita"),
        ("secret:safe/robot-token", "read-secret", "user:rita"),
        ("workload:vault/victim", "exec", "sa:safe/robot"),
    ];
    let expected = expected.map(|(thing, by, from)| (thing.to_owned(), ["open", by, from].map(str::to_owned)));
    assert_eq!(site.tree("/reach?from=user:rita"), BTreeMap::from(expected));
    assert!(site.text("/reach?from=user:system:anonymous").contains("It reaches nothing else"));
}

#[test]
fn the_sources_of_a_secret_include_those_that_go_through_cluster_admin() {
    let sources = Site::of(&sample_cluster()).tree("/sources?to=secret:safe/keys");
    assert_eq!(sources["user:rita"], ["open", "read-secret", "secret:safe/keys"]);
    assert_eq!(sources["workload:shop/web"][1], "pod-token");
    assert!(sources.contains_key("node:other") && sources.contains_key("group:system:masters"));
    assert!(!sources.contains_key("user:tina") && !sources.contains_key("node:held"));
}

#[test]
fn the_sources_of_cluster_admin_are_the_exposure() {
    let folder = tempdir().unwrap();
    let site = Site { server: Server::start(folder.path(), &["--demo"]), folder };
    let scan = site.server.json("/api/v1/snapshots/1/findings");
    let exposed = items(&scan["exposure"]).iter().map(|row| {
        let workload = row["workload"].as_str().map(|title| format!("workload:{}", title.split_once(' ').unwrap().1));
        (workload.unwrap_or(row["subject"].as_str().unwrap().to_owned()), row["status"].as_str().unwrap().to_owned())
    });
    let exposed: BTreeMap<_, _> = exposed.filter(|(name, _)| !name.starts_with("user:system:node:")).collect();
    let sources = site.tree("/sources?").into_iter().map(|(name, [status, ..])| (name, status));
    assert!(exposed.len() > 10);
    assert_eq!(sources.collect::<BTreeMap<_, _>>(), exposed);
    // With a technique left out, even one that no path uses, it is searched for and not read from the exposure.
    assert_eq!(site.tree("/sources?avoid=aws-auth"), site.tree("/sources?"));
}

#[test]
fn many_like_sources_are_one_box_and_a_few_pages() {
    let large_input = (0..250).fold(sample_cluster(), |fixture, number| {
        let pod = workload("Pod", &format!("vault/p{number}"), json!({"serviceAccountName": "prize"}));
        fixture.running(pod, "home").with(binding(&format!("u{number}"), "cluster-admin", &format!("user:u{number}")))
    });
    let site = Site::of(&large_input);
    let drawn = site.html("/sources?expand=all");
    assert!(drawn.contains(">251 workloads</text>") && drawn.matches("class=\"box ").count() < 12);
    assert_eq!(site.rows("/sources?view=table").len(), 100);
}

#[test]
fn a_wrong_question_is_explained_and_the_rest_of_it_is_kept() {
    let site = Site::of(&sample_cluster());
    let cases = [
        ("/path?from=user:tina&from=hel", 400, "href=\"?from=user:tina&#38;from=node:held\""),
        ("/reach?from=ns:gone", 404, "<code>ns:gone</code> is not in the snapshot"),
        ("/sources?to=secret:safe", 400, "is not a name"),
        ("/sources?avoid=magic", 400, "<code>magic</code> is not a technique"),
        ("/sources?status=dire", 400, "use one of open, possible, blocked"),
        ("/sources?group=x", 400, "needs a number"),
        ("/path?from=user:tnia", 200, "No binding names <code>user:tnia</code>"),
        ("/path?from=user:rita&number=99&expand=99", 200, "id=\"diagram\""),
        ("/about?name=workload:shop/gone", 404, "is not in the snapshot"),
        ("/about", 400, "missing field"),
    ];
    for (page, status, cause) in cases {
        let answer = site.server.get(&format!("/snapshots/1{page}"));
        assert!(answer.status() == status && answer.body().contains(cause), "{page}: {answer:?}");
    }
    let many: String = (0..26).map(|number| format!("from=user:u{number}&")).collect();
    assert!(site.server.get(&format!("/snapshots/1/reach?{many}")).body().contains("25 times at most"));
}
