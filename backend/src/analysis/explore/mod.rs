//! The explorer's questions: finding things, the routes between them, and what they reach or are reached by.

mod access;
mod find;
mod matrix;
mod reach;
mod route;
mod sources;
mod starters;
mod thing;
mod tree;

pub use super::query::Limits;
pub use access::Holder;
pub(super) use find::Names;
pub use matrix::{Cell, Matrix, NodeClass};
pub use route::Route;
pub(super) use sources::Query;
pub use starters::SuggestedQueries;
pub use thing::{Entity, UnknownEntity};
pub use tree::{Branch, Tree};
