//! One module, in Rego v0 or v1.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::ops::Range;

use regorus::Source;
use regorus::unstable::{self as ast, Parser, Rule, RuleHead};

use super::{STACK, cause, repair, rewrite};

pub struct Module {
    pub package: Vec<String>,
    /// The first name in each rule's head, and the rule's place in `source`.
    rules: Vec<(String, Range<usize>)>,
    source: String,
    pub(super) rewritten: String,
    /// The names of the functions that it calls.
    pub(super) calls: BTreeSet<String>,
}

impl Module {
    /// The error is why it cannot be read.
    pub fn parse(text: &str) -> Result<Self, String> {
        stacker::maybe_grow(STACK, STACK, || {
            let source = repair::repaired(text)?;
            // Each dialect refuses what only the other has, so the one that parses is the right one.
            let tree = parse_as(&source, true).or_else(|_| parse_as(&source, false))?;
            let path = |refr| -> Result<Vec<String>, String> {
                let parts = Parser::get_path_ref_components(refr).map_err(cause)?;
                Ok(parts.iter().map(|part| part.text().to_owned()).collect())
            };
            let place = |rule: &Rule| {
                let (Rule::Default { refr, .. }
                | Rule::Spec {
                    head: RuleHead::Compr { refr, .. } | RuleHead::Set { refr, .. } | RuleHead::Func { refr, .. },
                    ..
                }) = rule;
                let name = refr.span().text().split(['.', '[']).next().unwrap_or_default().to_owned();
                (name, rule.span().start as usize..rule.span().end as usize)
            };
            let (rewritten, calls) = rewrite::module(&tree)?;
            let rules = tree.policy.iter().map(|rule| place(rule)).collect();
            Ok(Self { package: path(&tree.package.refr)?, rules, source, rewritten, calls })
        })
    }

    /// The text of each rule of that name.
    pub fn rules<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.places(name).filter_map(|place| self.source.get(place.clone()))
    }

    /// Its text, with one rule in place of all those of that name.
    pub fn replacing(&self, name: &str, rule: &str) -> String {
        let mut text = self.source.clone();
        self.places(name).rev().for_each(|place| text.replace_range(place.clone(), ""));
        format!("{}\n\n{rule}\n", text.trim_end())
    }

    /// Its rules without their comments.
    pub fn logic(&self) -> String {
        rewrite::without_meters(&self.rewritten)
    }

    fn places<'a>(&'a self, name: &'a str) -> impl DoubleEndedIterator<Item = &'a Range<usize>> {
        self.rules.iter().filter(move |(own, _)| own == name).map(|(_, place)| place)
    }
}

fn parse_as(text: &str, v1: bool) -> Result<ast::Module, String> {
    let source = Source::from_contents(String::new(), text.to_owned()).map_err(cause)?;
    let mut parser = Parser::new(&source).map_err(cause)?;
    parser.set_max_col(NonZeroU32::MAX);
    if v1 {
        parser.enable_rego_v1().map_err(cause)?;
    }
    // Without these the parser would write a warning to standard error.
    for keyword in ["contains", "every", "if", "in"] {
        parser.set_future_keyword(keyword, &None).map_err(cause)?;
    }
    parser.parse().map_err(cause)
}
