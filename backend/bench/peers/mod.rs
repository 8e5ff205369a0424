//! Other programs that do part of kubereach's work, run on the same input.

pub mod kyverno;
mod peer;
mod pods;
pub mod trivy;
