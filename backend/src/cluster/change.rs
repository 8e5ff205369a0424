//! The patches and deletions of a fix plan, as an input.
