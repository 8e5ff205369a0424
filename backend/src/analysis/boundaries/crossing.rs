//! Finds the footholds that reach an area other than their own, each with its best path.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::boundary::{AssetKind, Boundary, Outsider};
use super::context::Context;
use crate::analysis::checks::{self, Test};
use crate::analysis::reachability::Reachability;
use crate::analysis::threads::on_all_cores;
use crate::analysis::{Exposure, Subject, resolve};
use crate::attack::{FactId, Status};
use crate::authz::Evidence;
use crate::graph::Search;
use crate::model::{Name, WorkloadId};
use crate::path::{RawPath, Renderer};

/// How many of a crossing's other areas its evidence names.
const NAMED_AREAS: usize = 8;

/// One fact of an area, as an example of its kind.
#[derive(Clone, Copy)]
pub struct Asset {
    pub area: usize,
    pub kind: AssetKind,
    pub fact: FactId,
}

/// What a foothold reaches across a boundary. Blocked paths do not count.
#[derive(Clone)]
pub struct Reach {
    pub subject: Subject,
    /// The areas that it may reach, sorted.
    pub own_areas: Vec<usize>,
    pub status: Status,
    /// That of its best path to cluster admin.
    pub to_admin: Status,
    /// Many footholds share each list.
    assets: Vec<(Status, Arc<[Asset]>)>,
}

pub struct Crossing {
    pub boundary: Arc<Boundary>,
    pub reach: Reach,
    pub path: RawPath,
    /// What the path ends at. For a Secret that the snapshot does not list, that is its namespace.
    pub end: Name,
    goal: FactId,
}

impl Reach {
    /// An area may come several times.
    pub fn assets(&self) -> impl Iterator<Item = (Status, Asset)> {
        let all = self.assets.iter().flat_map(|(status, assets)| assets.iter().map(|&asset| (*status, asset)));
        all.filter(|(_, asset)| !self.own_areas.contains(&asset.area))
    }

    /// The strongest status for each area, of the paths to one kind of asset or to any.
    pub fn areas(&self, kind: Option<AssetKind>) -> BTreeMap<usize, Status> {
        let mut areas = BTreeMap::new();
        for (status, asset) in self.assets().filter(|(_, asset)| kind.is_none_or(|kind| kind == asset.kind)) {
            let known = areas.entry(asset.area).or_insert(status);
            *known = status.min(*known);
        }
        areas
    }
}

impl Crossing {
    /// Whether the fact is in an area that the foothold must stay out of.
    pub fn is_goal(&self, fact: FactId) -> bool {
        is_goal(&self.boundary, &self.reach, fact)
    }

    /// What is reached, and each step with its grants.
    pub fn evidence(&self, renderer: Renderer<'_>) -> Vec<Evidence> {
        let cluster = renderer.rbac.cluster;
        let areas = &self.boundary.areas;
        let first = self.boundary.areas_of(self.goal).find(|area| !self.reach.own_areas.contains(area));
        let end = renderer.graph.fact(self.goal);
        let end = Name::held(cluster, end).map_or_else(|| renderer.title(end), String::from);
        let within = match first.map(|area| areas[area].label.as_str()) {
            Some(label) if let Some(tenant) = label.strip_prefix("tenant:") => format!(" in the tenant {tenant}"),
            Some(label) if label != end => format!(", which is of {label}"),
            _ => String::new(),
        };
        let subject = Name::subject(cluster, self.reach.subject);
        let mut evidence = vec![Evidence::note(format!("{subject} reaches {end}{within} ({})", self.path.status))];

        for step in &self.path.steps {
            let result = renderer.title(step.gives);
            let caveat = step.precondition.map(|text| format!(" (not certain: {text})")).unwrap_or_default();
            evidence.push(Evidence::note(format!("{}, which gives {result}{caveat}", step.variant.technique.title)));
            evidence.extend(step.grants(renderer.rbac));
        }
        if self.reach.to_admin <= Status::Possible && areas.len() > self.reach.own_areas.len() + 1 {
            let text = format!("it reaches cluster admin ({}), and so all the others too", self.reach.to_admin);
            evidence.push(Evidence::note(text));
        }
        if self.reach.to_admin > Status::Open {
            let mut others = self.reach.areas(None);
            others.retain(|&area, status| Some(area) != first && *status < self.reach.to_admin);
            let named =
                others.iter().take(NAMED_AREAS).map(|(&area, status)| format!("{} ({status})", areas[area].label));
            let more = (others.len() > NAMED_AREAS).then(|| format!("{} more", others.len() - NAMED_AREAS));
            let listed: Vec<String> = named.chain(more).collect();
            if !listed.is_empty() {
                evidence.push(Evidence::note(format!("it also reaches {}", listed.join(", "))));
            }
        }
        evidence
    }
}

fn is_goal(boundary: &Boundary, reach: &Reach, fact: FactId) -> bool {
    boundary.areas_of(fact).any(|area| !reach.own_areas.contains(&area))
}

pub fn name_of(context: Context<'_>, asset: FactId) -> Name {
    let cluster = context.cluster;
    let fact = context.graph.fact(asset);
    let namespace = || Some(Name::namespace(cluster, fact.targets(cluster).namespace?));
    Name::held(cluster, fact).or_else(namespace).unwrap_or(Name::ClusterAdmin)
}

