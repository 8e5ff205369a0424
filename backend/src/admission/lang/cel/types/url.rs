//! URLs, as Go parses them.

use std::rc::Rc;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

const ESCAPED_IN_PATH: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');

/// The parts as they were written. The `url` crate follows browsers, which drop a default port and resolve `..`.
#[derive(Debug)]
pub struct Url {
    pub text: Rc<str>,
    pub scheme: String,
    pub host: String,
    pub path: String,
    pub query: String,
}

impl Url {
    /// An absolute URL or an absolute path, as Go's `ParseRequestURI` takes.
    pub fn parse(text: &Rc<str>) -> Option<Self> {
        let located = text.split('#').next()?;
        let (located, query) = located.split_once('?').unwrap_or((located, ""));
        let is_scheme = |scheme: &str| {
            scheme.starts_with(|first: char| first.is_ascii_alphabetic())
                && scheme.chars().all(|next| next.is_ascii_alphanumeric() || "+-.".contains(next))
        };
        let (scheme, rest) = match located.split_once(':').filter(|(scheme, _)| is_scheme(scheme)) {
            Some(parts) => parts,
            None => located.starts_with('/').then_some(("", located))?,
        };
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
            None => ("", if rest.starts_with('/') { rest } else { "" }),
        };
        let url = Self {
            text: text.clone(),
            scheme: scheme.to_ascii_lowercase(),
            host: authority.rsplit('@').next()?.to_owned(),
            path: utf8_percent_encode(path, ESCAPED_IN_PATH).to_string(),
            query: query.to_owned(),
        };
        let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
        let valid = !text.contains(|next: char| next.is_ascii_control())
            && !authority.contains([' ', '\\', '^', '`', '{', '|', '}'])
            && url.host_and_port().1.bytes().all(|digit| digit.is_ascii_digit())
            && path.split('%').skip(1).all(is_escape);
        valid.then_some(url)
    }

    pub fn host_and_port(&self) -> (&str, &str) {
        let (host, port) = match self.host.rsplit_once(':') {
            // The colons of an IPv6 address are inside brackets.
            Some(parts) if !self.host.ends_with(']') => parts,
            _ => (self.host.as_str(), ""),
        };
        (host.trim_matches(['[', ']']), port)
    }
}
