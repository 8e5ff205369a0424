//! The explorer's questions: finding things, the routes between them, and what they reach or are reached by.

mod access;
mod find;
mod matrix;
mod reach;
mod resolve;
mod route;
mod sources;
mod starters;
mod thing;
mod tree;

pub use super::query::Limits;
pub use access::Holder;
pub use find::Item;
pub(super) use find::NameIndex;
pub use matrix::{Cell, Matrix, NodeClass};
pub use route::Route;
pub use starters::SuggestedQueries;
pub use thing::{Entity, UnknownEntity};
pub(super) use tree::SourcesQuery;
pub use tree::{Branch, Tree};
