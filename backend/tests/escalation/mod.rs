//! Privilege escalation other than pod theft: from the account `shop/app`, mostly to cluster admin.

mod credentials;
mod pods;
mod roles;

use serde_json::json;

use crate::fixture::ClusterFixture;
use crate::objects::{account, enforcing, victim};

const APP: &str = "sa:shop/app";

fn cluster() -> ClusterFixture {
    ClusterFixture::new()
        .running(victim("Deployment", json!({})), "home")
        .with(enforcing("vault", "restricted"))
        .with(account("shop/app"))
}

fn route_to_admin(fixture: &ClusterFixture) -> String {
    fixture.route(APP, "cluster-admin")
}

/// Asserts the route for each set of rules, bound in the namespace or else everywhere.
fn assert_routes(fixture: &ClusterFixture, namespace: &str, routes: &[(&[&str], &str)]) {
    for (rules, expected) in routes {
        assert_eq!(
            route_to_admin(&fixture.clone().grant(APP, namespace, rules)),
            *expected,
            "{rules:?} in `{namespace}`"
        );
    }
}
