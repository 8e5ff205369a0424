//! The rules of a program's modules, by their paths under `data`.

use std::collections::BTreeMap;

use regorus::unstable::{Rule, RuleHead};

use super::module::{SyntaxTree, is_root};

pub struct Packages {
    trees: Vec<SyntaxTree>,
    /// For each rule's path, the positions in `trees` of the modules that define it.
    defined_in: BTreeMap<Vec<String>, Vec<usize>>,
}

impl Packages {
    pub fn new(trees: Vec<SyntaxTree>) -> Self {
        let mut defined_in: BTreeMap<Vec<String>, Vec<usize>> = BTreeMap::new();
        for (position, tree) in trees.iter().enumerate() {
            for name in tree.rule_names() {
                defined_in.entry(rule_path(tree, name)).or_default().push(position);
            }
        }
        Self { trees, defined_in }
    }

    /// The path that a name stands for in a module, if it is a rule of the package, an import, `input` or `data`.
    pub fn resolve(&self, tree: &SyntaxTree, name: &str) -> Option<Vec<String>> {
        let rule = rule_path(tree, name);
        if self.is_rule(&rule) {
            return Some(rule);
        }
        tree.imports.get(name).cloned().or_else(|| is_root(name).then(|| vec![name.to_owned()]))
    }

    /// The path that a reference stands for, which is given as a name and its keys.
    pub fn resolve_path(&self, tree: &SyntaxTree, reference: &[&str]) -> Option<Vec<String>> {
        let (name, keys) = reference.split_first()?;
        let mut path = self.resolve(tree, name)?;
        path.extend(keys.iter().map(|&key| key.to_owned()));
        Some(path)
    }

    /// The path of the rule that the path leads through, and the keys after it.
    pub fn split_at_rule<'p>(&self, path: &'p [String]) -> Option<(&'p [String], &'p [String])> {
        (1..=path.len()).map(|length| path.split_at(length)).find(|(rule, _)| self.is_rule(rule))
    }

    /// Every path here starts with `data` or `input`.
    pub fn is_rule(&self, path: &[String]) -> bool {
        self.defined_in.contains_key(path)
    }

    /// Whether the path is a package's, or leads to one.
    pub fn has_package_under(&self, path: &[String]) -> bool {
        let Some((root, keys)) = path.split_first() else { return false };
        root == "data" && self.trees.iter().any(|tree| tree.package.starts_with(keys))
    }

    /// Each definition of a rule, with its module.
    pub fn definitions(&self, path: &[String]) -> Vec<(&SyntaxTree, &Rule)> {
        let (Some(positions), Some(name)) = (self.defined_in.get(path), path.last()) else { return Vec::new() };
        let trees = positions.iter().map(|&position| &self.trees[position]);
        trees.flat_map(|tree| tree.rules(name).map(move |rule| (tree, rule))).collect()
    }

    /// The number of parameters, if the rule is a function.
    pub fn arity(&self, path: &[String]) -> Option<usize> {
        self.definitions(path).into_iter().find_map(|(_, rule)| match rule {
            Rule::Spec { head: RuleHead::Func { args, .. }, .. } => Some(args.len()),
            _ => None,
        })
    }
}

fn rule_path(tree: &SyntaxTree, name: &str) -> Vec<String> {
    [&["data".to_owned()], &tree.package[..], &[name.to_owned()]].concat()
}
