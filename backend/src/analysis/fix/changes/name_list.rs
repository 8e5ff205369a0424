//! Lists names in a sentence.

/// How many names a sentence lists before it only counts.
const LISTED: usize = 3;

/// Such as "a, b and c", or "a, b, c and 4 more".
pub fn listed(names: &[impl AsRef<str>]) -> String {
    let mut names: Vec<String> = names.iter().map(|name| name.as_ref().to_owned()).collect();
    if names.len() > LISTED + 1 {
        let more = names.drain(LISTED..).count();
        names.push(format!("{more} more"));
    }
    match names.pop() {
        Some(last) if !names.is_empty() => format!("{} and {last}", names.join(", ")),
        only => only.unwrap_or_default(),
    }
}
