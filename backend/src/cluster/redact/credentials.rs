//! Finds the credentials in fields that are otherwise kept: arguments, headers, annotations and URLs.
//!
//! Only the credential gives way to the marker, as the rest of a command line can be the API server's flags.

use std::ops::Range;

use serde_json::Value;

use super::{MARKER, hide};

/// A name that ends so, whatever its case and punctuation, holds a credential wherever it stands.
const CREDENTIALS: [&str; 14] = [
    "password",
    "passwd",
    "passphrase",
    "requirepass",
    "clientsecret",
    "apikey",
    "secretaccesskey",
    "licensekey",
    "accesstoken",
    "apitoken",
    "authtoken",
    "bearertoken",
    "connectionstring",
    "authorization",
];

/// These hold one in a flag or a header. As a field, they are as often the name of a Secret or of one of its keys.
const LIKELY_CREDENTIALS: [&str; 10] = [
    "secret",
    "token",
    "cookie",
    "credential",
    "credentials",
    "accesskey",
    "secretkey",
    "privatekey",
    "authkey",
    "encryptionkey",
];

/// Every text field of every object comes here, so most endings are ruled out by their last letter.
fn ends_in(name: &str, endings: &[&str]) -> bool {
    let letters = || name.bytes().rev().filter(u8::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase());
    let last = letters().next();
    let mut candidates = endings.iter().filter(|ending| ending.bytes().next_back() == last);
    candidates.any(|ending| ending.bytes().rev().eq(letters().take(ending.len())))
}

fn names_a_credential(name: &str) -> bool {
    let last_word = name.rsplit(['-', '_', '.', '/']).next().unwrap_or_default();
    ends_in(name, &CREDENTIALS)
        || ends_in(name, &LIKELY_CREDENTIALS)
        || ["pass", "pwd"].iter().any(|word| last_word.eq_ignore_ascii_case(word))
}

/// Whether a value is the credential itself, and not a switch, a variable or the path of a file.
fn is_literal(value: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "/._-".contains(c);
    let is_variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['(', '{']) || name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
    });
    !(matches!(value, "" | "true" | "false") || is_variable || (value.starts_with('/') && value.chars().all(is_plain)))
}

/// Redacts the text of any field.
pub fn field(name: &str, text: &mut String) {
    if ends_in(name, &CREDENTIALS) && is_literal(text) {
        MARKER.clone_into(text);
    }
}

pub fn annotation(key: &str, text: &mut String) {
    // Kubernetes' own annotations can end in the name of a container, and others end in `secret` to name a Secret.
    let is_built_in = key.split_once('/').is_some_and(|(domain, _)| domain.ends_with("kubernetes.io"));
    let is_name = || text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "/.-".contains(c));
    let is_reference = key.ends_with("secret") && !ends_in(key, &CREDENTIALS) && is_name();
    if names_a_credential(key) && is_literal(text) && !is_built_in && !is_reference {
        MARKER.clone_into(text);
    }
    assignments(text);
    urls(text);
}

/// Redacts a command line, as one text or as a list of arguments.
pub fn arguments(arguments: &mut Value) {
    let arguments = match arguments {
        Value::Array(list) => list.as_mut_slice(),
        one => std::slice::from_mut(one),
    };
    let is_flag = |name: &str| name.starts_with('-') && name.bytes().all(is_in_name) && names_a_credential(name);
    let mut awaits_value = false;
    for argument in arguments {
        let Value::String(text) = argument else { continue };
        // An argument of its own needs no quotes, so its value may have any character.
        let value = match text.split_once('=') {
            _ if awaits_value && !text.starts_with('-') => Some(0),
            Some((name, _)) if is_flag(name) => Some(name.len() + 1),
            _ => None,
        };
        match value {
            Some(start) if is_literal(&text[start..]) => text.replace_range(start.., MARKER),
            _ => assignments(text),
        }
        awaits_value = is_flag(text);
    }
}

/// Redacts `[{name: Authorization, value: a}]` and `{Authorization: a}`.
pub fn headers(headers: &mut Value) {
    let is_secret = |name: &str, value: &Value| names_a_credential(name) && value.as_str().is_some_and(is_literal);
    match headers {
        Value::Object(map) => {
            map.iter_mut().filter(|(name, value)| is_secret(name, value)).for_each(|(_, value)| hide(value));
        }
        Value::Array(list) => {
            for header in list {
                let name = header["name"].as_str().or(header["key"].as_str()).unwrap_or_default();
                if is_secret(name, &header["value"]) {
                    hide(&mut header["value"]);
                }
            }
        }
        _ => {}
    }
}

/// Hides the password in `scheme://user:password@host`.
pub fn urls(text: &mut String) {
    if !text.contains('@') {
        return;
    }
    let password = |(scheme, mark): (usize, &str)| {
        let start = scheme + mark.len();
        let authority = text[start..].split(|c: char| c.is_whitespace() || "/\"'".contains(c)).next()?;
        let (user, password) = authority.rsplit_once('@')?.0.split_once(':')?;
        let start = start + user.len() + 1;
        is_literal(password).then_some(start..start + password.len())
    };
    let passwords: Vec<_> = text.match_indices("://").filter_map(password).collect();
    replace(text, &passwords);
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)
}

/// Hides what follows a credential's name in a script or a snippet of configuration.
fn assignments(text: &mut String) {
    let (mut found, mut start) = (Vec::new(), 0);
    while let Some(skipped) = text.bytes().skip(start).position(is_in_name) {
        let name = start + skipped;
        start = name + text[name..].bytes().take_while(|&byte| is_in_name(byte)).count();
        if let Some(value) = assigned(&text[name..start], &text[start..]) {
            let value = start + value.start..start + value.end;
            start = value.end;
            found.extend(is_literal(&text[value.clone()]).then_some(value));
        }
    }
    replace(text, &found);
}

/// Where the value is in `rest`, if that follows a credential's `name`: `A=b`, `--a b`, `A: b`, `"a":"b"` or `Bearer b`.
fn assigned(name: &str, rest: &str) -> Option<Range<usize>> {
    const QUOTES: [char; 2] = ['"', '\''];
    let is_header = ends_in(name, &["authorization", "cookie"]);
    let after = rest.strip_prefix(QUOTES).unwrap_or(rest);
    let value = match after.as_bytes() {
        [b'=', ..] | [b':', b' ' | b'"' | b'\'', ..] if names_a_credential(name) => after[1..].trim_start_matches(' '),
        [b':', ..] | [b' ', b'"' | b'\'', ..] if is_header => &after[1..],
        [b' ', next, ..]
            if *next != b'-' && (name == "Bearer" || name.starts_with('-') && names_a_credential(name)) =>
        {
            after.trim_start_matches(' ')
        }
        _ => return None,
    };
    // After `A= ` comes another word, which may be a flag.
    if value.starts_with("--") {
        return None;
    }
    let (value, length) = match value.strip_prefix(QUOTES) {
        Some(quoted) => (quoted, quoted.find(&value[..1])),
        None if is_header => (value, value.find(['"', '\'', '\n'])),
        None => (value, value.find(|c: char| c.is_whitespace() || QUOTES.contains(&c))),
    };
    let start = rest.len() - value.len();
    Some(start..start + length.unwrap_or(value.len()))
}

fn replace(text: &mut String, credentials: &[Range<usize>]) {
    if credentials.is_empty() {
        return;
    }
    let (mut redacted, mut copied) = (String::new(), 0);
    for credential in credentials {
        redacted.extend([&text[copied..credential.start], MARKER]);
        copied = credential.end;
    }
    *text = redacted + &text[copied..];
}
