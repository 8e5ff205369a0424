//! regorus's errors, as messages for a user.

/// Leaves out the source line that regorus quotes, which is a rewritten one that the user has never seen.
pub fn message(error: impl ToString) -> String {
    let text = error.to_string();
    let after_source = text.rsplit("error: ").next().unwrap_or_default();
    let line = after_source.trim().lines().next().unwrap_or_default();
    format!("{:.200}", line.split(" (path [").next().unwrap_or(line))
}
