//! Results in the forms that leave the program: JSON, and text for a terminal.

pub mod access;
pub mod admit;
pub mod catalogue;
pub mod fix;
pub mod json;
pub mod text;
pub mod verify;
