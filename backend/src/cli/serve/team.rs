//! The options that say who may use a server. A token is never an argument, which other users could read.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use clap::Args;

use crate::analysis::Settings;
use crate::cli::{CliError, console};
use crate::import;
use crate::web::{Options, PublicUrl, Site, Token, Tokens};

const TOKEN: &str = "KUBEREACH_TOKEN";
const UPLOAD_TOKEN: &str = "KUBEREACH_UPLOAD_TOKEN";
const MAKE_ONE: &str = "`openssl rand -hex 32` makes a good one";
/// More than a header can carry.
const MAX_TOKEN_FILE: u64 = 1 << 20;

#[derive(Args)]
#[command(next_help_heading = "For a team")]
pub struct TeamArgs {
    /// A file with the token that the API and the sign-in page ask for [default: the variable KUBEREACH_TOKEN]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// A file with a second token, which can only upload [default: the variable KUBEREACH_UPLOAD_TOKEN]
    #[arg(long, value_name = "FILE")]
    upload_token_file: Option<PathBuf>,
    /// An address by which the server is reached, such as a TLS proxy's; other host names are then refused
    #[arg(long = "public-url", value_name = "URL")]
    public_urls: Vec<PublicUrl>,
    /// The largest upload, in MiB
    // The largest cluster that Kubernetes supports prints as 1.5 GB.
    #[arg(long, value_name = "MIB", default_value_t = 8192, value_parser = clap::value_parser!(u32).range(1..))]
    max_upload: u32,
}

impl TeamArgs {
    /// `loopback` says that only this machine can reach the address that the server listens on.
    pub fn options(self, loopback: bool, settings: Settings) -> Result<Options, CliError> {
        let needs_token = |what: &str| {
            Err(CliError::Usage(format!("{what} needs a token: set `{TOKEN}` or give `--token-file`; {MAKE_ONE}")))
        };
        let full = token(self.token_file.as_deref(), TOKEN)?;
        let tokens = match (full, token(self.upload_token_file.as_deref(), UPLOAD_TOKEN)?) {
            (Some(full), Some(upload)) if full == upload => {
                return Err(CliError::Usage("the upload token must differ from the main one".to_owned()));
            }
            (Some(full), upload) => Some(Tokens { full, upload }),
            (None, _) if !loopback => return needs_token("an address other than loopback"),
            (None, _) if !self.public_urls.is_empty() => return needs_token("`--public-url`"),
            (None, Some(_)) => return needs_token("a server with an upload token also"),
            (None, None) => None,
        };
        let site = Site { loopback, public: self.public_urls };
        Ok(Options { settings, max_upload_mib: self.max_upload, site, tokens, log: console::note })
    }
}

/// A variable that is set but empty is an error, since whoever set it meant the server to be closed.
fn token(file: Option<&Path>, variable: &str) -> Result<Option<Token>, CliError> {
    let (place, text) = match (file, std::env::var_os(variable)) {
        (Some(path), _) => (
            path.display().to_string(),
            File::open(path).and_then(|file| io::read_to_string(import::decode(file.take(MAX_TOKEN_FILE)))),
        ),
        (None, Some(value)) => (variable.to_owned(), Ok(value.to_string_lossy().into_owned())),
        (None, None) => return Ok(None),
    };
    let unusable = |cause: String| CliError::Usage(format!("cannot use the token in `{place}`: {cause}"));
    let text = text.map_err(|cause| unusable(cause.to_string()))?;
    let token: Token = text.parse().map_err(|cause: &str| unusable(cause.to_owned()))?;
    if token.is_weak {
        console::warnings(&[format!("the token in `{place}` is short enough to guess; {MAKE_ONE}")]);
    }
    Ok(Some(token))
}
