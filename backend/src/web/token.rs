//! The secrets that a server accepts.

use std::str::FromStr;
use std::sync::atomic::{AtomicBool, Ordering};

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::urls::SIGN_IN;

/// A shorter token could be guessed.
const STRONG_LENGTH: usize = 16;

pub struct Tokens {
    pub full: Token,
    /// For collectors, so that whoever takes one cluster of a fleet does not get the maps of all.
    pub upload: Option<Token>,
    /// There is a link only if the server made the token itself.
    pub link: Option<SignInLink>,
}

/// Tokens are compared by their digests, so that the time taken does not tell even the length.
pub struct Token {
    digest: [u8; 32],
    pub is_weak: bool,
}

impl FromStr for Token {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim() {
            "" => Err("it is empty"),
            text if !text.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic()) => {
                Err("it must be one line of printable ASCII")
            }
            text => Ok(Self { digest: digest(text), is_weak: text.len() < STRONG_LENGTH }),
        }
    }
}

impl PartialEq for Token {
    fn eq(&self, other: &Self) -> bool {
        self.digest.ct_eq(&other.digest).into()
    }
}

impl Token {
    pub(super) fn is(&self, given: &str) -> bool {
        given.parse().is_ok_and(|given| *self == given)
    }
}

/// The link that the server prints when it starts. It has a code of its own instead of the token, and works once, so
/// what stays of it in a browser's history or a terminal is of no use.
pub struct SignInLink {
    code_digest: [u8; 32],
    is_used: AtomicBool,
    pub(super) is_https: bool,
}

impl SignInLink {
    /// Also returns the link's URL. `origin` is such as `http://127.0.0.1:8080`.
    pub fn new(origin: &str) -> Result<(Self, String), getrandom::Error> {
        let code = random_secret()?;
        let is_https = origin.starts_with("https://");
        let link = Self { code_digest: digest(&code), is_used: AtomicBool::new(false), is_https };
        Ok((link, format!("{origin}{SIGN_IN}?code={code}")))
    }

    /// Says whether the code is right and this is its first use.
    pub(super) fn redeem(&self, code: &str) -> bool {
        digest(code) == self.code_digest && !self.is_used.swap(true, Ordering::Relaxed)
    }
}

/// 256 random bits as hexadecimal digits, which are safe in a URL, a cookie and a shell.
pub fn random_secret() -> Result<String, getrandom::Error> {
    let mut bytes = [0u8; 32];
    getrandom::fill(&mut bytes)?;
    Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}

pub(super) fn digest(secret: &str) -> [u8; 32] {
    Sha256::digest(secret).into()
}
