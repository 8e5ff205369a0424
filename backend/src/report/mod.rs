//! Results in the forms that leave the program: JSON, and text for a terminal.

pub mod access;
pub mod catalogue;
pub mod json;
pub mod text;
