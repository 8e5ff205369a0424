//! Keeps a long list short: with pages, by folding similar rows into one, or by counting the rest.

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
        let total = all.len();
        let count = all.len().div_ceil(size).max(1);
        let number = asked.unwrap_or(1).clamp(1, count);
        let items = all.into_iter().skip((number - 1) * size).take(size).map(item).collect();
        Self { items, total, number, count, whole: None, query }
    }

    pub fn url(&self, number: usize) -> String {
        format!("?{}page={number}", self.query)
    }
}

/// A row, into which similar rows may be folded.
pub struct Class<T> {
    pub first: T,
    pub others: usize,
    /// Lists them all.
    pub url: String,
}

struct ClassExtent {
    /// The position of its first row.
    first: usize,
    size: usize,
}

impl<T> Page<Class<T>> {
    /// If the list is longer than a page, each class of at least `min_rows` rows with the same `fold_key` is folded
    /// into its first row. The query's `like` is the position of such a row, and lists only its class, unfolded.
    pub fn folded<S, K: Eq + Hash>(
        min_rows: usize,
        all: Vec<S>,
        query: Option<&str>,
        fold_key: impl Fn(&S) -> Option<K>,
        mut item: impl FnMut(S) -> T,
    ) -> Self {
        let (_, without_page) = take_number(query.unwrap_or_default(), "page=");
        let (like, rest) = take_number(&without_page, "like=");
        let keys: Vec<Option<K>> = all.iter().map(fold_key).collect();
        let opened = like.and_then(|position| keys.get(position)?.as_ref());
        let mut classes: FxHashMap<&K, ClassExtent> = FxHashMap::default();
        if opened.is_none() && keys.len() > PAGE_SIZE {
            for (position, key) in keys.iter().enumerate() {
                if let Some(key) = key {
                    classes.entry(key).or_insert(ClassExtent { first: position, size: 0 }).size += 1;
                }
            }
        }

        let mut rows = Vec::new();
        for (position, row) in all.into_iter().enumerate() {
            let key = keys[position].as_ref();
            if opened.is_some() && key != opened {
                continue;
            }
            match key.and_then(|key| classes.get(key)).filter(|class| class.size >= min_rows) {
                Some(class) if class.first == position => rows.push((position, row, class.size - 1)),
                Some(_) => {}
                None => rows.push((position, row, 0)),
            }
        }
        let total = rows.iter().map(|(.., others)| others + 1).sum();
        let class =
            |(position, row, others)| Class { first: item(row), others, url: format!("?{rest}like={position}") };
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
