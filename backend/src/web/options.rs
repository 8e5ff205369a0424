//! How a server is set up.

use super::site::Site;
use super::token::Tokens;
use crate::analysis::Settings;

pub struct Options {
    /// For uploads.
    pub settings: Settings,
    pub max_upload_mib: u32,
    pub site: Site,
    /// Without them, whoever reaches the server may do anything.
    pub tokens: Option<Tokens>,
    pub log: fn(&str),
}
