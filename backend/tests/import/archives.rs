//! Folders, archives and standard input.

use super::samples::{YAML, gzip, list, objects, tar, zip, zstd};
use super::workspace::{TempWorkspace, error, import};
use crate::program::json;

#[test]
fn every_container_gives_the_same_result_as_a_file_or_on_standard_input() {
    let [binding, pod, account] = objects().map(|object| list(&[object]).into_bytes());
    let files: [(&str, &[u8]); 5] = [
        ("dump/bindings.json", &binding),
        ("dump/shop/pods.JSON", &pod),
        ("dump/shop/accounts.json.gz", &gzip(account)),
        ("dump/._bindings.json", b"\0\x05"),
        ("__MACOSX/dump/bindings.json", b"\0\x05"),
    ];
    let clean = import(YAML);
    let folder =
        files.iter().fold(TempWorkspace::new(), |workspace, (name, bytes)| workspace.and(&format!("in/{name}"), bytes));
    folder.import(&["in"]).assert_same_as(&clean, "folder");
    let containers = [
        ("plain", YAML.into()),
        ("gzip", gzip(YAML)),
        ("zstd", zstd(YAML)),
        ("tar.zst", zstd(tar(&files))),
        ("tar", tar(&files)),
        ("tar.gz", gzip(tar(&files))),
        ("zip", zip(&files)),
        ("zip in a tar", tar(&[("inner.zip", &zip(&files))])),
    ];
    for (container, bytes) in containers {
        import(&bytes).assert_same_as(&clean, container);
        assert_eq!(json(TempWorkspace::new().run(&["scan", "-"]).write_stdin(bytes)), clean.scan, "{container}");
    }
}

#[test]
fn a_folder_says_what_it_skips() {
    let workspace = TempWorkspace::with("in/a.yaml", YAML)
        .and("in/b.json", "\u{feff}\r\n")
        .and("in/c.yaml", "# none\n")
        .and("in/d.md", "# Notes");
    let workspace = workspace.and("in/.old/a.yaml", "{").and("in/.git/config", "");
    #[cfg(unix)]
    std::os::unix::fs::symlink("nowhere", workspace.path("in/.#a.yaml")).unwrap();
    let imported = workspace.import(&["in"]);
    assert_eq!(imported.objects, objects());
    assert_eq!(
        imported.warnings(),
        [
            "in/d.md: skipped, as its name is not that of a JSON file, a YAML file or an archive",
            "the snapshot is partial: `in/b.json` is empty",
        ]
    );
}

#[test]
fn a_json_file_that_holds_something_else_is_refused_unless_that_is_objects() {
    let with = |text: &str| tar(&[("a.yaml", YAML.as_bytes()), ("b.JSON", text.as_bytes())]);
    assert!(error("in", with("Unable to connect")).starts_with("in/b.JSON: no Kubernetes objects found"));
    assert_eq!(import(with(YAML)).objects, objects());
}

#[test]
fn an_error_names_the_entry() {
    let files: [(&str, &[u8]); 2] = [("a.yaml", YAML.as_bytes()), ("shop/b.yaml", b"\nmetadata: {name: a}")];
    assert_eq!(error("a.zip", zip(&files)), "a.zip/shop/b.yaml, line 2: the object has no `kind`");
    assert_eq!(error("a.tgz", gzip(tar(&files))), "a.tgz/shop/b.yaml, line 2: the object has no `kind`");
}

#[test]
fn an_archive_that_is_cut_short_is_refused() {
    let files = [("a.yaml", YAML.as_bytes()), ("b.yaml", YAML.as_bytes())];
    let (plain, packed, zipped) = (tar(&files), gzip(tar(&files)), zip(&files));
    let cuts = [
        ("within an entry", &plain[..700]),
        ("between entries", &plain[..1024]),
        ("within a header", &plain[..1100]),
        ("within gzip's data", &packed[..packed.len() / 2]),
        ("within gzip's checksum", &packed[..packed.len() - 6]),
        ("within zstd's data", &zstd(&plain)[..100]),
        ("within zip's directory", &zipped[..zipped.len() - 30]),
    ];
    for (place, bytes) in cuts {
        let message = error("dump", bytes);
        assert!(message.starts_with("dump") && message.contains("the archive is cut short"), "{place}: {message}");
    }
}

#[test]
fn a_wrong_checksum_is_refused() {
    let mut packed = gzip(tar(&[("a.yaml", YAML.as_bytes())]));
    let checksum = packed.len() - 8;
    packed[checksum] ^= 1;
    assert_eq!(error("a.tgz", packed), "a.tgz: corrupt gzip stream does not have a matching checksum");
}

#[test]
fn archives_nest_only_so_deep() {
    let wrapped = |layers| (0..layers).fold(Vec::from(YAML), |bytes, _| gzip(bytes));
    assert_eq!(import(wrapped(6)).objects, objects());
    assert_eq!(error("a.gz", wrapped(7)), "a.gz: archives are nested more than 6 deep");
}

#[test]
fn an_archive_says_what_it_skips_and_writes_no_file() {
    let files: [(&str, &[u8]); 3] = [("../../A.YAML", YAML.as_bytes()), ("README", b"# Notes"), (".b.yaml", b"{")];
    let workspace = TempWorkspace::with("in/put/a.zip", zip(&files));
    let imported = workspace.import(&["in/put/a.zip"]);
    assert_eq!(imported.objects, objects());
    assert_eq!(
        imported.warnings(),
        ["in/put/a.zip/README: skipped, as its name is not that of a JSON file, a YAML file or an archive",]
    );
    assert!(!workspace.path("A.YAML").exists() && !workspace.path("in/put/A.YAML").exists());
}

#[test]
fn joined_tars_are_refused() {
    let one = tar(&[("a.yaml", YAML.as_bytes())]);
    assert_eq!(error("a.tar", one.repeat(2)), "a.tar: there is more data after the end of the archive");
}
