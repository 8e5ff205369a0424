//! The options that say who may use a server. A token is never an argument, which other users could read.

use std::fs::File;
use std::io::{self, Read};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};

use clap::Args;

use super::token_file;
use crate::analysis::Settings;
use crate::cli::{CliError, console};
use crate::import;
use crate::web::{Options, PublicUrl, SignInLink, Site, Token, Tokens};

const TOKEN: &str = "KUBEREACH_TOKEN";
const UPLOAD_TOKEN: &str = "KUBEREACH_UPLOAD_TOKEN";
const MAKE_ONE: &str = "`openssl rand -hex 32` makes a good one";
/// More than a header can carry.
const MAX_TOKEN_FILE: u64 = 1 << 20;

#[derive(Args)]
#[command(next_help_heading = "For a team")]
pub struct TeamArgs {
    /// A file with the token that the API and the sign-in page ask for [default: the variable KUBEREACH_TOKEN, or
    /// else a token that the server makes and keeps beside the database]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// A file with a second token, which can only upload [default: the variable KUBEREACH_UPLOAD_TOKEN]
    #[arg(long, value_name = "FILE")]
    upload_token_file: Option<PathBuf>,
    /// Ask for no token, so that every user of this machine can read and delete the snapshots; on loopback only
    #[arg(long, conflicts_with_all = ["token_file", "upload_token_file", "public_urls"])]
    no_token: bool,
    /// An address by which the server is reached, such as a TLS proxy's; other host names are then refused
    #[arg(long = "public-url", value_name = "URL")]
    public_urls: Vec<PublicUrl>,
    /// The largest upload, in MiB
    // The largest cluster that Kubernetes supports prints as 1.5 GB.
    #[arg(long, value_name = "MIB", default_value_t = 8192, value_parser = clap::value_parser!(u32).range(1..))]
    max_upload: u32,
}

/// The options once they are checked. A token that was not given is not made yet, so that a server which fails to
/// start leaves no file behind.
pub struct Team {
    arguments: TeamArgs,
    loopback: bool,
    token: Option<Token>,
    upload_token: Option<Token>,
}

impl TeamArgs {
    /// `loopback` says that only this machine can reach the address that the server listens on.
    pub fn check(self, loopback: bool) -> Result<Team, CliError> {
        let token = given_token(self.token_file.as_deref(), TOKEN)?;
        let upload_token = given_token(self.upload_token_file.as_deref(), UPLOAD_TOKEN)?;
        if self.no_token && !loopback {
            return Err(CliError::Usage("`--no-token` is only allowed on a loopback address".to_owned()));
        }
        if self.no_token && (token.is_some() || upload_token.is_some()) {
            let variable = if token.is_some() { TOKEN } else { UPLOAD_TOKEN };
            return Err(CliError::Usage(format!("`--no-token` cannot be used while `{variable}` is set")));
        }
        if let Some(token) = &token {
            check_distinct(token, upload_token.as_ref())?;
        }
        Ok(Team { arguments: self, loopback, token, upload_token })
    }
}

impl Team {
    /// Makes a token if none was given. It then also returns the lines that tell the user how to sign in.
    pub fn into_options(
        self,
        database: &Path,
        address: SocketAddr,
        settings: Settings,
    ) -> Result<(Options, Option<String>), CliError> {
        let mut instructions = None;
        let tokens = if self.arguments.no_token {
            None
        } else if let Some(full) = self.token {
            Some(Tokens { full, upload: self.upload_token, link: None })
        } else {
            let path = token_file::beside(database);
            let full = kept_token(&path)?;
            check_distinct(&full, self.upload_token.as_ref())?;
            let origin = self.arguments.public_urls.first().map_or_else(|| local_origin(address), PublicUrl::origin);
            let (link, url) = SignInLink::new(&origin)
                .map_err(|cause| CliError::Usage(format!("cannot make a sign-in link: {cause}")))?;
            instructions = Some(format!(
                "Sign in with this link, which works once: {url}\nThe token for the API and for other browsers is in {}",
                path.display()
            ));
            Some(Tokens { full, upload: self.upload_token, link: Some(link) })
        };
        let site = Site { loopback: self.loopback, public: self.arguments.public_urls };
        let max_upload_mib = self.arguments.max_upload;
        Ok((Options { settings, max_upload_mib, site, tokens, log: console::note }, instructions))
    }
}

fn check_distinct(token: &Token, upload_token: Option<&Token>) -> Result<(), CliError> {
    if upload_token == Some(token) {
        return Err(CliError::Usage("the upload token must differ from the main one".to_owned()));
    }
    Ok(())
}

/// A browser cannot open `0.0.0.0`, but a server that listens there is on loopback too.
fn local_origin(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    format!("http://{address}")
}

fn kept_token(path: &Path) -> Result<Token, CliError> {
    token_file::ensure(path).map_err(|cause| {
        CliError::Usage(format!("cannot keep a token in `{}`: {cause}; give one with `--token-file`", path.display()))
    })?;
    read_token(path)
}

/// A variable that is set but empty is an error, since whoever set it meant the server to be closed.
fn given_token(file: Option<&Path>, variable: &str) -> Result<Option<Token>, CliError> {
    match (file, std::env::var_os(variable)) {
        (Some(path), _) => read_token(path).map(Some),
        (None, Some(value)) => parse_token(variable, Ok(value.to_string_lossy().into_owned())).map(Some),
        (None, None) => Ok(None),
    }
}

fn read_token(path: &Path) -> Result<Token, CliError> {
    let text = File::open(path).and_then(|file| io::read_to_string(import::decode(file.take(MAX_TOKEN_FILE))));
    parse_token(&path.display().to_string(), text)
}

/// `place` is the file or the variable that the text was read from.
fn parse_token(place: &str, text: io::Result<String>) -> Result<Token, CliError> {
    let unusable = |cause: String| CliError::Usage(format!("cannot use the token in `{place}`: {cause}"));
    let text = text.map_err(|cause| unusable(cause.to_string()))?;
    let token: Token = text.parse().map_err(|cause: &str| unusable(cause.to_owned()))?;
    if token.is_weak {
        console::warnings(&[format!("the token in `{place}` is short enough to guess; {MAKE_ONE}")]);
    }
    Ok(token)
}
