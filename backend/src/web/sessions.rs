//! The browsers that have signed in.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::http::uri::Authority;
use axum::http::{HeaderMap, header};
use axum_extra::extract::cookie::CookieJar;

use super::error::WebError;
use super::token::{digest, random_secret};

const COOKIE: &str = "kubereach-session";
const LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);

/// When each session began, by the digest of its cookie. They end with the server, and so with a change of token.
#[derive(Default)]
pub struct Sessions(Mutex<HashMap<[u8; 32], Instant>>);

impl Sessions {
    pub fn is_signed_in(&self, headers: &HeaderMap) -> bool {
        key(headers).is_some_and(|key| self.live().contains_key(&key))
    }

    pub fn begin(&self) -> Result<String, WebError> {
        let value = random_secret().map_err(WebError::fault)?;
        self.live().insert(digest(&value), Instant::now());
        Ok(value)
    }

    pub fn end(&self, headers: &HeaderMap) {
        if let Some(key) = key(headers) {
            self.live().remove(&key);
        }
    }

    fn live(&self) -> MutexGuard<'_, HashMap<[u8; 32], Instant>> {
        let mut sessions = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        sessions.retain(|_, began| began.elapsed() < LIFETIME);
        sessions
    }
}

/// A browser keeps cookies by host and ignores the port. With the port in the name, signing in to one server does not
/// replace the session of another on the same host. It is the port that the browser sees, which a tunnel may change.
pub fn cookie_name(headers: &HeaderMap) -> String {
    let host = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    match host.and_then(|host| host.port_u16()) {
        Some(port) => format!("{COOKIE}-{port}"),
        None => COOKIE.to_owned(),
    }
}

fn key(headers: &HeaderMap) -> Option<[u8; 32]> {
    CookieJar::from_headers(headers).get(&cookie_name(headers)).map(|cookie| digest(cookie.value()))
}
