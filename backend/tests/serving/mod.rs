//! The server as a team runs it: who gets in, what it refuses, and what it survives.

mod access;
pub mod default_token;
#[cfg(unix)]
mod faults;
mod fleet;
#[cfg(unix)]
mod hostile;
mod identity;
mod limits;
#[cfg(unix)]
mod queue;
mod sites;
