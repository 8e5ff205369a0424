//! What `verify` prints.
