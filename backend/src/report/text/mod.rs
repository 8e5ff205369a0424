//! Results for a terminal.

mod format;
mod paths;
mod scan;

pub use super::escape::{one_line, printable};
pub use format::{assumptions, counted, partial, question, some_of, table};
pub use paths::paths;
pub use scan::scan;
