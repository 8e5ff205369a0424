//! What `admit` prints.
