//! Keeps a long list short: by pages, by classes of like rows, or by counting the rest.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::error::WebError;

pub const PAGE_SIZE: usize = 100;
/// How many items a [`Truncated`] has before it only counts the rest.
const LISTED: usize = 50;

/// The first few of a list.
pub struct Truncated<T> {
    pub items: Vec<T>,
    pub more: usize,
}

impl<T> FromIterator<T> for Truncated<T> {
    fn from_iter<I: IntoIterator<Item = T>>(all: I) -> Self {
        let mut all = all.into_iter();
        Self { items: all.by_ref().take(LISTED).collect(), more: all.count() }
    }
}

pub struct Page<T> {
    pub items: Vec<T>,
    pub total: usize,
    /// Counted from 1.
    pub number: usize,
    pub count: usize,
    /// The address of the whole list, if this is one class of it.
    pub whole: Option<String>,
    /// The request's query without its page number.
    query: String,
}

impl<T> Page<T> {
    /// Takes the page that the query asks for, and makes only its items.
    pub fn new<S>(all: Vec<S>, query: Option<&str>, item: impl FnMut(S) -> T) -> Self {
        Self::sized(PAGE_SIZE, all, query, item)
    }

    pub fn sized<S>(size: usize, all: Vec<S>, query: Option<&str>, item: impl FnMut(S) -> T) -> Self {
        let (asked, query) = take_number(query.unwrap_or_default(), "page=");
        let (total, count) = (all.len(), all.len().div_ceil(size).max(1));
        let number = asked.unwrap_or(1).clamp(1, count);
        let items = all.into_iter().skip((number - 1) * size).take(size).map(item).collect();
        Self { items, total, number, count, whole: None, query }
    }

    pub fn url(&self, number: usize) -> String {
        format!("?{}page={number}", self.query)
    }
}

/// A row, which may stand for others that are like it.
pub struct Class<T> {
    pub first: T,
    pub others: usize,
    /// Lists them all.
    pub url: String,
}

impl<T> Page<Class<T>> {
    /// If the list is longer than a page, the rows with the same `likeness` fold into their first, where they are at
    /// least a `crowd`. The query's `like` opens one such class, by the place of that row in the list.
    pub fn folded<S, K: Eq + Hash>(
        min_rows: usize,
        all: Vec<S>,
        query: Option<&str>,
        fold_key: impl Fn(&S) -> Option<K>,
        mut item: impl FnMut(S) -> T,
    ) -> Self {
        let (like, rest) = take_number(&take_number(query.unwrap_or_default(), "page=").1, "like=");
        let keys: Vec<Option<K>> = all.iter().map(fold_key).collect();
        let opened = like.and_then(|place| keys.get(place)?.as_ref());
        let mut classes: FxHashMap<&K, (usize, usize)> = FxHashMap::default();
        for (place, key) in keys.iter().enumerate().filter(|_| opened.is_none() && keys.len() > PAGE_SIZE) {
            key.iter().for_each(|key| classes.entry(key).or_insert((place, 0)).1 += 1);
        }
        let listed =
            all.into_iter().enumerate().filter(|(place, _)| opened.is_none() || keys[*place].as_ref() == opened);
        let rows = listed.filter_map(|(place, row)| match keys[place].as_ref().and_then(|key| classes.get(key)) {
            Some(&(first, size)) if size >= min_rows => (place == first).then_some((place, row, size - 1)),
            _ => Some((place, row, 0)),
        });
        let rows: Vec<_> = rows.collect();
        let total = rows.iter().map(|(.., others)| others + 1).sum();
        let class = |(place, row, others)| Class { first: item(row), others, url: format!("?{rest}like={place}") };
        Self { total, whole: opened.map(|_| format!("?{rest}")), ..Self::new(rows, query, class) }
    }
}

/// The number that follows `key`, and the rest of the query with an `&` after each pair.
fn take_number(query: &str, key: &str) -> (Option<usize>, String) {
    let pairs = query.split('&').filter(|pair| !pair.is_empty());
    let number = pairs.clone().filter_map(|pair| pair.strip_prefix(key)).next_back().and_then(|n| n.parse().ok());
    (number, pairs.filter(|pair| !pair.starts_with(key)).map(|pair| format!("{pair}&")).collect())
}

/// The filter of a list that has only a search box.
#[derive(Deserialize)]
pub struct TextFilter {
    #[serde(default)]
    pub q: String,
}

/// Reads a page's filters. A form sends those that are not set as empty fields.
pub fn filters<T: DeserializeOwned>(query: Option<&str>) -> Result<T, WebError> {
    let set: Vec<&str> = query.unwrap_or_default().split('&').filter(|pair| !pair.ends_with('=')).collect();
    serde_urlencoded::from_str(&set.join("&")).map_err(WebError::bad_request)
}
