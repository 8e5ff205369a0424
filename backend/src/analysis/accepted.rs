//! Risks that someone has accepted.