/// The crossings of every check that has a boundary. A workload has at most one for each.
pub fn find(context: Context<'_>, exposure: &Exposure) -> Vec<Crossing> {
    let mut boundaries = Vec::new();
    for check in checks::in_force(context.settings) {
        if let Test::Boundary(protected) = check.test {
            boundaries.push(Boundary::new(context, check, protected));
        }
    }
    across(context, exposure, boundaries)
}

pub(super) fn across(
    context: Context<'_>,
    exposure: &Exposure,
    boundaries: Vec<(Boundary, Vec<Outsider>)>,
) -> Vec<Crossing> {
    let graph = context.graph;
    let subjects: IndexSet<Subject> =
        boundaries.iter().flat_map(|(_, outsiders)| outsiders).map(|(subject, _)| *subject).collect();
    if subjects.is_empty() {
        return Vec::new();
    }
    let starts = subjects.iter().map(|subject| graph.find(subject.foothold(graph)).into_iter().collect()).collect();
    let reachability = Reachability::new(context.cluster, graph, exposure, starts, Status::Possible);

    let mut crossings = Vec::new();
    for (boundary, outsiders) in boundaries {
        let reaches = reaches(context, exposure, &boundary, outsiders, &subjects, &reachability);
        if !reaches.is_empty() {
            crossings.extend(with_paths(context, &Arc::new(boundary), &reaches));
        }
    }
    crossings
}

/// `subjects` are in the order of the reachability's starts.
fn reaches(
    context: Context<'_>,
    exposure: &Exposure,
    boundary: &Boundary,
    outsiders: Vec<Outsider>,
    subjects: &IndexSet<Subject>,
    reachability: &Reachability,
) -> FxHashMap<Subject, Reach> {
    let graph = context.graph;
    let mut assets_of_sets: FxHashMap<usize, Arc<[Asset]>> = FxHashMap::default();
    let mut reaches = Vec::new();
    let mut by_workload: BTreeMap<WorkloadId, Reach> = BTreeMap::new();
    for (subject, own_areas) in outsiders {
        let sets = subjects.get_index_of(&subject).into_iter().flat_map(|start| &reachability.of_starts[start]);
        let mut assets = Vec::new();
        for reached in sets {
            let examples = || examples(context, boundary, &reachability.sets[reached.set]);
            assets.push((reached.status, assets_of_sets.entry(reached.set).or_insert_with(examples).clone()));
        }
        let to_admin = graph.find(subject.foothold(graph)).map_or(Status::None, |fact| exposure.status_from(fact));
        let mut reach = Reach { subject, own_areas, status: Status::None, to_admin, assets };
        let Some((status, _)) = reach.assets().next() else { continue };
        reach.status = status;
        let Some(pod) = subject.pod() else {
            reaches.push(reach);
            continue;
        };
        // Replicas on different nodes may reach different things.
        let workload = context.cluster.pods[pod].workload;
        if let Some(mut other) = by_workload.remove(&workload) {
            if other.status <= reach.status {
                std::mem::swap(&mut reach, &mut other);
            }
            reach.to_admin = reach.to_admin.min(other.to_admin);
            reach.assets.extend(other.assets);
        }
        by_workload.insert(workload, reach);
    }
    reaches.into_iter().chain(by_workload.into_values()).map(|reach| (reach.subject, reach)).collect()
}

/// The first of the facts for each area and kind.
fn examples(context: Context<'_>, boundary: &Boundary, facts: &[FactId]) -> Arc<[Asset]> {
    let mut examples = BTreeMap::new();
    for &fact in facts {
        let kind = AssetKind::of(context.graph.fact(fact));
        for area in boundary.areas_of(fact) {
            examples.entry((area, kind)).or_insert(Asset { area, kind, fact });
        }
    }
    examples.into_values().collect()
}

fn with_paths(context: Context<'_>, boundary: &Arc<Boundary>, reaches: &FxHashMap<Subject, Reach>) -> Vec<Crossing> {
    let graph = context.graph;
    let distances = boundary.distances(graph);
    let subjects: Vec<Subject> = reaches.keys().copied().collect();
    on_all_cores(&subjects, || {
        let mut search = Search::new(graph, Some(distances));
        move |subject: Subject| {
            let reach = reaches.get(&subject)?;
            let is_goal = |fact| is_goal(boundary, reach, fact);
            let held = subject.foothold(graph);
            let groups = resolve::groups_of(context.cluster, graph, held).filter(|&group| is_goal(group));
            let footholds: Vec<FactId> = graph.find(held).into_iter().chain(groups).collect();
            let goal = search.run_to_match(&footholds, Status::Possible, is_goal);
            debug_assert!(goal.is_some(), "the search disagrees with the closure of {subject:?}");
            let path = RawPath::new(context.rbac, &search, goal?, subject.pod().as_slice())?;
            Some(Crossing {
                boundary: boundary.clone(),
                reach: reach.clone(),
                path,
                end: name_of(context, goal?),
                goal: goal?,
            })
        }
    })
}
