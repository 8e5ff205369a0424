//! What a path across a boundary rests on: what it reaches in each area, and the grants that begin any route to one.

use std::collections::BTreeMap;
use std::sync::Arc;

use strum::VariantArray;

use super::of_paths::{Finder, Goal, Route};
use super::prerequisite::{EVERY_TENANT, Prerequisite};
use crate::analysis::boundaries::{AssetKind, Crossing};
use crate::analysis::checks::CROSS_TENANT;
use crate::analysis::threads::on_all_cores;
use crate::analysis::{Finding, Subject};
use crate::attack::Status;
use crate::authz::Rbac;
use crate::graph::Graph;
use crate::model::Name;

/// A foothold that reaches all the other tenants has them listed one by one, unless they are more than this.
const LISTED_TENANTS: usize = 20;

/// By check and subject.
type Found = ((&'static str, Subject), Vec<Arc<Prerequisite>>);

pub fn all(rbac: Rbac<'_>, graph: &Graph, findings: &[Finding]) -> Vec<Found> {
    let mut by_check: BTreeMap<&'static str, BTreeMap<Subject, &Crossing>> = BTreeMap::new();
    for finding in findings {
        if let Some(crossing) = &finding.crossing {
            by_check.entry(finding.check.id).or_default().insert(finding.subject, crossing);
        }
    }
    let mut found = Vec::new();
    for (&check, crossings) in &by_check {
        let Some(distances) = crossings.values().next().map(|any| any.boundary.distances(graph)) else {
            continue;
        };
        found.extend(on_all_cores(&Vec::from_iter(crossings.keys().copied()), || {
            let mut finder = Finder::new(rbac, graph, distances);
            move |subject| {
                let crossing = *crossings.get(&subject)?;
                let route =
                    Route { subject, path: &crossing.path, weakest: Status::Possible, goal: Goal::Across(crossing) };
                Some(((check, subject), finder.of_route(&route, reached(crossing))))
            }
        }));
    }
    found
}

fn reached(Crossing { boundary, reach, .. }: &Crossing) -> Vec<Prerequisite> {
    let mut reached = Vec::new();
    if reach.to_admin <= Status::Possible {
        let target = Name::ClusterAdmin.to_string();
        reached.push(Prerequisite::Reaches { target, kind: None, status: reach.to_admin });
    }
    if reach.to_admin == Status::Open {
        return reached;
    }
    for &kind in AssetKind::VARIANTS {
        let reaches =
            |target: &str, status| Prerequisite::Reaches { target: target.to_owned(), kind: Some(kind), status };
        let mut areas = reach.areas(Some(kind));
        areas.retain(|_, status| *status < reach.to_admin);
        let has_every_tenant = boundary.check.id == CROSS_TENANT.id
            && areas.len() > LISTED_TENANTS
            && areas.len() + reach.own_areas.len() == boundary.areas.len();
        if has_every_tenant && let Some(weakest) = areas.values().copied().max() {
            reached.push(reaches(EVERY_TENANT, weakest));
            areas.retain(|_, status| *status < weakest);
        }
        reached.extend(areas.into_iter().map(|(area, status)| reaches(&boundary.areas[area].label, status)));
    }
    reached
}
