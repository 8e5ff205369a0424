//! A foothold with more routes than the planner breaks one at a time.

use super::cases::base;
use super::planned::Planned;
use crate::fixture::ClusterFixture;

const ROUTES: usize = 20;
const FLAGS: [&str; 3] = ["--from=user:ann", "--pin=user:ann", "--pin=sa:vault/prize"];

/// Ann may get a token for each account in `relays`, and each of those may get the admin's.
fn relays() -> ClusterFixture {
    let start = base().grant("user:ann", "relays", &["create serviceaccounts/token"]);
    (0..ROUTES).fold(start, |fixture, number| {
        fixture.grant(&format!("sa:relays/relay-{number}"), "vault", &["create serviceaccounts/token"])
    })
}

#[test]
fn each_route_is_broken_once() {
    let planned = Planned::of(&relays(), &FLAGS);
    assert_eq!(planned.titles().len(), ROUTES, "{:#?}", planned.titles());
    assert_eq!(planned.status("user:ann"), "none");
}

#[test]
fn a_longer_route_that_is_pinned_leaves_the_others_alone() {
    let fixture = relays().grant("sa:relays/first", "far", &["create serviceaccounts/token"]).grant(
        "sa:far/second",
        "vault",
        &["create serviceaccounts/token"],
    );
    let planned = Planned::of(&fixture, &[&FLAGS[..], &["--pin=sa:relays/first", "--pin=sa:far/second"]].concat());
    assert_eq!(planned.titles(), [] as [&str; 0]);
    let result = planned.foothold_result("user:ann");
    assert_eq!(result["after"], "open");
    assert!(result["responsible"].to_string().contains("far/second"), "{result:#}");
}
