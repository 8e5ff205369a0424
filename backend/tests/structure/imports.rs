//! Finds which source file uses which, by parsing the crate and resolving its paths.
//!
//! Code under `#[cfg(test)]` is left out, since a unit test may build its input with any layer.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::buffer::{Cursor, TokenBuffer};
use syn::visit::{self, Visit};
use syn::{Attribute, Item, UseTree};

/// A path such as `crate::model::Kind`, or a module's place in the crate.
type Segments = Vec<String>;

/// Re-exports and globs may refer to one another in a loop.
const MAX_INDIRECTIONS: usize = 8;

/// One file's use of an item that another file defines. Files are relative to the source folder.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Import {
    pub from: String,
    pub to: String,
    /// As it is written.
    pub path: String,
    /// It is a `pub use`, which only passes the item on.
    pub is_reexport: bool,
}

pub fn of_crate(source: &Path) -> BTreeSet<Import> {
    let mut tree = ModuleTree::default();
    tree.add_file(source, Vec::new(), "lib.rs".to_owned());
    let mut imports = BTreeSet::new();
    for (place, module) in &tree.modules {
        for (paths, is_reexport) in [(&module.used, false), (&module.reexported, true)] {
            for path in paths {
                if let Some(Target::Item(home)) = tree.resolve(place, path, MAX_INDIRECTIONS)
                    && home.file != module.file
                {
                    let path = path.join("::");
                    imports.insert(Import { from: module.file.clone(), to: home.file.clone(), path, is_reexport });
                }
            }
        }
    }
    imports
}

#[derive(Default)]
struct ModuleTree {
    modules: BTreeMap<Segments, Module>,
}

enum Target<'a> {
    Module(Segments),
    /// An item that this module defines.
    Item(&'a Module),
}

impl ModuleTree {
    fn add_file(&mut self, source: &Path, place: Segments, file: String) {
        let text = std::fs::read_to_string(source.join(&file)).unwrap_or_else(|error| panic!("{file}: {error}"));
        let syntax = syn::parse_file(&text).unwrap_or_else(|error| panic!("{file}: {error}"));
        self.add_module(source, place, file, &syntax.items);
    }

    fn add_module(&mut self, source: &Path, place: Segments, file: String, items: &[Item]) {
        let mut module = Module { file: file.clone(), ..Module::default() };
        for item in items {
            let (attributes, name) = attributes_and_name(item);
            if is_test_only(attributes) {
                continue;
            }
            let Item::Mod(child) = item else {
                module.defined.extend(name.map(ToString::to_string));
                module.visit_item(item);
                continue;
            };
            let child_place = [place.as_slice(), &[child.ident.to_string()]].concat();
            if let Some((_, items)) = &child.content {
                self.add_module(source, child_place, file.clone(), items);
            } else {
                let stem = child_place.join("/");
                let is_folder = source.join(&stem).join("mod.rs").exists();
                let child_file = if is_folder { format!("{stem}/mod.rs") } else { format!("{stem}.rs") };
                self.add_file(source, child_place, child_file);
            }
        }
        self.modules.insert(place, module);
    }

    /// What a path that is written in the module `start` names. It is absent for another crate's item or a local.
    fn resolve(&self, start: &Segments, path: &[String], indirections: usize) -> Option<Target<'_>> {
        let mut place = start.clone();
        for (index, segment) in path.iter().enumerate() {
            let target = match segment.as_str() {
                "crate" => Target::Module(Vec::new()),
                "self" => continue,
                "super" => Target::Module(place.split_last()?.1.to_vec()),
                name => match self.look_up(&place, name, index + 1 == path.len(), indirections) {
                    Some(target) => target,
                    None if index == 0 => return None,
                    // The crate compiles, so a macro in that module defines the name.
                    None => Target::Item(&self.modules[&place]),
                },
            };
            match target {
                Target::Module(next) => place = next,
                Target::Item(_) => return Some(target),
            }
        }
        Some(Target::Module(place))
    }

    fn look_up(&self, place: &Segments, name: &str, is_last: bool, indirections: usize) -> Option<Target<'_>> {
        let module = &self.modules[place];
        let child = [place.as_slice(), &[name.to_owned()]].concat();
        let has_child = self.modules.contains_key(&child);
        // A module and a function may share a name, and only the module can have a segment after it.
        if has_child && !is_last {
            return Some(Target::Module(child));
        }
        if module.defined.contains(name) {
            return Some(Target::Item(module));
        }
        let indirections = indirections.checked_sub(1)?;
        if let Some(original) = module.imported.get(name) {
            return self.resolve(place, original, indirections);
        }
        if has_child {
            return Some(Target::Module(child));
        }
        module.globs.iter().find_map(|glob| match self.resolve(place, glob, indirections.min(1))? {
            Target::Module(source) => self.look_up(&source, name, is_last, indirections),
            Target::Item(_) => None,
        })
    }
}

