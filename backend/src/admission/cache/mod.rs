//! Read sets, and the verdicts that requests with the same digest share.

mod memo;
pub mod reads;
pub mod verdicts;
