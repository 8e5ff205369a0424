//! What the text of a policy suggests, without evaluating it: the exemptions that it has, and the fields that it
//! writes.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;

use super::partial::{Example, Pattern, example};
use super::policy::Exemption;
use crate::model::Labels;

/// Each hint is tried, so there are only so many.
const MAX_HINTS: usize = 40;
/// How many tokens away from a field's name the text that it is compared with may stand.
const MAX_DISTANCE: usize = 12;
/// Fields that only lead to others.
const OUTER: [&str; 9] = [
    "containers",
    "initContainers",
    "ephemeralContainers",
    "jobTemplate",
    "metadata",
    "name",
    "securityContext",
    "spec",
    "template",
];

static TOKEN: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|'[^'\n]*'|[A-Za-z_][0-9A-Za-z_]*"#).ok());

#[derive(Clone, Copy)]
struct Token<'a> {
    text: &'a str,
    quoted: bool,
    after_dot: bool,
    before_colon: bool,
}

fn tokens(logic: &str) -> Vec<Token<'_>> {
    let found = TOKEN.iter().flat_map(|token| token.find_iter(logic));
    let tokens = found.map(|found| Token {
        text: found.as_str().trim_matches(['"', '\'']),
        quoted: found.as_str().starts_with(['"', '\'']),
        after_dot: logic[..found.start()].trim_end_matches('?').ends_with('.'),
        before_colon: logic[found.end()..].starts_with(':'),
    });
    tokens.collect()
}

/// The quoted texts that could be a name, a label or an image.
fn literals<'a>(tokens: &[Token<'a>]) -> impl Iterator<Item = &'a str> {
    let plain = |text: &str| text.bytes().all(|next| next.is_ascii_alphanumeric() || b"-_./:@*".contains(&next));
    let usable =
        move |token: &&Token<'a>| token.quoted && !token.before_colon && !token.text.is_empty() && plain(token.text);
    tokens.iter().filter(usable).map(|token| token.text)
}

/// A whole name from one that may be a prefix, a suffix or a wildcard.
pub fn completed(part: &str) -> String {
    let filler = |needed: bool| if needed { "x" } else { "" };
    let before = filler(part.starts_with(['-', '.']));
    let after = filler(part.ends_with(['-', '.', '/', ':']));
    format!("{before}{}{after}", part.replace('*', "x"))
}

/// The labels, annotations, names and images that CEL, Rego or parameters in JSON compare a request with.
pub fn exemptions(logic: &str) -> Vec<Exemption> {
    let tokens = tokens(logic);
    let mut hints = Vec::new();
    for (at, token) in tokens.iter().enumerate().filter(|(_, token)| !token.text.contains(' ')) {
        let before = &tokens[at.saturating_sub(4)..at];
        let after = &tokens[at + 1..tokens.len().min(at + 1 + MAX_DISTANCE)];
        for hint in hints_at(token, before, after) {
            if hints.len() < MAX_HINTS && !hints.contains(&hint) {
                hints.push(hint);
            }
        }
    }
    hints
}

/// If the token names a field that an exemption can set, the values that the nearby tokens suggest for it.
fn hints_at(token: &Token<'_>, before: &[Token<'_>], after: &[Token<'_>]) -> Vec<Exemption> {
    let word = token.text.to_ascii_lowercase();
    if word.contains("label") || word.contains("annotation") {
        return metadata_entries(&word, before, after);
    }
    let is_field_name = !token.quoted || token.before_colon;
    if is_field_name && ["image", "repo", "registr"].iter().any(|part| word.contains(part)) {
        return literals(after).take(3).map(|image| Exemption::Image(completed(image))).collect();
    }
    if word == "name" && token.after_dot {
        let of_object = before.last().is_some_and(|last| ["metadata", "request", "review"].contains(&last.text));
        let exemption = if of_object { Exemption::Name } else { Exemption::ContainerName };
        return literals(&after[..after.len().min(2)]).take(1).map(|name| exemption(completed(name))).collect();
    }
    Vec::new()
}

/// The labels or annotations to try. The key is written as in `labels.key`, `"key" in labels` or `labels["key"]`.
fn metadata_entries(word: &str, before: &[Token<'_>], after: &[Token<'_>]) -> Vec<Exemption> {
    let methods = ["all", "exists", "filter", "hasValue", "map", "orValue", "size", "value"];
    let field = after.first().filter(|next| next.after_dot && !methods.contains(&next.text)).map(|next| next.text);
    let tested = before.windows(2).find(|pair| pair[0].quoted && pair[1].text == "in").map(|pair| pair[0].text);
    let Some(key) = field.or(tested).or_else(|| literals(&after[..after.len().min(3)]).next()) else {
        return Vec::new();
    };
    let values = literals(after).filter(|value| *value != key && !value.contains(['/', ':', '*'])).take(2);
    let values = values.chain(["true"]).map(str::to_owned);
    if before.iter().any(|token| token.text == "namespaceObject") {
        if !word.contains("label") {
            return Vec::new();
        }
        let edits = values.map(Some).chain([None]).map(|value| BTreeMap::from([(key.to_owned(), value)]));
        return edits.map(Exemption::NamespaceLabels).collect();
    }
    let exemption = if word.contains("label") { Exemption::Labels } else { Exemption::Annotations };
    values.map(|value| exemption(Labels::from([(key.to_owned(), value)]))).collect()
}

/// For each quoted text, a value of the `domain` that it would match as a wildcard, and one as a regular expression.
pub fn texts_like_literals(policy: &str, domain: &str) -> IndexSet<String> {
    const MAX_LITERALS: usize = 1_000;
    const MAX_LENGTH: usize = 63;
    let text = policy.replace(r"\\", r"\");
    let quoted = text.split(['"', '\'']).map(|piece| piece.trim_end_matches('\\'));
    let is_usable = |piece: &&str| (2..=MAX_LENGTH).contains(&piece.len()) && !piece.contains(' ');
    let literals: IndexSet<&str> = quoted.filter(is_usable).collect();
    let patterns =
        literals.into_iter().take(MAX_LITERALS).flat_map(|piece| [Pattern::wildcard(piece), Pattern::regex(piece)]);
    let value_like = |pattern| match example(&[(pattern, true), (Pattern::regex(domain), true)]) {
        Example::Found(value) if value.len() <= MAX_LENGTH => Some(value),
        _ => None,
    };
    patterns.filter_map(value_like).collect()
}

/// The fields that a mutation names: the parts of each JSON pointer, and the keys before a colon. If the text
/// `is_path`, such as `spec.containers[name: *].image`, it is the words that do not stand before a colon.
pub fn written_fields(text: &str, is_path: bool) -> Vec<String> {
    let tokens = tokens(text);
    let named = tokens.iter().flat_map(|token| match token.text.strip_prefix('/') {
        Some(pointer) => pointer.split('/').collect(),
        None if token.before_colon != is_path => vec![token.text],
        None => Vec::new(),
    });
    let is_field = |name: &&str| name.starts_with(char::is_alphabetic) && !OUTER.contains(name);
    let mut fields: Vec<String> = named.filter(is_field).map(str::to_owned).collect();
    fields.sort();
    fields.dedup();
    fields
}
