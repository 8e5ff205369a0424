//! The types that Kubernetes adds to CEL. Their functions are in [`super::library`].

mod check;
mod format;
mod quantity;
mod url;

pub use check::Check;
pub use format::Format;
pub use quantity::Quantity;
pub use url::Url;