fn attributes_and_name(item: &Item) -> (&[Attribute], Option<&syn::Ident>) {
    match item {
        Item::Const(item) => (&item.attrs, Some(&item.ident)),
        Item::Enum(item) => (&item.attrs, Some(&item.ident)),
        Item::Fn(item) => (&item.attrs, Some(&item.sig.ident)),
        Item::Impl(item) => (&item.attrs, None),
        Item::Macro(item) => (&item.attrs, item.ident.as_ref()),
        Item::Mod(item) => (&item.attrs, None),
        Item::Static(item) => (&item.attrs, Some(&item.ident)),
        Item::Struct(item) => (&item.attrs, Some(&item.ident)),
        Item::Trait(item) => (&item.attrs, Some(&item.ident)),
        Item::Type(item) => (&item.attrs, Some(&item.ident)),
        Item::Use(item) => (&item.attrs, None),
        _ => (&[], None),
    }
}

fn is_test_only(attributes: &[Attribute]) -> bool {
    let mut conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    conditions.any(|condition| condition.parse_args::<syn::Ident>().is_ok_and(|name| name == "test"))
}

#[derive(Default)]
struct Module {
    file: String,
    defined: BTreeSet<String>,
    /// The path that each name of a `use` stands for.
    imported: BTreeMap<String, Segments>,
    globs: Vec<Segments>,
    /// The paths in its code and in its private `use` declarations.
    used: BTreeSet<Segments>,
    reexported: BTreeSet<Segments>,
}

impl Module {
    fn add_use(&mut self, mut path: Segments, tree: &UseTree, is_public: bool) {
        let (original, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(path, &step.tree, is_public);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.add_use(path.clone(), tree, is_public);
                }
                return;
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(leaf) => (&leaf.ident, None),
            UseTree::Rename(leaf) => (&leaf.ident, Some(leaf.rename.to_string())),
        };
        if original != "self" {
            path.push(original.to_string());
        }
        self.imported.insert(alias.unwrap_or_else(|| path.last().unwrap().clone()), path.clone());
        if is_public { &mut self.reexported } else { &mut self.used }.insert(path);
    }

    /// A single word in lower case is most likely a local, unless it is called.
    fn add_path(&mut self, path: Segments, is_called: bool) {
        if is_called || path.len() > 1 || path[0].starts_with(char::is_uppercase) {
            self.used.insert(path);
        }
    }

    /// The arguments of macros and attributes are not parsed, so their paths are found token by token.
    fn add_paths_among_tokens(&mut self, mut cursor: Cursor<'_>) {
        while let Some((_, after_token)) = cursor.token_tree() {
            if let Some((inside, ..)) = cursor.any_group() {
                self.add_paths_among_tokens(inside);
                cursor = after_token;
            } else if let Some((first, mut rest)) = cursor.ident() {
                let mut path = vec![first.to_string()];
                while let Some((segment, after)) = after_punctuation(rest, "::").and_then(Cursor::ident) {
                    path.push(segment.to_string());
                    rest = after;
                }
                self.add_path(path, rest.any_group().is_some());
                cursor = rest;
            } else if let Some((_, after_member)) = after_punctuation(cursor, ".").and_then(Cursor::ident) {
                cursor = after_member;
            } else {
                cursor = after_punctuation(cursor, "..").unwrap_or(after_token);
            }
        }
    }
}

fn after_punctuation<'a>(mut cursor: Cursor<'a>, expected: &str) -> Option<Cursor<'a>> {
    for character in expected.chars() {
        (_, cursor) = cursor.punct().filter(|(found, _)| found.as_char() == character)?;
    }
    Some(cursor)
}

fn segments(path: &syn::Path) -> Segments {
    path.segments.iter().map(|segment| segment.ident.to_string()).collect()
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(Vec::new(), &item.tree, !matches!(item.vis, syn::Visibility::Inherited));
    }

    fn visit_impl_item_fn(&mut self, method: &syn::ImplItemFn) {
        if !is_test_only(&method.attrs) {
            visit::visit_impl_item_fn(self, method);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.add_path(segments(path), false);
        visit::visit_path(self, path);
    }

    fn visit_expr_call(&mut self, call: &syn::ExprCall) {
        if let syn::Expr::Path(function) = &*call.func {
            self.add_path(segments(&function.path), true);
        }
        visit::visit_expr_call(self, call);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.add_path(segments(&call.path), true);
        self.add_paths_among_tokens(TokenBuffer::new2(call.tokens.clone()).begin());
    }

    fn visit_meta_list(&mut self, attribute: &syn::MetaList) {
        self.add_paths_among_tokens(TokenBuffer::new2(attribute.tokens.clone()).begin());
    }
}
