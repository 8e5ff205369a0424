//! Accepted risks.
