//! The host names and origins that belong to the server.

use std::net::IpAddr;
use std::str::FromStr;

use axum::http::uri::Authority;
use url::Url;

/// An address by which people reach the server, such as that of a proxy in front of it.
#[derive(Clone)]
pub struct PublicUrl(Url);

impl FromStr for PublicUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()) && url.path() == "/");
        url.map(Self).ok_or("expected an address with no path, such as https://kubereach.example.com")
    }
}

impl PublicUrl {
    /// Such as `https://kubereach.example.com`.
    pub fn origin(&self) -> String {
        self.0.origin().ascii_serialization()
    }
}

/// The names that the server goes by.
pub struct Site {
    /// Only this machine can reach the server.
    pub loopback: bool,
    pub public: Vec<PublicUrl>,
}

impl Site {
    /// A site can point its own name at the server's address, and its pages could then read the answers. A server
    /// that was told none of its names has to rely on its token, which such a page does not have.
    pub(super) fn answers_at(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let is = |name: &str| authority.host().eq_ignore_ascii_case(name);
        match authority.host().trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) if address.to_canonical().is_loopback() || !self.loopback => true,
            _ if !self.loopback && self.public.is_empty() => true,
            _ => is("localhost") || self.public.iter().filter_map(|url| url.0.host_str()).any(is),
        }
    }

    /// A proxy may send a `Host` of its own.
    pub(super) fn is_own(&self, origin: &str, host: Option<&str>) -> bool {
        origin.split_once("://").zip(host).is_some_and(|((_, site), host)| site.eq_ignore_ascii_case(host))
            || self.public.iter().any(|url| url.origin() == origin)
    }
}
