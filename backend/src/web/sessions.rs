//! The browsers that have signed in.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::http::HeaderMap;
use axum_extra::extract::cookie::CookieJar;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};

use super::error::WebError;

pub const COOKIE: &str = "kubereach-session";
const LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);

/// When each session began, by the digest of its cookie. They end with the server, and so with a change of token.
#[derive(Default)]
pub struct Sessions(Mutex<HashMap<[u8; 32], Instant>>);

impl Sessions {
    pub fn admit(&self, headers: &HeaderMap) -> bool {
        key(&CookieJar::from_headers(headers)).is_some_and(|key| self.live().contains_key(&key))
    }

    pub fn begin(&self) -> Result<String, WebError> {
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(WebError::fault)?;
        let value = BASE64_URL_SAFE_NO_PAD.encode(random);
        self.live().insert(digest(&value), Instant::now());
        Ok(value)
    }

    pub fn end(&self, cookies: &CookieJar) {
        if let Some(key) = key(cookies) {
            self.live().remove(&key);
        }
    }

    fn live(&self) -> MutexGuard<'_, HashMap<[u8; 32], Instant>> {
        let mut sessions = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        sessions.retain(|_, began| began.elapsed() < LIFETIME);
        sessions
    }
}

fn key(cookies: &CookieJar) -> Option<[u8; 32]> {
    cookies.get(COOKIE).map(|cookie| digest(cookie.value()))
}

pub fn digest(secret: &str) -> [u8; 32] {
    Sha256::digest(secret).into()
}
