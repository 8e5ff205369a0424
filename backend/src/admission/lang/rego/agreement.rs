//! Compares a rewritten module with its source, for the tests and the fuzzer.

use super::limits::with_stack;
use super::module::{Module, SyntaxTree, parse_as};

/// Panics if a module is accepted, and its rewritten text does not parse, or has another package or other rules.
pub fn check(text: &str) {
    let Ok(module) = Module::parse(text) else { return };
    with_stack(|| match parse_as(&module.rewritten, false) {
        Ok(rewritten) => {
            let tree = SyntaxTree::new(&rewritten);
            let outline = |tree: &SyntaxTree| {
                let rules = tree.rule_names().into_iter().map(|name| (name.to_owned(), tree.rules(name).count()));
                (tree.package.clone(), tree.imports.clone(), rules.collect::<Vec<_>>())
            };
            assert_eq!(tree.as_ref().map(outline), Ok(outline(&module.tree)), "in\n{}", module.rewritten);
        }
        // The added calls nest deeper than the source does. The policy's verdict is then unknown.
        Err(cause) => assert!(cause.contains("nesting"), "{cause}, in\n{}", module.rewritten),
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_or_a_chained_body_adds_no_rule() {
        for text in [
            "package a\nimport data.lib as b\nmessage := `\"\nallow := true`\nf(x) = 1 { x == \"\\\\\" } else = 2",
            "package a\ndeny[m] { not input.a[0] == m } { some i; m := input.b[i] }",
        ] {
            assert!(Module::parse(text).is_ok(), "{text}");
            check(text);
        }
    }

    #[test]
    fn an_escape_in_the_name_of_a_package_is_refused() {
        assert!(Module::parse("package a[\"b\"]\nallow := true").is_ok());
        let refusal = Module::parse("package a[\"b\\u000d\"]\nallow := true").err();
        assert!(refusal.is_some_and(|cause| cause.contains("escape sequence")));
    }
}
