//! Snapshots by cluster.

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::fixture::ClusterFixture;
use crate::objects::binding;
use crate::program::{self, items, refusal};
use crate::server::Server;
use crate::store::{on, query};
use crate::web::{FORM, SNAPSHOTS, form};

fn collected(fixture: ClusterFixture, cluster: &str, gaps: Value) -> ClusterFixture {
    let metadata = json!({"name": "collection"});
    fixture.with(
        json!({"apiVersion": "kubereach/v1", "kind": "Collection", "metadata": metadata, "cluster": cluster, "gaps": gaps}),
    )
}

/// A cluster with this many open footholds beside the fixture's own one.
fn with_admins(count: usize) -> ClusterFixture {
    let admin = |number| binding(&format!("admin-{number}"), "cluster-admin", &format!("user:u{number}"));
    (0..count).map(admin).fold(ClusterFixture::new(), ClusterFixture::with)
}

/// The stored snapshot's name and cluster.
fn upload(server: &Server, query: &str, headers: &[(&str, &str)], body: &[u8]) -> Value {
    let answer = server.send("POST", &format!("{SNAPSHOTS}?{query}"), headers, body);
    assert_eq!(answer.status(), 201, "{}", answer.body());
    let stored: Value = serde_json::from_str(answer.body()).unwrap();
    json!([stored["name"], stored["cluster"]])
}

#[test]
fn a_job_uploads_again_and_again_under_its_clusters_name() {
    let (folder, text) = (tempdir().unwrap(), collected(ClusterFixture::new(), "prod", json!([])).text());
    let server = Server::start(folder.path(), &[]);
    let raw = |query| upload(&server, query, &[], text.as_bytes());
    assert_eq!([raw(""), raw("name=&cluster=")], [json!(["prod", "prod"]), json!(["prod-2", "prod"])]);
    assert_eq!([raw("cluster=eu"), raw("cluster=eu")], [json!(["eu", "eu"]), json!(["eu-2", "eu"])]);
    assert_eq!(raw("name=monday"), json!(["monday", "prod"]));

    let file = (r#"name="file"; filename="dump.json""#, text.as_str());
    assert_eq!(upload(&server, "", &FORM, &form(&[file])), json!(["dump", "prod"]));
    assert_eq!(upload(&server, "", &FORM, &form(&[file, (r#"name="cluster""#, "eu")])), json!(["eu-3", "eu"]));
    assert_eq!(upload(&server, "", &[], ClusterFixture::new().text().as_bytes()), json!(["upload", null]));
    let long = server.send("POST", &format!("{SNAPSHOTS}?cluster={}", "x".repeat(201)), &[], text.as_bytes());
    assert!(long.status() == 400 && long.body().contains("a cluster's name needs 1 to 200 characters"));
}

#[test]
fn the_command_line_files_a_snapshot_under_a_cluster() {
    let folder = tempdir().unwrap();
    let database = folder.path().join("test.db");
    let import = |arguments: &[&str]| {
        let mut command = on(&database, &["import", "-"]);
        command.args(arguments).write_stdin(collected(ClusterFixture::new(), "prod", json!([])).text());
        command
    };
    import(&[]).assert().success();
    import(&["--cluster", "eu"]).assert().success();
    assert!(refusal(&mut import(&["--cluster", " "])).contains("a cluster's name needs"));
    assert_eq!(
        query(&database, "SELECT name || ' of ' || cluster FROM snapshots ORDER BY id"),
        ["stdin of prod", "eu of eu"]
    );
    assert_eq!(items(&program::json(&mut on(&database, &["snapshots"])))[0]["cluster"], "eu");
}

#[test]
fn the_list_shows_each_clusters_latest_exposure_and_trend() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), &[]);
    for (cluster, admins) in [("a", 3), ("b", 0), ("b", 5), ("a", 1), ("", 0), ("b", 2), ("b", 4)] {
        upload(&server, &format!("cluster={cluster}"), &[], with_admins(admins).text().as_bytes());
    }
    let gap = json!([{"group": "", "kind": "Pod", "reason": "forbidden"}]);
    for fixture in [collected(with_admins(1), "c", json!([])), collected(with_admins(0), "c", gap)] {
        upload(&server, "", &[], fixture.text().as_bytes());
    }
    let page = server.page("/");
    let groups: Vec<&str> = page.split("<tr class=\"cluster\">").skip(1).collect();
    let expected: [&[&str]; 4] = [
        &[">b <", "4 snapshots", "oldest first: 1, 6, 3, 5", "up by 2 open footholds", "from 5 footholds"],
        &[">a <", "down by 2 open footholds", "from 2 footholds"],
        &[">c <", "unknown, as less was read", ">incomplete<"],
        &["No cluster named"],
    ];
    assert_eq!(groups.iter().map(|group| group.matches("data-delete").count()).collect::<Vec<_>>(), [3, 2, 2, 1]);
    for (group, texts) in groups.iter().zip(expected) {
        let heading = group.split_once("</tr>").unwrap().0;
        assert!(texts.iter().all(|text| heading.contains(text)), "{texts:?}: {heading}");
    }
    assert_eq!(server.page("/?cluster=b").matches("data-delete").count(), 4);
    assert_eq!(server.get("/?cluster=d").status(), 404);
}

#[test]
fn the_list_of_a_large_fleet_stays_small() {
    let folder = tempdir().unwrap();
    let server = Server::start(folder.path(), &[]);
    upload(&server, "", &[], ClusterFixture::new().text().as_bytes());
    query(
        &folder.path().join("kubereach.db"),
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 4000)
         INSERT INTO snapshot (name, cluster_id, digest, settings, warnings, analysis_version, totals)
         SELECT printf('%0200d', i), 2 + i % 200, digest, settings, warnings, analysis_version, totals
         FROM n, snapshot;
         INSERT INTO cluster (id, name) SELECT DISTINCT cluster_id, printf('%0200d', cluster_id) FROM snapshot WHERE id > 1",
    );
    let page = server.page("/?page=2");
    assert!(page.len() < 500_000 && page.contains("Page 2 of 3"), "{}", page.len());
}
