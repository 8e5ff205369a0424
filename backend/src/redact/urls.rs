//! Reduces URLs to what is read. A credential can be a URL's user, its password, its query or a segment of its path.

use url::Url;

use super::marker::MARKER;

/// The segments of the paths that Kyverno, Gatekeeper and OPA serve.
const ENGINE_SEGMENTS: [&str; 10] =
    ["", "admit", "admitlabel", "fail", "ignore", "mutate", "policies", "v0", "v1", "validate"];

/// After one of these come the names of Kyverno's policies, or the path of OPA's document.
const BEFORE_NAMES: [&str; 9] = ["data", "finegrained", "gpol", "ivpol", "mpol", "nivpol", "nmpol", "nvpol", "vpol"];

pub fn webhook_url(text: &str) -> String {
    let Ok(url) = Url::parse(text) else { return MARKER.to_owned() };
    let Some(host) = url.host_str() else { return MARKER.to_owned() };
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}://{host}{port}{}", url.scheme(), webhook_path(url.path()))
}

pub fn webhook_path(text: &str) -> String {
    let path = text.split(['?', '#']).next().unwrap_or_default();
    let mut kept = Vec::new();
    let mut are_names = false;
    for segment in path.split('/') {
        // Many services have a `/data`, but only OPA has it under `/v0`.
        are_names |= BEFORE_NAMES.contains(&segment) && (segment != "data" || path.starts_with("/v0/"));
        if !are_names && !ENGINE_SEGMENTS.contains(&segment) {
            kept.push(MARKER);
            break;
        }
        kept.push(segment);
    }
    kept.join("/")
}

/// The snapshot answers no call that has a query. A question mark within a `{{ variable }}` does not start one.
pub fn api_path(text: &str) -> String {
    let mut open_variables = 0_usize;
    for (index, character) in text.char_indices() {
        match character {
            '{' => open_variables += 1,
            '}' => open_variables = open_variables.saturating_sub(1),
            '?' if open_variables == 0 => return format!("{}?{MARKER}", &text[..index]),
            _ => {}
        }
    }
    text.to_owned()
}
