//! Uses a server as people would: follows its links, searches, and asks for paths. No address is asked for twice.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use regex::Regex;
use url::Url;

use crate::Result;
use crate::server::Server;

pub const OVERVIEW: &str = "/snapshots/1";
/// Each round asks for one more address of each kind.
const ROUNDS: usize = 20;
/// This page makes a plan, which has a target of its own. It is asked for once, and last.
const FIX: &str = "/fix";

pub struct Visit {
    pub kind: String,
    pub seconds: f64,
    pub bytes: usize,
}

/// The route after the snapshot's, and for `/about` the kind of thing that it shows.
fn kind(url: &Url) -> String {
    let route = url.path().replacen(OVERVIEW, "", 1);
    match url.query_pairs().find(|(key, _)| key == "name") {
        Some((_, name)) => format!("{route}?name={}:", name.split(':').next().unwrap_or_default()),
        None if route.starts_with("/nodes/") => "/nodes/NAME".to_owned(),
        None if route.is_empty() => "overview".to_owned(),
        None => route,
    }
}

/// `route` is under the snapshot's.
pub fn address(server: &Server<'_>, route: &str, query: &[(&str, &str)]) -> Result<Url> {
    Ok(Url::parse_with_params(server.root.join(&format!("{OVERVIEW}{route}"))?.as_str(), query)?)
}

/// What is typed rather than clicked.
fn typed(server: &Server<'_>, footholds: &[String], rng: &mut Rng) -> Result<Vec<Url>> {
    let mut addresses = Vec::new();
    for _ in 0..ROUNDS {
        let Some((from, to)) = rng.choice(footholds).zip(rng.choice(footholds)) else { break };
        let name = from.rsplit([':', '/']).next().unwrap_or_default();
        let begun: String = name.chars().take(rng.usize(2..10)).collect();
        let api = server.root.join(&format!("/api/v1{OVERVIEW}/paths"))?;
        addresses.extend([
            address(server, "/search", &[("q", name)])?,
            address(server, "/search/suggestions", &[("q", &begun)])?,
            address(server, "/path", &[("from", from), ("to", to)])?,
            Url::parse_with_params(api.as_str(), [("from", from)])?,
        ]);
    }
    Ok(addresses)
}

pub fn browse(server: &Server<'_>, footholds: &[String], seed: u64) -> Result<Vec<Visit>> {
    let (link, mut rng) = (Regex::new(r#"<a [^>]*?href="([^"]*)"[^>]*>"#)?, Rng::with_seed(seed));
    let mut found = typed(server, footholds, &mut rng)?;
    found.extend([server.root.clone(), server.root.join(OVERVIEW)?]);
    let (mut seen, mut waiting) = (BTreeSet::new(), BTreeMap::<String, Vec<Url>>::new());
    let mut visits = Vec::new();
    let mut visit = |url: &Url| -> Result<String> {
        let answer = server.get(url)?;
        visits.push(Visit { kind: kind(url), seconds: answer.seconds, bytes: answer.body.len() });
        Ok(answer.body)
    };
    for _ in 0..ROUNDS {
        for mut url in found.drain(..) {
            url.set_fragment(None);
            if url.origin() == server.root.origin() && kind(&url) != FIX && seen.insert(url.clone()) {
                waiting.entry(kind(&url)).or_default().push(url);
            }
        }
        for urls in waiting.values_mut().filter(|urls| !urls.is_empty()) {
            let url = urls.swap_remove(rng.usize(..urls.len()));
            for anchor in link.captures_iter(&visit(&url)?).filter(|anchor| !anchor[0].contains(" download")) {
                found.push(url.join(&anchor[1].replace("&#38;", "&").replace("&amp;", "&"))?);
            }
        }
    }
    visit(&address(server, FIX, &[])?)?;
    Ok(visits)
}
