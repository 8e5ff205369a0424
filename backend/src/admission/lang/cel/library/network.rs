//! URLs, IP addresses and CIDR ranges.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::rc::Rc;

use ipnet::IpNet;

use crate::admission::lang::cel::error::EvalError;
use crate::admission::lang::cel::types::Url;
use crate::admission::lang::cel::value::{Evaluated, Val};

fn query_parameters(url: &Url) -> Val {
    let mut values: BTreeMap<String, Vec<Val>> = BTreeMap::new();
    for (name, value) in url::form_urlencoded::parse(url.query.as_bytes()) {
        values.entry(name.into_owned()).or_default().push(Val::text(&value));
    }
    Val::record(values.iter().map(|(name, values)| (name.as_str(), Val::List(values.as_slice().into()))))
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
    Some(parsed.ok_or_else(|| EvalError::Runtime(format!("{name} cannot parse its argument"))))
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
        ("getQuery", [Val::Url(url)]) => query_parameters(url),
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
