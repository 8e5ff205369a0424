//! What keeps the pages of a large cluster short: classes of like rows, and paging.

use regex::Regex;
use serde_json::json;

use super::{Site, assert_has, sample_cluster};
use crate::fixture::ClusterFixture;
use crate::objects::{binding, node, object, workload};

/// A thousand more nodes, on which a DaemonSet puts the admin's token.
fn thousand_nodes() -> ClusterFixture {
    let agent = workload("DaemonSet", "vault/agent", json!({"serviceAccountName": "prize"}));
    (0..1000).fold(sample_cluster().with(agent), |fixture, number| {
        fixture.with(node(&format!("n{number}"), &json!("v1.34.3")))
    })
}

impl Site {
    /// The page that the first link with these words leads to.
    fn follow(&self, page: &str, words: &str) -> String {
        let (html, link) = (self.html(page), Regex::new(&format!("href=\"([^\"]*)\"[^>]*>{words}<")).unwrap());
        let query =
            link.captures(&html).unwrap_or_else(|| panic!("no link `{words}` in {html}"))[1].replace("&#38;", "&");
        format!("{}{query}", page.split('?').next().unwrap())
    }
}

#[test]
fn like_rows_are_one_row_that_leads_to_them_all() {
    let site = Site::of(&thousand_nodes());
    for list in ["/nodes", "/exposure", "/findings?check=cluster_admin"] {
        let rows = |page: &str| site.rows(page).len() + site.html(page).matches("<details class=\"finding\">").count();
        assert!(rows(list) < 25, "{list}");
        let class = site.follow(list, "and 1,002 nodes like it");
        assert_has(&site.text(&class), &["1,003 ", "Page 1 of 11"]);
        assert_eq!([rows(&class), rows(&site.follow(&class, "Last"))], [100, 3], "{list}");
        assert_eq!(site.rows(&site.follow(&class, "Back to that list")), site.rows(list));
    }
    assert!(!Site::of(&sample_cluster()).text("/exposure").contains("like it"), "a short list is shown whole");
}

#[test]
fn an_accepted_risk_does_not_stand_for_others() {
    let site = Site::of(&thousand_nodes());
    let accepted =
        json!({"accepted": [{"id": "exposure/node:h*", "reason": "r", "approver": "a", "expires": "2999-01-01"}]});
    let answer = site.server.send("POST", "/api/v1/snapshots/1/accepted", &[], accepted.to_string().as_bytes());
    assert_eq!(answer.status(), 204);
    let page = site.text("/exposure");
    assert!(page.matches("accepted until").count() == 2 && page.contains("and 1,000 nodes like it"), "{page}");
}

#[test]
fn a_nodes_page_folds_the_identities_that_add_nothing() {
    let many_grants = (0..20).fold(sample_cluster(), |fixture, number| {
        let pod = workload("Pod", &format!("shop/p{number}"), json!({"serviceAccountName": format!("a{number}")}));
        fixture.running(pod, "home")
    });
    let rows = Site::of(&many_grants).rows("/nodes/home");
    assert!(rows[0][0].starts_with("sa:vault/prize") && rows.len() < 4, "{rows:?}");
    assert_has(&rows.last().unwrap()[0], &["20 identities with neither half", "sa:shop/a19"]);
}

#[test]
fn one_of_many_namespaces_is_typed_and_not_chosen() {
    let many = (0..201)
        .fold(sample_cluster(), |fixture, number| fixture.with(object("Pod", &format!("ns{number}/p"), json!({}))));
    assert!(Site::of(&many).html("").contains("<input id=\"any-pod\""));
    assert!(Site::of(&sample_cluster()).html("").contains("<option value=\"ns:shop\">"));
}

#[test]
fn a_long_plan_has_pages_that_keep_each_others_ticks() {
    let admin =
        |fixture: ClusterFixture, n| fixture.with(binding(&format!("u{n}"), "cluster-admin", &format!("sa:ci/u{n}")));
    let site = Site::of(&(1..70).fold(ClusterFixture::new(), admin));
    let count = |page: &str, part: &str| site.html(page).matches(part).count();
    let last = site.follow("/fix?change=1&change=70", "Next");
    assert_eq!([count("/fix", "class=\"change\""), count(&last, "class=\"change\"")], [60, 10]);
    assert_eq!([count(&last, "name=\"skip\""), count(&last, " checked>")], [68 + 69, 1]);
}
