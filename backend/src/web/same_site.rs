//! Keeps other web sites, open in the user's browser, away from the server.

use std::net::IpAddr;
use std::str::FromStr;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use url::Url;

use super::HEALTH;
use super::error::WebError;
use super::state::Server;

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
    fn answers_at(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let is = |name: &str| authority.host().eq_ignore_ascii_case(name);
        match authority.host().trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) if address.to_canonical().is_loopback() || !self.loopback => true,
            _ if !self.loopback && self.public.is_empty() => true,
            _ => is("localhost") || self.public.iter().filter_map(|url| url.0.host_str()).any(is),
        }
    }

    /// A proxy may send a `Host` of its own.
    fn is_own(&self, origin: &str, host: Option<&str>) -> bool {
        origin.split_once("://").zip(host).is_some_and(|((_, site), host)| site.eq_ignore_ascii_case(host))
            || self.public.iter().any(|url| url.origin() == origin)
    }
}

pub async fn check(State(server): State<Server>, request: Request, next: Next) -> Result<Response, WebError> {
    match refusal(&server.options.site, &request) {
        Some(cause) => Err(WebError::new(StatusCode::FORBIDDEN, cause)),
        None => Ok(next.run(request).await),
    }
}

fn refusal(site: &Site, request: &Request) -> Option<&'static str> {
    let header = |name: &str| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let host = header(header::HOST.as_str());
    // A load balancer asks for the server's health by any name.
    if request.uri().path() != HEALTH && host.is_some_and(|host| !site.answers_at(host)) {
        return Some("this server does not answer at this host name; use `localhost`, or name it with `--public-url`");
    }
    // Another site may link to a page. An image or a script that it embeds comes with no `Origin`.
    let follows_link = request.method() == Method::GET && header("sec-fetch-mode") == Some("navigate");
    let is_foreign = matches!(header("sec-fetch-site"), Some("cross-site" | "same-site")) && !follows_link;
    (is_foreign || header(header::ORIGIN.as_str()).is_some_and(|origin| !site.is_own(origin, host)))
        .then_some("this server takes no requests from other sites; behind a proxy, give its address as `--public-url`")
}
