//! kubereach's own parsers, with only the modules that they need. The whole crate would bring a web server, a database
//! and a Kubernetes client into the instrumented build.
//!
//! What each target checks is in the file `agreement.rs` beside its parser, which the unit tests use too.

#![allow(dead_code, unused_imports, reason = "the modules that use the rest are left out")]

#[path = "../../backend/src/admission"]
mod admission {
    pub mod lang {
        pub mod rego {
            pub mod agreement;
            mod cost;
            mod error;
            mod limits;
            mod meter;
            mod module;
            mod repair;
            mod rewrite;
            mod syntax;
        }
        mod step_budget;
    }
}

#[path = "../../backend/src/import"]
mod import {
    pub mod audit;
    mod configuration;
    mod document;
    mod dumps;
    mod error;
    mod file_name;
    pub mod json_index;
    mod limits;
    mod normalize;
    mod openshift;
    mod pages;
    mod raw_object;
    mod resources;
    mod sink;
    pub mod yaml;

    use error::ImportError;
    use raw_object::{NormalizeError, RawObject};
}

#[path = "../../backend/src/interrupt.rs"]
mod interrupt;
#[path = "../../backend/src/model/mod.rs"]
mod model;
#[path = "../../backend/src/redact/mod.rs"]
mod redact;

pub use admission::lang::rego::agreement::check as check_rego_rewrite;
pub use import::audit::agreement::check as check_audit_log;
pub use import::json_index::agreement::check as check_json_index;
pub use import::yaml::agreement::check as check_yaml_pieces;
