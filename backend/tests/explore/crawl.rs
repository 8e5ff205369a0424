//! Finds a server's pages by following their links.

use std::collections::{BTreeSet, VecDeque};

use regex::Regex;
use ureq::http::Response;
use url::Url;

use crate::server::Server;

/// What sets one kind of page apart from another: its path, its parameters, and the kind of entity that it is about.
fn kind(url: &Url) -> String {
    let path: Vec<&str> = url.path().split('/').take(4).collect();
    let parameter = |(key, value): (std::borrow::Cow<'_, str>, std::borrow::Cow<'_, str>)| match &*key {
        "name" | "view" => Some(format!("{key}={}", value.split(':').next().unwrap())),
        // These only vary a page that is already seen.
        "avoid" | "number" | "to" | "expand" | "fold" | "namespace" => None,
        _ => Some(key.into_owned()),
    };
    let parameters: BTreeSet<String> = url.query_pairs().filter_map(parameter).collect();
    format!("{path:?} {} {parameters:?}", url.path().matches('/').count())
}

/// The address of one page of each kind, and the server's answer.
pub fn pages(server: &Server) -> Vec<(String, Response<String>)> {
    let (link, root) = (Regex::new(r#"<a [^>]*?href="([^"]*)"[^>]*>"#).unwrap(), Url::parse(&server.url).unwrap());
    let (mut seen, mut waiting, mut pages) =
        (BTreeSet::from([kind(&root)]), VecDeque::from([root.clone()]), Vec::new());
    while let Some(url) = waiting.pop_front() {
        let page = server.get(&url[url::Position::BeforePath..url::Position::AfterQuery]);
        if page.status() == 200 && !page.body().starts_with("<!doctype html>") {
            continue;
        }
        for found in link.captures_iter(page.body()).filter(|found| !found[0].contains(" download")) {
            let next = url.join(&found[1].replace("&#38;", "&").replace("&amp;", "&")).unwrap();
            if next.origin() == root.origin() && seen.insert(kind(&next)) {
                waiting.push_back(next);
            }
        }
        pages.push((url.into(), page));
    }
    pages
}
