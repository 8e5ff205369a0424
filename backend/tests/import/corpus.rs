//! Dumps of a real cluster.

use super::desk::{DATABASE, Desk};
use super::redaction::assert_no_canary;
use crate::program::shared;

#[test]
#[ignore = "needs the reference corpus"]
fn every_form_of_a_dump_gives_the_same_result_and_keeps_no_secret() {
    let [folder, yaml, raw] = ["snapshot", "forms/yaml-list.tar.gz", "forms/raw-api-lists.zip"].map(|form| {
        let desk = Desk::new();
        let imported = desk.import(&[&shared(&format!("corpus/addons/{form}"))]);
        assert_no_canary(&std::fs::read(desk.path(DATABASE)).unwrap(), form);
        imported
    });
    assert_eq!(folder.scan["snapshot"]["counts"]["Pod"], 71);
    yaml.assert_same_as(&folder, "YAML");
    raw.assert_same_as(&folder, "raw lists");
}
