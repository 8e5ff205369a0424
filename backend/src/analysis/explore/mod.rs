//! The questions of the explorer.
