//! The source has no import cycle between files, and each layer uses only the layers below it.

mod imports;

use std::collections::{BTreeMap, BTreeSet};

use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;
use tempfile::TempDir;

use crate::program::project;
use imports::Import;

/// The folders of `backend/src`, lowest first.
const LAYERS: [&str; 21] = [
    "interrupt",
    "model",
    "redact",
    "authz",
    "usage",
    "platform",
    "scheduling",
    "admission",
    "operators",
    "import",
    "attack",
    "graph",
    "probe",
    "path",
    "analysis",
    "report",
    "live",
    "store",
    "app",
    "web",
    "cli",
];

/// The search takes steps that admission has already judged, and must not judge any itself.
const UNKNOWN_TO_THE_GRAPH: [&str; 2] = ["admission", "probe"];

/// Each cycle, as the imports that hold it together. A re-export is no part of one: what counts is the file that
/// defines an item.
fn cycles(imports: &BTreeSet<Import>) -> Vec<String> {
    let mut edges = BTreeMap::new();
    for import in imports.iter().filter(|import| !import.is_reexport) {
        edges.entry((import.from.as_str(), import.to.as_str())).or_insert(import);
    }
    let mut graph = DiGraph::<&str, ()>::new();
    let files: BTreeSet<&str> = edges.keys().flat_map(|&(from, to)| [from, to]).collect();
    let nodes: BTreeMap<_, _> = files.into_iter().map(|file| (file, graph.add_node(file))).collect();
    graph.extend_with_edges(edges.keys().map(|(from, to)| (nodes[from], nodes[to])));

    let mut cycles = Vec::new();
    for component in tarjan_scc(&graph).into_iter().filter(|component| component.len() > 1) {
        let is_inside = |file: &str| component.contains(&nodes[file]);
        let inside = edges.values().filter(|import| is_inside(&import.from) && is_inside(&import.to));
        cycles.push(inside.map(|import| describe(import)).collect::<Vec<_>>().join("\n"));
    }
    cycles.sort();
    cycles
}

/// The imports of a lower layer from a higher one, re-exports included.
fn against_the_layers(imports: &BTreeSet<Import>) -> Vec<String> {
    let rank = |layer: &str| {
        LAYERS.iter().position(|known| *known == layer).unwrap_or_else(|| panic!("add `{layer}` to the layers"))
    };
    let points_up = |import: &&Import| layers_used(import).any(|used| rank(used) > rank(layer_of(&import.from)));
    imports.iter().filter(|import| import.from != "lib.rs").filter(points_up).map(describe).collect()
}

fn admission_in_the_graph(imports: &BTreeSet<Import>) -> Vec<String> {
    let of_graph = imports.iter().filter(|import| layer_of(&import.from) == "graph");
    of_graph
        .filter(|import| layers_used(import).any(|used| UNKNOWN_TO_THE_GRAPH.contains(&used)))
        .map(describe)
        .collect()
}

/// The layer that defines the item, and the one through which the path names it.
fn layers_used(import: &Import) -> impl Iterator<Item = &str> {
    let named = import.path.strip_prefix("crate::").and_then(|rest| rest.split_once("::"));
    std::iter::once(layer_of(&import.to)).chain(named.map(|(layer, _)| layer))
}

fn layer_of(file: &str) -> &str {
    file.split(['/', '.']).next().unwrap()
}

fn describe(import: &Import) -> String {
    format!("{} uses {} ({})", import.from, import.to, import.path)
}

