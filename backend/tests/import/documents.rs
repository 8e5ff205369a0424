//! The shapes and encodings in which objects come.

use serde_json::{Value, json};

use super::samples::{YAML, list, objects, widget};
use super::workspace::{TempWorkspace, import};
use crate::program::items;

#[test]
fn objects_are_stored_whole_with_their_places() {
    let imported = import(YAML);
    assert_eq!(imported.objects, objects());
    assert_eq!(imported.places, ["input:1", "input:10", "input:22"]);
    assert!(items(&imported.scan["exposure"]).iter().any(|row| row["subject"] == "node:worker"));
    assert_eq!(import(list(&objects())).places, ["input:4", "input:26", "input:44"]);
}

#[test]
fn every_shape_gives_the_same_result() {
    let lines = objects().map(|object| object.to_string());
    let typed_lists = |kind_first: bool| {
        let typed = objects().map(|mut object| {
            let [version, kind] =
                ["apiVersion", "kind"].map(|key| object.as_object_mut().unwrap().remove(key).unwrap());
            let head = format!(r#""kind":"{}List","apiVersion":{version}"#, kind.as_str().unwrap());
            let items = format!(r#""items":[{object}]"#);
            if kind_first { format!("{{{head},{items}}}") } else { format!("{{{items},{head}}}") }
        });
        typed.concat()
    };
    let indented = YAML.replace('\n', "\n  ").replace("  ---\n  ", "- ");
    let shapes = [
        ("JSON List", list(&objects())),
        ("YAML List", format!("apiVersion: v1\nitems:\n- {indented}\nkind: List\n")),
        ("JSON lines", lines.join("\n")),
        ("array", json!(objects()).to_string()),
        ("typed lists", typed_lists(true)),
        ("typed lists with sorted keys", typed_lists(false)),
        ("nested Lists", list(&[json!({"kind": "List", "items": objects()}), Value::Null])),
        ("empty Lists", format!(r#"{{"kind":"List","items":null}}{}{}"#, list(&[]), list(&objects()))),
        ("JSON between YAML's separators", lines.join("\n---\n")),
        ("flow YAML", list(&objects()).replace("\"kind\"", "kind")),
        ("flow YAML in an array", json!(objects()).to_string().replace("\"kind\":", "kind: ")),
        ("helm template", format!("---\n# Source: a\n---\n\n---\n{}...\n", YAML.replace("---", "---\n# Source: b"))),
    ];
    let clean = import(YAML);
    for (shape, text) in shapes {
        import(text).assert_same_as(&clean, shape);
    }
}

#[test]
fn text_as_windows_saves_it_gives_the_same_result() {
    let clean = import(YAML);
    for text in [YAML, &list(&objects())] {
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
        import(&marked).assert_same_as(&clean, "UTF-8");
        import(utf16(u16::to_le_bytes)).assert_same_as(&clean, "UTF-16LE");
        import(utf16(u16::to_be_bytes)).assert_same_as(&clean, "UTF-16BE");
    }
}

#[test]
fn the_end_of_the_json_window_may_fall_on_any_byte() {
    const WINDOW: usize = 256 << 10;
    let head = r#"{"kind":"List","items":[{"kind":"Widget","metadata":{"name":"widget"},"padding":""#;
    let tail = r#"","x":[-1.5e+3,"é\n",true]},{"kind":"Node","metadata":{"name":"last"}}]}"#;
    for cut in 0..32 {
        let workspace = TempWorkspace::with("input", [head, &"x".repeat(WINDOW - head.len() - cut), tail].concat());
        let scan = crate::program::json(&mut workspace.run(&["scan", "input"]));
        assert_eq!(scan["snapshot"]["counts"], json!({"Node": 1, "Widget": 1}), "cut at {cut}");
    }
}

#[test]
fn a_custom_resource_is_not_taken_for_a_list() {
    const MARKER: &str = "<redacted>";
    for kind in ["Widget", "AllowList"] {
        let forms = [
            (
                json!(["a", null, {"kind": "User", "name": "b"}]),
                json!([MARKER, null, {"kind": MARKER, "name": MARKER}]),
            ),
            (json!({"a": 1}), json!({"a": MARKER})),
            (json!([]), json!([])),
            (json!(3), json!(MARKER)),
        ];
        for (own, kept) in forms {
            let with = |items| json!({"apiVersion": "example.com/v1", "items": items, "kind": kind, "metadata": {"name": "a"}});
            let object = with(own);
            let alone = [object.clone()];
            for text in [object.to_string(), format!("---\n{object}"), list(&alone)] {
                assert_eq!(import(&text).objects, [with(kept.clone())], "{text}");
            }
        }
    }
}

#[test]
fn nulls_are_read_as_the_api_server_reads_them() {
    let imported = import(
        "kind: ClusterRole\nmetadata: {name: role, labels: {a: null}, annotations: null}\n\
         rules: [{apiGroups: [null], resources: [secrets], resourceNames: null, verbs: [get]}]\n---\n\
         kind: Pod\nmetadata: {name: pod, labels: null}\nspec: {volumes: null, imagePullSecrets: [null]}\nstatus: null",
    );
    assert_eq!(imported.named("role")["metadata"], json!({"name": "role", "labels": {"a": ""}}));
    assert_eq!(
        imported.named("role")["rules"],
        json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}])
    );
    assert_eq!(imported.named("pod")["spec"], json!({"imagePullSecrets": []}));
}

#[test]
fn names_are_completed_as_the_api_server_completes_them() {
    let job = json!({"kind": "Job", "metadata": {"generateName": "hook-"}});
    let node = json!({"kind": "Node", "metadata": {"name": "worker", "namespace": "shop"}});
    let imported = import(list(&[job.clone(), job, node]));
    assert_eq!(imported.names(), ["hook-00001", "hook-00002", "worker"]);
    assert_eq!(imported.named("hook-00002")["metadata"]["namespace"], "default");
    assert_eq!(imported.named("worker")["metadata"], json!({"name": "worker"}));
}

#[test]
fn replicas_come_back_with_their_own_fields() {
    let pods = ["aaaaa", "bbbbb"].map(|id| {
        let volume = format!("kube-api-access-{id}");
        json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": id, "namespace": "shop", "uid": id},
            "spec": {
                "nodeName": id,
                "containers": [{"name": "web", "volumeMounts": [{"name": volume}]}],
                "volumes": [
                    {"name": volume, "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}},
                    {"name": format!("{volume}-copy"), "emptyDir": {}},
                ],
            },
            "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
        })
    });
    assert_eq!(import(list(&pods)).objects, pods);
}

