//! Cuts a long list into pages.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::error::WebError;

const PAGE_SIZE: usize = 100;

pub struct Page<T> {
    pub items: Vec<T>,
    pub total: usize,
    /// Counted from 1.
    pub number: usize,
    pub count: usize,
    /// The request's query without its page number.
    query: String,
}

impl<T> Page<T> {
    /// Takes the page that the query asks for, and makes only its items.
    pub fn new<S>(all: Vec<S>, query: Option<&str>, item: impl FnMut(S) -> T) -> Self {
        Self::sized(PAGE_SIZE, all, query, item)
    }

    pub fn sized<S>(size: usize, all: Vec<S>, query: Option<&str>, item: impl FnMut(S) -> T) -> Self {
        let (asked, rest): (Vec<&str>, Vec<&str>) = query
            .unwrap_or_default()
            .split('&')
            .filter(|pair| !pair.is_empty())
            .partition(|pair| pair.starts_with("page="));
        let (total, count) = (all.len(), all.len().div_ceil(size).max(1));
        let number = asked.last().and_then(|pair| pair["page=".len()..].parse().ok()).unwrap_or(1).clamp(1, count);
        let items = all.into_iter().skip((number - 1) * size).take(size).map(item).collect();
        Self { items, total, number, count, query: rest.iter().map(|pair| format!("{pair}&")).collect() }
    }

    pub fn previous(&self) -> Option<String> {
        (self.number > 1).then(|| format!("?{}page={}", self.query, self.number - 1))
    }

    pub fn next(&self) -> Option<String> {
        (self.number < self.count).then(|| format!("?{}page={}", self.query, self.number + 1))
    }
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
