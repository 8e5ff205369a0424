//! Steps that are put to admission policies and webhooks.

mod assumptions;
mod bypass;
mod callers;
mod capsule;
mod command;
mod findings;
mod forms;
mod free_fields;
pub mod guards;
mod pods;
mod twin_namespaces;
mod webhooks;

/// What the files of this folder have in common.
mod prelude {
    pub use serde_json::{Value, json};

    pub use super::guards::*;
    pub use crate::fixture::ClusterFixture;
    pub use crate::objects::*;
    pub(crate) use crate::program::{self, items};

    pub const APP: &str = "sa:shop/app";

    /// The account `shop/app` may create pods.
    pub fn shop() -> ClusterFixture {
        ClusterFixture::new().with(object("Namespace", "shop", json!({}))).grant(APP, "shop", &["create pods"])
    }

    /// The node `held` runs an agent with the rules, and the prize runs on `home`.
    pub fn theft(rules: &[&str]) -> ClusterFixture {
        ClusterFixture::new().agent("agent", "", rules).running(victim("Deployment", json!({})), "home")
    }

    impl ClusterFixture {
        pub fn all(self, objects: impl IntoIterator<Item = Value>) -> Self {
            objects.into_iter().fold(self, Self::with)
        }

        pub fn escape(&self) -> String {
            self.route(APP, "node:home")
        }

        pub fn steal(&self) -> String {
            self.route("node:held", "sa:vault/prize")
        }

        /// The last step of the best path.
        pub fn last_step(&self, from: &str, to: &str) -> Value {
            items(&self.paths(from, to)["paths"][0]["steps"]).last().unwrap().clone()
        }
    }
}
