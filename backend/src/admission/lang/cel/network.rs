//! URLs, IP addresses and CIDR ranges.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::rc::Rc;

use ipnet::IpNet;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::bounds::{Evaluated, Fault};
use super::value::Val;

const ESCAPED_IN_PATH: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');

/// The parts as they were written. The `url` crate follows browsers, which drop a default port and resolve `..`.
#[derive(Debug)]
pub struct Url {
    pub text: Rc<str>,
    scheme: String,
    host: String,
    path: String,
    query: String,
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

    fn host_and_port(&self) -> (&str, &str) {
        let (host, port) = self.host.rsplit_once(':').filter(|_| !self.host.ends_with(']')).unwrap_or((&self.host, ""));
        (host.trim_matches(['[', ']']), port)
    }

    fn parameters(&self) -> Val {
        let mut values: BTreeMap<String, Vec<Val>> = BTreeMap::new();
        for (name, value) in url::form_urlencoded::parse(self.query.as_bytes()) {
            values.entry(name.into_owned()).or_default().push(Val::text(&value));
        }
        Val::record(values.iter().map(|(name, values)| (name.as_str(), Val::List(values.as_slice().into()))))
    }
}

/// Kubernetes refuses an IPv4 address in IPv6 form.
fn address(text: &str) -> Option<IpAddr> {
    text.parse().ok().filter(|address: &IpAddr| address.to_canonical() == *address)
}

fn network(text: &str) -> Option<IpNet> {
    let (start, length) = text.split_once('/')?;
    IpNet::new(address(start)?, length.parse().ok().filter(|bits: &u8| bits.to_string() == length)?).ok()
}

fn is_link_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

pub fn call(name: &str, values: &[Val]) -> Option<Evaluated> {
    let parsed = match (name, values) {
        ("url", [Val::Text(text)]) => Url::parse(text).map(|url| Val::Url(Rc::new(url))),
        ("ip", [Val::Text(text)]) => address(text).map(Val::Address),
        ("cidr", [Val::Text(text)]) => network(text).map(Val::Network),
        ("ip.isCanonical", [Val::Text(text)]) => address(text).map(|address| Val::Bool(address.to_string() == **text)),
        ("containsIP", [Val::Network(own), Val::Text(text)]) => address(text).map(|it| Val::Bool(own.contains(&it))),
        ("containsCIDR", [Val::Network(own), Val::Text(text)]) => network(text).map(|it| Val::Bool(own.contains(&it))),
        _ => return inspect(name, values).map(Ok),
    };
    Some(parsed.ok_or_else(|| Fault::Error(format!("{name} cannot parse its argument"))))
}

/// The functions that cannot fail.
fn inspect(name: &str, values: &[Val]) -> Option<Val> {
    Some(match (name, values) {
        ("isURL", [Val::Text(text)]) => Val::Bool(Url::parse(text).is_some()),
        ("isIP", [Val::Text(text)]) => Val::Bool(address(text).is_some()),
        ("isCIDR", [Val::Text(text)]) => Val::Bool(network(text).is_some()),
        ("getScheme", [Val::Url(url)]) => Val::text(&url.scheme),
        ("getHost", [Val::Url(url)]) => Val::text(&url.host),
        ("getHostname", [Val::Url(url)]) => Val::text(url.host_and_port().0),
        ("getPort", [Val::Url(url)]) => Val::text(url.host_and_port().1),
        ("getEscapedPath", [Val::Url(url)]) => Val::text(&url.path),
        ("getQuery", [Val::Url(url)]) => url.parameters(),
        ("string", [Val::Address(own)]) => Val::text(&own.to_string()),
        ("family", [Val::Address(own)]) => Val::Int(if own.is_ipv4() { 4 } else { 6 }),
        ("isUnspecified", [Val::Address(own)]) => Val::Bool(own.is_unspecified()),
        ("isLoopback", [Val::Address(own)]) => Val::Bool(own.is_loopback()),
        ("isLinkLocalUnicast", [Val::Address(own)]) => Val::Bool(is_link_local(*own)),
        ("isLinkLocalMulticast", [Val::Address(IpAddr::V4(own))]) => Val::Bool(own.octets()[..3] == [224, 0, 0]),
        ("isLinkLocalMulticast", [Val::Address(IpAddr::V6(own))]) => Val::Bool(own.segments()[0] & 0xff0f == 0xff02),
        ("isGlobalUnicast", [Val::Address(own)]) => {
            let broadcast = matches!(own, IpAddr::V4(own) if own.is_broadcast());
            Val::Bool(
                !(broadcast || own.is_unspecified() || own.is_loopback() || own.is_multicast() || is_link_local(*own)),
            )
        }
        ("string", [Val::Network(own)]) => Val::text(&own.to_string()),
        ("ip", [Val::Network(own)]) => Val::Address(own.addr()),
        ("masked", [Val::Network(own)]) => Val::Network(own.trunc()),
        ("prefixLength", [Val::Network(own)]) => Val::Int(own.prefix_len().into()),
        ("containsIP", [Val::Network(own), Val::Address(other)]) => Val::Bool(own.contains(other)),
        ("containsCIDR", [Val::Network(own), Val::Network(other)]) => Val::Bool(own.contains(other)),
        _ => return None,
    })
}
