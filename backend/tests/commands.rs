//! The command line as a whole, mostly on the demo cluster.

use regex::Regex;
use serde_json::json;

use crate::fixture::{ClusterFixture, route};
use crate::objects::{account, binding, victim};
use crate::program::{self, items, kubereach, output, project, refusal};

#[test]
fn the_demo_tells_its_story() {
    let routes = [
        ("node:web-1", "open: cordon evict steal-pod"),
        ("node:web-2", "possible: evict steal-pod"),
        ("node:batch-1", "open: cordon taint steal-pod"),
        ("node:general-1", "open: label-hijack steal-pod exec"),
        ("node:payments-1", "none"),
        ("group:developers", "blocked: host-pod control-plane"),
    ];
    for (from, expected) in routes {
        assert_eq!(route(&program::json(&mut kubereach(&["paths", "--demo", "--from", from]))), expected, "{from}");
    }
    let scan = program::json(&mut kubereach(&["scan", "--demo"]));
    let split: Vec<_> =
        items(&scan["findings"]).iter().filter(|found| found["split"] == true).map(|found| &found["id"]).collect();
    assert_eq!(split, ["steal_pods/node:web-1"]);
}

#[test]
fn each_exposure_row_agrees_with_paths() {
    let scan = program::json(&mut kubereach(&["scan", "--demo"]));
    assert!(items(&scan["exposure"]).len() > 10);
    for row in items(&scan["exposure"]) {
        let asked = program::json(&mut kubereach(&["paths", "--demo", "--from", row["subject"].as_str().unwrap()]));
        let shared = &scan["paths"][row["path"].as_u64().unwrap() as usize];
        assert_eq!(route(&asked), route(&json!({"status": row["status"], "paths": [shared]})), "{}", row["subject"]);
    }
}

#[test]
fn further_paths_differ_and_are_no_better() {
    let paths = program::json(&mut kubereach(&["paths", "--demo", "--from", "node:web-1"]));
    let statuses: Vec<_> = items(&paths["paths"]).iter().map(|path| &path["status"]).collect();
    assert_eq!(statuses, ["open", "possible"]);
    assert_eq!(
        items(&program::json(&mut kubereach(&["paths", "--demo", "--from", "node:web-1", "--limit", "1"]))["paths"])
            .len(),
        1
    );
}

#[test]
fn a_holding_includes_its_groups_and_cluster_admin_includes_everything() {
    let fixture = ClusterFixture::new().running(victim("Deployment", json!({})), "home");
    assert_eq!(fixture.route("node:held", "group:system:authenticated"), "open");
    assert_eq!(fixture.route("sa:vault/prize", "node:other"), "open");
    assert_eq!(fixture.route("cluster-admin", "pod:vault/victim"), "open");
    assert_eq!(fixture.route("user:system:node:held", "node:held"), "none");
}

#[test]
fn text_output_explains_each_step() {
    let text = output(&mut kubereach(&["paths", "--demo", "--from", "node:batch-1"]));
    for expected in [
        "node:batch-1 -> cluster-admin: open",
        "ClusterRoleBinding spot-handler gives",
        "kubectl patch nodes/platform-1",
        "remedy",
        "NodeRestriction is on",
    ] {
        assert!(text.contains(expected), "{expected} is not in {text}");
    }
    let table = output(&mut kubereach(&["scan", "--demo"]));
    assert!(
        table.lines().any(|line| line.split_whitespace().eq(["high", "steal_pods", "split", "node:web-1"])),
        "{table}"
    );
}

#[test]
fn fail_on_sets_the_exit_code() {
    let low = json!({"kind": "List", "items": [crate::objects::role("r", &["patch pods/status"]), binding("b", "r", "user:ann")]});
    kubereach(&["scan", "-", "--fail-on", "low"]).write_stdin(low.to_string()).assert().code(1);
    kubereach(&["scan", "-", "--fail-on", "medium"]).write_stdin(low.to_string()).assert().code(0);
}

