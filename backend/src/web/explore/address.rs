//! A page's query string, from which the links to related views are derived.

use std::fmt::{self, Display};

use crate::web::error::WebError;
use crate::web::frame::escaped;

/// Each pair is there once, and none is empty.
#[derive(Clone, Default)]
pub struct Address(Vec<(String, String)>);

impl Address {
    pub fn parse(query: Option<&str>) -> Result<Self, WebError> {
        let pairs: Vec<(String, String)> =
            serde_urlencoded::from_str(query.unwrap_or_default()).map_err(WebError::bad_request)?;
        let trimmed = pairs.into_iter().map(|(key, value)| (key, value.trim().to_owned()));
        let set: indexmap::IndexSet<_> = trimmed.filter(|(_, value)| !value.is_empty()).collect();
        Ok(Self(set.into_iter().collect()))
    }

    pub fn all<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |pair| pair.0 == key).map(|pair| pair.1.as_str())
    }

    pub fn has(&self, key: &str, value: impl Display) -> bool {
        let value = value.to_string();
        self.all(key).any(|given| given == value)
    }

    pub fn keeping(&self, keys: &[&str]) -> Self {
        Self(self.0.iter().filter(|pair| keys.contains(&pair.0.as_str())).cloned().collect())
    }

    pub fn clearing(&self, key: &str) -> Self {
        Self(self.0.iter().filter(|pair| pair.0 != key).cloned().collect())
    }

    pub fn without(&self, key: &str, value: impl Display) -> Self {
        let pair = (key.to_owned(), value.to_string());
        Self(self.0.iter().filter(|&other| *other != pair).cloned().collect())
    }

    pub fn with(&self, key: &str, value: impl Display) -> Self {
        let mut address = self.without(key, &value);
        address.0.push((key.to_owned(), value.to_string()));
        address
    }

    pub fn setting(&self, key: &str, value: impl Display) -> Self {
        self.clearing(key).with(key, value)
    }

    /// With `from` and `to` exchanged.
    pub fn swapped(&self) -> Self {
        let other = |key: &String| match key.as_str() {
            "from" => "to".to_owned(),
            "to" => "from".to_owned(),
            _ => key.clone(),
        };
        Self(self.0.iter().map(|(key, value)| (other(key), value.clone())).collect())
    }
}

/// With its question mark.
impl Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<String> =
            self.0.iter().map(|(key, value)| format!("{}={}", escaped(key), escaped(value))).collect();
        write!(f, "?{}", pairs.join("&"))
    }
}
