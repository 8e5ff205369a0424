//! A large YAML file is parsed in pieces, which must not show.

use serde_json::json;

use super::workspace::{Imported, error, import};

/// Enough for several pieces.
const COUNT: usize = 400;
const OPENING: &str = "apiVersion: v1\nitems:\n";
const CLOSING: &str = "kind: List\nmetadata:\n  resourceVersion: \"\"\n";

/// Seven lines and then the `extra` ones. It is a constraint, whose values redaction keeps.
fn widget(number: usize, extra: &str) -> String {
    let padding = "x".repeat(300);
    format!(
        "apiVersion: constraints.gatekeeper.sh/v1\nkind: Widget\nmetadata: {{name: w{number:03}}}\n\
         spec:\n  parameters: {{a: on, b: 0644, c: 123e4567, d: 1e3}}\n  enforcementAction: |\n    - {padding}\n{extra}"
    )
}

fn widgets(extra: impl Fn(usize) -> &'static str) -> impl Iterator<Item = String> {
    (0..COUNT).map(move |number| widget(number, extra(number)))
}

fn items(indent: &str, extra: impl Fn(usize) -> &'static str) -> String {
    let item = |widget: String| format!("{indent}- {}\n", widget.trim_end().replace('\n', &format!("\n{indent}  ")));
    widgets(extra).map(item).collect()
}

fn list(extra: impl Fn(usize) -> &'static str) -> String {
    format!("{OPENING}{}{CLOSING}", items("", extra))
}

fn documents(extra: impl Fn(usize) -> &'static str) -> String {
    widgets(extra).map(|widget| format!("---\n{widget}")).collect()
}

fn only(number: usize, extra: &'static str) -> impl Fn(usize) -> &'static str {
    move |own| if own == number { extra } else { "" }
}

#[track_caller]
fn assert_whole(imported: &Imported, first_line: usize, lines_each: usize) {
    let places: Vec<_> = (0..COUNT).map(|number| format!("input:{}", first_line + number * lines_each)).collect();
    assert_eq!(imported.places, places);
    let (spec, text) = (json!({"a": true, "b": 420, "c": "123e4567", "d": 1000}), format!("- {}\n", "x".repeat(300)));
    assert!(
        imported.objects.iter().all(|object| object["spec"] == json!({"parameters": spec, "enforcementAction": text}))
    );
}

#[test]
fn each_object_of_a_large_file_keeps_its_values_and_its_line() {
    let plain = |_| "";
    assert_whole(&import(list(plain)), 3, 7);
    assert_whole(&import(list(plain).replace('\n', "\r\n")), 3, 7);
    assert_whole(&import(format!("# Widgets\n---\nkind: List\nitems:\n{}", items("  ", plain))), 5, 7);
    assert_whole(&import(documents(plain)), 2, 8);
    assert_whole(&import(documents(plain).replace('\n', "\r\n")), 2, 8);
    let kindless = items("", plain).replace("kind: Widget", "size: 1");
    assert_whole(
        &import(format!("apiVersion: constraints.gatekeeper.sh/v1\nitems:\n{kindless}kind: WidgetList\n")),
        3,
        7,
    );
}

#[test]
fn an_alias_finds_its_anchor_in_an_earlier_piece() {
    let imported = import(list(|number| match number {
        150 => "shared: &shared [true]\n",
        390 => "shared: *shared\n",
        _ => "",
    }));
    assert_eq!((imported.objects.len(), &imported.named("w390")["shared"]), (COUNT, &json!([true])));
}

#[test]
fn an_error_names_its_line_wherever_it_is() {
    for number in [0, 200, COUNT - 1] {
        for (text, line) in
            [(list(only(number, "a: b: c\n")), 10 + 7 * number), (documents(only(number, "a: b: c\n")), 9 + 8 * number)]
        {
            let message = error("a.yaml", text);
            assert!(message.starts_with(&format!("a.yaml, line {line}: invalid YAML")), "{message}");
        }
    }
    let cut_short = error("a.yaml", format!("{OPENING}{}", items("", |_| "")));
    assert_eq!(cut_short, "a.yaml, line 1: the list has no `kind`, so the file may be cut short");
}

#[test]
fn what_only_looks_like_items_is_not_taken_for_them() {
    let all = items("", |_| "");
    let first = format!("{OPENING}- {{kind: Node, metadata: {{name: first}}}}\n");
    assert_eq!(import(format!("{first}others:\n{all}{CLOSING}")).names(), ["first"]);
    let own = import(format!("apiVersion: example.com/v1\nkind: Shelf\nmetadata: {{name: shelf}}\nitems:\n{all}"));
    assert_eq!(
        (own.names(), own.objects[0]["items"][COUNT - 1]["spec"]["parameters"]["a"].as_bool()),
        (vec!["shelf"], Some(true))
    );
}

#[test]
fn lists_and_documents_may_follow_one_another() {
    let (before, after) = (list(|_| ""), documents(|_| "").replace("name: w", "name: x"));
    assert_eq!(import(format!("{before}{after}")).objects.len(), 2 * COUNT);
    let imported = import(format!("{after}---\n{before}"));
    assert_eq!((imported.objects.len(), &imported.places[1]), (2 * COUNT, &format!("input:{}", 8 * COUNT + 11)));
}
