//! Numbers as a page shows them.

use std::fmt::Display;

use super::text;
use crate::analysis::BlastRadius;

/// A count with its thousands set apart, such as "150,000".
pub fn figure(count: impl Display) -> String {
    let mut digits = count.to_string();
    for place in (1..digits.len().saturating_sub(2)).rev().step_by(3) {
        digits.insert(place, ',');
    }
    digits
}

/// Such as "1 node" and "5,000 nodes".
pub fn counted(count: usize, noun: &str) -> String {
    text::counted(count, noun).replacen(&count.to_string(), &figure(count), 1)
}

/// Such as "2 ServiceAccounts, 1 namespace, 0 nodes and 0 Secrets".
pub fn blast_radius(radius: &BlastRadius) -> String {
    let accounts = counted(radius.accounts, "ServiceAccount");
    let namespaces = counted(radius.namespaces, "namespace");
    format!("{accounts}, {namespaces}, {} and {}", counted(radius.nodes, "node"), counted(radius.secrets, "Secret"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_are_set_apart() {
        assert_eq!([0, 999, 1000, 150_000, 1_234_567].map(figure), ["0", "999", "1,000", "150,000", "1,234,567"]);
        assert_eq!(counted(14_288, "identity"), "14,288 identities");
    }
}