#[test]
fn the_source_has_no_import_cycle_and_keeps_its_layers() {
    let imports = imports::of_crate(project("backend/src").as_ref());
    for layer in LAYERS {
        assert!(imports.iter().any(|import| layer_of(&import.to) == layer), "nothing is seen to use `{layer}`");
    }
    let mut faults = Vec::new();
    faults.extend(cycles(&imports).iter().map(|cycle| format!("an import cycle:\n{cycle}\n")));
    faults.extend(against_the_layers(&imports).iter().map(|import| format!("against the layer order: {import}")));
    faults.extend(admission_in_the_graph(&imports).iter().map(|import| format!("the graph knows admission: {import}")));
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

/// The imports of a sound crate, with these files added or replaced.
fn imports_with(changed: &[(&str, &str)]) -> BTreeSet<Import> {
    let sound = [
        ("lib.rs", "mod admission; mod attack; mod graph; mod model; mod probe; pub use probe::run;"),
        ("model/mod.rs", "mod node; mod pod; pub use node::*; pub use pod::{Pod as Workload};"),
        ("model/node.rs", "pub struct Node;"),
        ("model/pod.rs", "use super::Node; pub struct Pod(Node);"),
        ("admission.rs", "pub struct Verdict(crate::model::Workload);"),
        ("attack.rs", "pub use crate::admission::Verdict;"),
        ("graph/mod.rs", "pub struct Graph;"),
        ("probe.rs", "use crate::graph; pub fn run(_: graph::Graph) {}"),
    ];
    let source = TempDir::new().unwrap();
    for (file, text) in sound.iter().chain(changed) {
        let path = source.path().join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    imports::of_crate(source.path())
}

#[test]
fn reexports_comments_strings_and_unit_tests_are_no_fault() {
    let node = r#"
        /// Unlike [`super::Workload`].
        pub struct Node;
        fn name() -> String { format!("crate::probe::run") }
        #[cfg(test)]
        mod tests { use crate::probe::run; use crate::model::Workload; }
    "#;
    let imports = imports_with(&[("model/node.rs", node)]);
    assert!(imports.iter().any(|import| describe(import) == "probe.rs uses graph/mod.rs (graph::Graph)"));
    assert_eq!([cycles(&imports), against_the_layers(&imports), admission_in_the_graph(&imports)].concat(), [""; 0]);
}

#[test]
fn a_cycle_is_found_however_its_path_is_written() {
    let cases = [
        ("use super::pod::Pod;", "super::pod::Pod"),
        ("use crate::model::{self, Workload};", "crate::model::Workload"),
        ("use crate::model; fn f(_: Vec<model::Workload>) {}", "model::Workload"),
        ("use super::*; fn f(_: Workload) {}", "Workload"),
        ("fn f() { super::Workload::new(); }", "super::Workload::new"),
        ("fn f() { vec![Some(..crate::model::Workload::new())]; }", "crate::model::Workload::new"),
        ("mod inner { type Alias = super::super::Workload; }", "super::super::Workload"),
    ];
    for (code, path) in cases {
        let imports = imports_with(&[("model/node.rs", &format!("pub struct Node; {code}"))]);
        let expected = format!("model/node.rs uses model/pod.rs ({path})\nmodel/pod.rs uses model/node.rs (Node)");
        assert_eq!(cycles(&imports), [expected], "{code}");
    }
}

#[test]
fn a_parent_that_calls_the_child_that_uses_it_is_a_cycle() {
    let parent = "mod search; pub use search::search; pub struct Graph; fn run() { search(Graph) }";
    let imports = imports_with(&[("graph/mod.rs", parent), ("graph/search.rs", "pub fn search(_: super::Graph) {}")]);
    let expected = "graph/mod.rs uses graph/search.rs (search)\ngraph/search.rs uses graph/mod.rs (super::Graph)";
    assert_eq!(cycles(&imports), [expected]);
}

#[test]
fn an_import_from_a_higher_layer_is_found() {
    let cases = [
        ("fn f() { crate::probe::run() }", "admission.rs uses probe.rs (crate::probe::run)"),
        ("pub use crate::graph::Graph;", "admission.rs uses graph/mod.rs (crate::graph::Graph)"),
    ];
    for (code, expected) in cases {
        let imports = imports_with(&[("admission.rs", &format!("pub struct Verdict; {code}"))]);
        assert_eq!(against_the_layers(&imports), [expected]);
    }
}

#[test]
fn the_graph_cannot_reach_admission_through_a_reexport() {
    let imports = imports_with(&[("graph/mod.rs", "pub struct Graph(crate::attack::Verdict);")]);
    assert_eq!(against_the_layers(&imports), [""; 0]);
    assert_eq!(admission_in_the_graph(&imports), ["graph/mod.rs uses admission.rs (crate::attack::Verdict)"]);
}
