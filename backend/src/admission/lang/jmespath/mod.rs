//! JMESPath as Kyverno evaluates it, with the functions that Kyverno adds.
//!
//! The `jmespath` crate parses an expression, and supplies the standard functions. The tree is walked here, because the
//! crate's interpreter has no bounds, and no error for a missing key.

mod arithmetic;
pub mod budget;
pub mod duration;
pub mod error;
mod functions;
pub mod image;
mod interpreter;
pub mod partial;
mod path;
mod reads;
pub mod text;
pub mod variables;
pub mod wildcard;

pub use interpreter::search;
pub use path::clean_path;
pub use reads::follow;
