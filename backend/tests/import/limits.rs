//! Input past a limit is refused, in bounded memory.

use assert_cmd::Command;

use super::samples::{YAML, gzip, list, objects, tar, widget, zip, zstd};
use super::workspace::{TempWorkspace, import};
use crate::program::{BINARY, output, refusal};

const MIB: usize = 1 << 20;

/// Scans `input` with at most 512 MiB of memory, past which the program would abort.
fn capped(workspace: &TempWorkspace) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", r#"ulimit -d 524288 && exec "$0" scan input"#, BINARY]).current_dir(workspace.path(""));
    command
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, cause: &str) {
    let message = refusal(&mut capped(&TempWorkspace::with("input", bytes)));
    assert!(message.starts_with("error: input") && message.contains(cause), "{message}");
}

/// The input is read with the limit set to `enough`, and refused with one less.
#[track_caller]
fn assert_bounded(workspace: &TempWorkspace, variable: &str, enough: usize, what: &str) {
    output(capped(workspace).env(variable, enough.to_string()));
    let message = refusal(capped(workspace).env(variable, (enough - 1).to_string()));
    let cause = format!("the input has more than {} {what}; `{variable}` sets this limit", enough - 1);
    assert!(message.starts_with("error: input") && message.contains(&cause), "{message}");
}

/// A tar whose one entry is 8 GiB of one byte, in a few hundred kilobytes.
fn bomb(kind: tar::EntryType, name: &str, byte: u8) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.set_path(name).unwrap();
    header.set_entry_type(kind);
    header.set_size(8 << 30);
    header.set_cksum();
    [zstd(header.as_bytes()), zstd(vec![byte; MIB]).repeat(8 << 10)].concat()
}

#[test]
fn a_bomb_is_refused_wherever_it_lies() {
    let cause = "the archive unpacks to more than 128 MiB and 100 times its size";
    assert_refused(bomb(tar::EntryType::Regular, "skipped.txt", 0), cause);
    assert_refused(bomb(tar::EntryType::GNULongName, "name", b'a'), cause);
}

#[test]
fn the_unpacked_size_is_bounded_in_every_container() {
    let text = format!("{}{}", list(&objects()), " ".repeat(MIB + MIB / 2));
    let files = [("a.json", text.as_bytes())];
    for bytes in [text.clone().into(), gzip(&text), zstd(tar(&files)), zip(&files)] {
        assert_bounded(&TempWorkspace::with("input", bytes), "KUBEREACH_MAX_UNPACKED_MIB", 2, "MiB when unpacked");
    }
}

#[test]
fn entries_are_bounded() {
    let files: [(&str, &[u8]); 3] = [("a.yaml", YAML.as_bytes()), ("b", b""), ("._c", b"")];
    let folder = files
        .iter()
        .fold(TempWorkspace::new(), |workspace, (name, bytes)| workspace.and(&format!("input/{name}"), bytes));
    for workspace in [folder, TempWorkspace::with("input", tar(&files)), TempWorkspace::with("input", zip(&files))] {
        assert_bounded(&workspace, "KUBEREACH_MAX_ENTRIES", 3, "entries in its folders and archives");
    }
}

#[test]
fn objects_are_bounded_in_number_and_in_total_size() {
    assert_bounded(&TempWorkspace::with("input", format!("{YAML}---\n42\n")), "KUBEREACH_MAX_OBJECTS", 4, "objects");
    let padding = "x".repeat(MIB / 2);
    for kind in ["Widget", "Pod"] {
        let object =
            |n| format!(r#"{{"kind":"{kind}","metadata":{{"name":"{n}"}},"spec":{{"subdomain":"{n}{padding}"}}}}"#);
        let workspace = TempWorkspace::with("input", format!("[{}]", [1, 2, 3].map(object).join(",")));
        assert_bounded(&workspace, "KUBEREACH_MAX_KEPT_MIB", 2, "MiB of objects to keep in memory");
    }
}

#[test]
fn a_limit_that_is_no_number_is_refused() {
    let message = refusal(capped(&TempWorkspace::with("input", YAML)).env("KUBEREACH_MAX_ENTRIES", "many"));
    assert_eq!(message, "error: KUBEREACH_MAX_ENTRIES: expected a whole number\n");
}

#[test]
fn an_object_is_bounded_in_its_size() {
    let endless = [zstd("{\"items\": [\n{\"a\": \""), zstd(vec![b'x'; MIB]).repeat(8 << 10)].concat();
    assert_refused(endless, "input, line 2: an object is larger than 64 MiB");
}

#[test]
fn an_object_is_bounded_in_its_values() {
    let cause = "an object has more than 500000 values";
    let many = r#"{"a":0},"#.repeat(2 * MIB);
    assert_refused(format!(r#"[{{"kind":"Widget","metadata":{{"name":"a"}},"spec":[{many}0]}}]"#), cause);
    let field = |n| format!(r#""{n}":[{}0]"#, "0,".repeat(300_000));
    assert_refused(format!("{{{}}}", (0..20).map(field).collect::<Vec<_>>().join(",")), cause);
    let aliased = format!("z: {}\na: &a [{}]\nb: [{}]", "x".repeat(MIB / 2), "0,".repeat(600), "*a,".repeat(900));
    assert_refused(widget(&aliased), cause);
}

#[test]
fn aliases_and_nesting_are_bounded() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    assert_refused(widget(&format!("a0: &a0 x\n{}", (1..30).map(level).collect::<String>())), "aliases");
    assert_refused(widget(&format!("a: {}", "[".repeat(MIB))), "invalid YAML");
    assert_refused(format!("{{\"a\": {}", "[".repeat(MIB)), "recursion limit exceeded");
}

#[test]
fn an_entrys_path_is_bounded() {
    let name = format!("{}.yaml", "a".repeat(5000));
    assert_refused(tar(&[(&name, YAML.as_bytes())]), "an entry's path is longer than 4096 bytes");
}

#[test]
fn warnings_past_the_first_two_hundred_are_counted() {
    let warnings = import(format!("{YAML}{}", "---\n42\n".repeat(205))).warnings();
    assert_eq!(
        warnings[199..],
        ["input, line 426: skipped, as it is not a Kubernetes object", "5 more such warnings are left out"]
    );
}
