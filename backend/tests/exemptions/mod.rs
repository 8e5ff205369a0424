//! Generates policies with exemptions, and checks each status of `paths` against the real admission controller.
//!
//! | Status | Check |
//! | --- | --- |
//! | `open` | The step's own requests are admitted. |
//! | `blocked` | The policy denies each of a batch of random requests that carry the same attack. |
//! | `possible` | It is rare, and the guard's message names a field. |

mod check;
mod conditions;
mod kyverno;
mod scenario;
mod validating;
mod variants;
