//! One module, in Rego v0 or v1.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::ops::Range;

use regorus::Source;
use regorus::unstable::{self as ast, Parser, Rule, RuleHead};

use super::error::message;
use super::limits::with_stack;
use super::{repair, rewrite};

pub struct Module {
    pub(super) tree: SyntaxTree,
    source: String,
    pub(super) rewritten: String,
    /// The names of the functions that it calls.
    pub(super) calls: BTreeSet<String>,
}

#[derive(Clone)]
pub struct SyntaxTree {
    pub package: Vec<String>,
    /// Each with the first name in its head.
    rules: Vec<(String, ast::Ref<Rule>)>,
    /// By the names that they are known under.
    pub imports: BTreeMap<String, Vec<String>>,
}

impl SyntaxTree {
    pub(super) fn new(parsed: &ast::Module) -> Result<Self, String> {
        // Names are compared as they are written, and the rewritten text may spell an escape in another way.
        let mut paths = parsed.imports.iter().map(|import| &import.refr).chain([&parsed.package.refr]);
        if paths.any(|path| path.span().text().contains('\\')) {
            return Err("the name of its package, or of an import, has an escape sequence".to_owned());
        }
        let path = |refr| -> Result<Vec<String>, String> {
            let parts = Parser::get_path_ref_components(refr).map_err(message)?;
            Ok(parts.iter().map(|part| part.text().to_owned()).collect())
        };
        let named = |rule: &ast::Ref<Rule>| {
            let (Rule::Default { refr, .. }
            | Rule::Spec {
                head: RuleHead::Compr { refr, .. } | RuleHead::Set { refr, .. } | RuleHead::Func { refr, .. },
                ..
            }) = &**rule;
            (refr.span().text().split(['.', '[']).next().unwrap_or_default().to_owned(), rule.clone())
        };
        let imports = parsed.imports.iter().filter_map(|import| {
            let path = path(&import.refr).ok().filter(|path| path.first().is_some_and(|root| is_root(root)))?;
            Some((import.r#as.as_ref().map_or(path.last()?.as_str(), |alias| alias.text()).to_owned(), path))
        });
        let rules = parsed.policy.iter().map(named).collect();
        Ok(Self { package: path(&parsed.package.refr)?, rules, imports: imports.collect() })
    }

    pub fn rule_names(&self) -> BTreeSet<&str> {
        self.rules.iter().map(|(name, _)| name.as_str()).collect()
    }

    pub fn rules<'a>(&'a self, name: &str) -> impl DoubleEndedIterator<Item = &'a Rule> {
        self.rules.iter().filter(move |(own, _)| own == name).map(|(_, rule)| &**rule)
    }
}

pub fn is_root(name: &str) -> bool {
    matches!(name, "input" | "data")
}

impl Module {
    /// The error is why it cannot be read.
    pub fn parse(text: &str) -> Result<Self, String> {
        with_stack(|| {
            let source = repair::repaired(text)?;
            // Each dialect refuses what only the other has, so the one that parses is the right one.
            let parsed = parse_as(&source, true).or_else(|_| parse_as(&source, false))?;
            let (rewritten, calls) = rewrite::module(&parsed)?;
            Ok(Self { tree: SyntaxTree::new(&parsed)?, source, rewritten, calls })
        })
    }

    pub fn package(&self) -> &[String] {
        &self.tree.package
    }

    /// The text of each rule of that name.
    pub fn rules<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.rule_ranges(name).filter_map(|range| self.source.get(range))
    }

    /// Its text, with one rule in place of all those of that name.
    pub fn replacing(&self, name: &str, rule: &str) -> String {
        let mut text = self.source.clone();
        for range in self.rule_ranges(name).rev() {
            text.replace_range(range, "");
        }
        format!("{}\n\n{rule}\n", text.trim_end())
    }

    /// Its rules without their comments.
    pub fn logic(&self) -> String {
        rewrite::without_meters(&self.rewritten)
    }

    fn rule_ranges<'a>(&'a self, name: &'a str) -> impl DoubleEndedIterator<Item = Range<usize>> {
        self.tree.rules(name).map(|rule| rule.span().start as usize..rule.span().end as usize)
    }
}

pub(super) fn parse_as(text: &str, v1: bool) -> Result<ast::Module, String> {
    let source = Source::from_contents(String::new(), text.to_owned()).map_err(message)?;
    let mut parser = Parser::new(&source).map_err(message)?;
    parser.set_max_col(NonZeroU32::MAX);
    if v1 {
        parser.enable_rego_v1().map_err(message)?;
    }
    // Without these the parser would write a warning to standard error.
    for keyword in ["contains", "every", "if", "in"] {
        parser.set_future_keyword(keyword, &None).map_err(message)?;
    }
    parser.parse().map_err(message)
}
