//! The validation tests of the Kyverno project's own policy library.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::program::{self, items, kubereach, shared};

/// A rule that the library's tests name, and how its policy spells it. Kyverno's test runner lets a rule that gives no
/// result pass any expectation, so the slip goes unnoticed there.
const MISSPELT: (&str, &str) = ("check-ambient-mode-enabled", "check-amblient-mode-enabled");

/// What was said of the objects of that kind and name, by the rule or those generated from it. The library's tests call
/// it a skip too when the policy does not match.
fn found<'a>(report: &'a Value, expected: &Value) -> Vec<&'a str> {
    let is_rule = |name: &Value| {
        let named = |rule| ["", "autogen-", "autogen-cronjob-"].iter().any(|prefix| *name == format!("{prefix}{rule}"));
        expected["rule"].as_str().is_none_or(|rule| named(rule) || (rule == MISSPELT.0 && named(MISSPELT.1)))
    };
    let objects = items(&report["objects"]).iter();
    let objects = objects.filter(|object| object["kind"] == expected["kind"] && object["name"] == expected["name"]);
    let unmatched = objects.clone().flat_map(|object| items(&object["unmatched"])).map(|_| "skip");
    let results = objects.flat_map(|object| items(&object["results"]));
    let results = results.filter(|result| result["engine"] == "kyverno" && is_rule(&result["rule"]));
    results.map(|result| result["result"].as_str().unwrap()).chain(unmatched).collect()
}

#[test]
#[expect(clippy::print_stdout, reason = "the manual quotes the tally")]
#[ignore = "needs the shared corpus"]
fn agrees_with_the_policy_library() {
    let path = |file: &Value| shared(&format!("conformance/kyverno/{}", file.as_str().unwrap()));
    let (mut tally, mut wrong) = (BTreeMap::<&str, usize>::new(), Vec::new());
    for line in std::fs::read_to_string(path(&"cases.jsonl".into())).unwrap().lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let mut command = kubereach(&["admit", &path(&case["policy"]), "--object"]);
        let report = program::json(command.args(items(&case["resources"]).iter().map(path)));
        for expected in items(&case["results"]) {
            let found = found(&report, expected);
            let outcome = match found.iter().all(|result| expected["result"] == *result) {
                true if !found.is_empty() => "agree",
                _ if found.contains(&"unknown") => "unknown",
                _ => "wrong",
            };
            *tally.entry(outcome).or_default() += 1;
            wrong.extend((outcome == "wrong").then(|| format!("{} {expected}: {found:?}", case["policy"])));
        }
    }
    println!("{tally:?}");
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(tally["agree"] * 100 >= tally.values().sum::<usize>() * 97, "{tally:?}");
}