#[test]
fn timings_name_each_phase_and_leave_the_result_alone() {
    let plain = kubereach(&["scan", "--demo"]).assert().success().stderr("").get_output().stdout.clone();
    let timed = kubereach(&["scan", "--demo", "--timings"]).assert().success().stdout(plain);
    let notes = String::from_utf8_lossy(&timed.get_output().stderr);
    let memory = if cfg!(target_os = "linux") { r" +[1-9]\d* MiB" } else { "" };
    let line = Regex::new(&format!(r"^timing: (\w+) +\d+\.\d{{3}} s{memory}$")).unwrap();
    let phases: Vec<&str> = notes.lines().map(|note| line.captures(note).expect(note).extract::<1>().1[0]).collect();
    assert_eq!((phases.first(), phases.last()), (Some(&"read"), Some(&"total")), "{notes}");
    assert!(["graph", "findings", "exposure", "report"].iter().all(|phase| phases.contains(phase)), "{notes}");
}

#[test]
fn bad_usage_names_its_cause() {
    let cases: [(&[&str], &str); 6] = [
        (&["scan"], "give either inputs"),
        (&["paths", "--demo", "--from", "web-1"], "`web-1` is not a name"),
        (&["paths", "--demo", "--from", "node:web-9"], "`node:web-9` is not in the snapshot"),
        (&["paths", "--demo", "--from", "node:web-1", "--to", "sa:a/b"], "`sa:a/b` is not in the snapshot"),
        (&["who-can", "--demo", "pods"], "give a verb and a resource"),
        (&["scan", "--db", "/nonexistent/x.db", "--snapshot", "a"], "cannot open the database `/nonexistent/x.db`"),
    ];
    for (arguments, expected) in cases {
        let message = refusal(&mut kubereach(arguments));
        assert!(message.contains(expected), "{arguments:?}: {message}");
    }
}

#[test]
fn names_from_the_cluster_cannot_drive_the_terminal() {
    let fixture =
        ClusterFixture::new().with(account("shop/app")).with(binding("x", "cluster-admin", "user:\u{1b}[2Jann"));
    let table = output(&mut fixture.command("scan", &[]));
    assert!(table.contains("user:\\u{1b}[2Jann") && !table.contains('\u{1b}'), "{table}");
}

#[test]
fn a_name_cannot_forge_a_line_or_hide_a_control_in_json() {
    let name = "ann\n     run     rm\u{9b}\u{202e}";
    let fixture = ClusterFixture::new().with(binding("x", "cluster-admin", &format!("user:{name}")));
    for command in [fixture.command("scan", &[]), fixture.command("paths", &["--from", &format!("user:{name}")])] {
        let text = output(&mut { command });
        assert!(text.contains("ann\\n     run") && !text.contains("\n     run     rm"), "{text}");
    }
    let export = output(&mut fixture.command("scan", &["--format", "json"]));
    assert!(!export.contains(['\u{9b}', '\u{202e}']));
    assert!(items(&fixture.scan()["exposure"]).iter().any(|row| row["subject"] == format!("user:{name}")));
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = output(&mut kubereach(&["completions", shell]));
        assert!(["who-can", "diff", "fail-on"].iter().all(|word| script.contains(word)), "{shell}");
    }
    assert!(refusal(&mut kubereach(&["completions", "csh"])).contains("possible values: bash"));
}

#[test]
fn the_manual_has_every_command() {
    let (help, page) =
        (output(&mut kubereach(&["--help"])), std::fs::read_to_string(project("docs/interface.md")).unwrap());
    let listed = help.split_once("Commands:\n").unwrap().1.lines().take_while(|line| !line.is_empty());
    let commands: Vec<&str> = listed.filter_map(|line| line.split_whitespace().next()).collect();
    assert!(commands.contains(&"scan"));
    for command in commands.into_iter().filter(|command| *command != "help") {
        assert!(page.contains(&format!("| `{command}")), "docs/interface.md lacks `{command}`");
    }
}

#[test]
fn the_manuals_catalogue_is_current() {
    let page = std::fs::read_to_string(project("docs/catalogue.md")).unwrap();
    assert_eq!(output(&mut kubereach(&["catalogue"])), page, "run `cargo run -- catalogue > docs/catalogue.md`");
}
