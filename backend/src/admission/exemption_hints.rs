//! What the text of a policy suggests, without evaluating it: the exemptions that it has, and the fields that it writes.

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
    /// A dot stands before it.
    selected: bool,
    /// A colon stands after it.
    keyed: bool,
}

fn tokens(logic: &str) -> Vec<Token<'_>> {
    let found = TOKEN.iter().flat_map(|token| token.find_iter(logic));
    let tokens = found.map(|found| Token {
        text: found.as_str().trim_matches(['"', '\'']),
        quoted: found.as_str().starts_with(['"', '\'']),
        selected: logic[..found.start()].trim_end_matches('?').ends_with('.'),
        keyed: logic[found.end()..].starts_with(':'),
    });
    tokens.collect()
}

/// The quoted texts that could be a name, a label or an image.
fn literals<'a>(tokens: &[Token<'a>]) -> impl Iterator<Item = &'a str> {
    let plain = |text: &str| text.bytes().all(|next| next.is_ascii_alphanumeric() || b"-_./:@*".contains(&next));
    let usable = move |token: &&Token<'a>| token.quoted && !token.keyed && !token.text.is_empty() && plain(token.text);
    tokens.iter().filter(usable).map(|token| token.text)
}

/// A whole name from one that may be a prefix, a suffix or a wildcard.
pub fn completed(part: &str) -> String {
    let filler = |needed: bool| if needed { "x" } else { "" };
    let (before, after) = (part.starts_with(['-', '.']), part.ends_with(['-', '.', '/', ':']));
    format!("{}{}{}", filler(before), part.replace('*', "x"), filler(after))
}

/// The labels, annotations, names and images that CEL, Rego or parameters in JSON compare a request with.
pub fn exemptions(logic: &str) -> Vec<Exemption> {
    let tokens = tokens(logic);
    let mut hints = Vec::new();
    for (at, token) in tokens.iter().enumerate().filter(|(_, token)| !token.text.contains(' ')) {
        let (before, after) =
            (&tokens[at.saturating_sub(4)..at], &tokens[at + 1..tokens.len().min(at + 1 + MAX_DISTANCE)]);
        let word = token.text.to_ascii_lowercase();
        let found = if word.contains("label") || word.contains("annotation") {
            metadata_entries(&word, before, after)
        } else if ["image", "repo", "registr"].iter().any(|part| word.contains(part)) && (!token.quoted || token.keyed)
        {
            literals(after).take(3).map(|image| Exemption::Image(completed(image))).collect()
        } else if word == "name" && token.selected {
            let of_object = before.last().is_some_and(|last| ["metadata", "request", "review"].contains(&last.text));
            let exemption = if of_object { Exemption::Name } else { Exemption::ContainerName };
            literals(&after[..after.len().min(2)]).take(1).map(|name| exemption(completed(name))).collect()
        } else {
            Vec::new()
        };
        for hint in found {
            if hints.len() < MAX_HINTS && !hints.contains(&hint) {
                hints.push(hint);
            }
        }
    }
    hints
}

/// The key is selected as a field, or follows as text, or stands before `in`.
fn metadata_entries(word: &str, before: &[Token<'_>], after: &[Token<'_>]) -> Vec<Exemption> {
    let methods = ["all", "exists", "filter", "hasValue", "map", "orValue", "size", "value"];
    let field = after.first().filter(|next| next.selected && !methods.contains(&next.text)).map(|next| next.text);
    let tested = before.windows(2).find(|pair| pair[0].quoted && pair[1].text == "in").map(|pair| pair[0].text);
    let Some(key) = field.or(tested).or_else(|| literals(&after[..after.len().min(3)]).next()) else {
        return Vec::new();
    };
    let values = literals(after).filter(|value| *value != key && !value.contains(['/', ':', '*'])).take(2);
    let values = values.chain(["true"]).map(str::to_owned);
    if before.iter().any(|token| token.text == "namespaceObject") {
        let edits = values.map(Some).chain([None]).map(|value| BTreeMap::from([(key.to_owned(), value)]));
        return edits.filter(|_| word.contains("label")).map(Exemption::NamespaceLabels).collect();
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

/// The fields that a mutation names: before a colon, in a JSON pointer, or after a dot in a path.
pub fn written_fields(text: &str, is_path: bool) -> Vec<String> {
    let tokens = tokens(text);
    let named = tokens.iter().flat_map(|token| match token.text.strip_prefix('/') {
        Some(pointer) => pointer.split('/').collect(),
        None if token.keyed != is_path => vec![token.text],
        None => Vec::new(),
    });
    let is_field = |name: &&str| name.starts_with(char::is_alphabetic) && !OUTER.contains(name);
    let mut fields: Vec<String> = named.filter(is_field).map(str::to_owned).collect();
    fields.sort();
    fields.dedup();
    fields
}