#[test]
fn other_documents_are_skipped_with_a_warning() {
    let others = "Pulled: example.com/chart\n---\n42\n---\n- {op: add, path: /a}\n---\nkind: Kustomization\n---\n";
    let imported = import(format!("{others}{}", widget("")));
    assert_eq!(imported.names(), ["widget"]);
    let skipped = [1, 3, 5, 7].map(|line| format!("input, line {line}: skipped, as it is not a Kubernetes object"));
    assert_eq!(imported.warnings(), skipped);
}

#[test]
fn a_mistyped_built_in_kind_gets_a_warning_and_a_custom_one_does_not() {
    let role = |version, kind, name| json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}});
    let roles =
        [role("v1", "Role", "a"), role("rbac.authorization.k8s.io/v1", "role", "b"), role("iam.io/v1", "Role", "c")];
    let expected = "is not analysed; expected `apiVersion: rbac.authorization.k8s.io/v1` and `kind: Role`";
    assert_eq!(
        import(roles.map(|role| role.to_string()).join("\n")).warnings(),
        [
            format!("input, line 1: Role a {expected}"),
            format!("input, line 2: role b {expected}"),
            "the snapshot is partial: `input` has an object of a built-in kind with a wrong `apiVersion` or `kind`"
                .to_owned(),
        ]
    );
}

#[test]
fn the_servers_version_is_read_from_either_form() {
    let knows_version = |version: &str| {
        !import(format!("{version}\n{}", list(&objects()))).scan.to_string().contains("version is unknown")
    };
    assert!(knows_version(r#"{"clientVersion": {}, "serverVersion": {"gitVersion": "v1.33.1"}}"#));
    assert!(knows_version(r#"{"major": "1", "gitVersion": "v1.33.1"}"#));
    assert!(!knows_version(r#"{"clientVersion": {"gitVersion": "v1.33.1"}}"#));
}
