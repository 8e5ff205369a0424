//! What the API server and the distribution do.

pub mod stock;
