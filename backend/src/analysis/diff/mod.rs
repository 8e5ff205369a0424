//! What one snapshot opens and closes, against another.
