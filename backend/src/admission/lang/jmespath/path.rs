//! Paths with `/` between their parts.

/// The shortest path to the same place, as Go's `path.Clean` gives it.
pub fn clean_path(path: &str) -> String {
    let rooted = path.starts_with('/');
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." && (rooted || parts.last().is_some_and(|last| *last != "..")) {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    let start = match (rooted, parts.is_empty() && !path.is_empty()) {
        (true, _) => "/",
        (false, true) => ".",
        (false, false) => "",
    };
    format!("{start}{}", parts.join("/"))
}
