//! The stored snapshots, grouped by cluster.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use askama::Template;
use axum::extract::{RawQuery, State};
use axum::http::StatusCode;
use serde::Deserialize;

use crate::report::figures::counted;
use crate::report::trend::{Point, Trend};
use crate::store::Snapshot;
use crate::web::error::WebError;
use crate::web::paging::{self, Page};
use crate::web::render::{Rendered, render};
use crate::web::state::Server;

/// How many of a cluster's snapshots the whole list shows.
const RECENT: usize = 3;

#[derive(Template)]
#[template(path = "snapshots.html")]
struct Snapshots {
    /// The newest snapshot of the cluster whose whole history is shown.
    chosen: Option<Snapshot>,
    page: Page<Entry>,
    max_upload_mib: u32,
    signed_in: bool,
    /// An upload from this page is still being imported.
    is_importing: bool,
    /// Those of such uploads that nobody has been told of.
    failures: Vec<String>,
}

enum Entry {
    Cluster(History, Vec<Snapshot>),
    /// Stands between the clusters and the snapshots that have neither a uid nor a cluster's name.
    Others,
    Single(Snapshot),
}

struct History {
    count: usize,
    latest: Snapshot,
    trend: Option<Trend>,
}

#[derive(Deserialize)]
struct Filter {
    /// Selects every cluster that has this name.
    cluster: Option<String>,
    #[serde(rename = "cluster-id")]
    cluster_id: Option<i64>,
}

pub async fn show(State(server): State<Server>, RawQuery(query): RawQuery) -> Rendered {
    let filter: Filter = paging::filters(query.as_deref())?;
    // An import that ends between these two lines must be in one of them.
    let is_importing = server.imports.under_way().iter().any(|import| import.is_detached);
    let mut snapshots = server.app.store.list().await?;
    let chosen = filter.apply(&mut snapshots)?;
    let entries = if chosen.is_some() { whole_histories(snapshots) } else { grouped(snapshots) };
    render(&Snapshots {
        chosen,
        page: Page::new(entries, query.as_deref(), |entry| entry),
        max_upload_mib: server.options.max_upload_mib,
        signed_in: server.options.tokens.is_some(),
        is_importing,
        failures: server.imports.take_failures(),
    })
}

impl Filter {
    /// If a cluster is asked for, keeps only its snapshots and returns the newest.
    fn apply(&self, snapshots: &mut Vec<Snapshot>) -> Result<Option<Snapshot>, WebError> {
        let wanted = if let Some(id) = self.cluster_id {
            snapshots.retain(|snapshot| snapshot.cluster_id == id);
            id.to_string()
        } else if let Some(name) = &self.cluster {
            snapshots.retain(|snapshot| snapshot.has_cluster_name(name));
            name.clone()
        } else {
            return Ok(None);
        };
        match snapshots.first() {
            Some(newest) => Ok(Some(newest.clone())),
            None => Err(WebError::new(StatusCode::NOT_FOUND, format!("there is no snapshot of a cluster `{wanted}`"))),
        }
    }
}

/// Each cluster's history with its snapshots, by the cluster's name.
fn by_cluster(snapshots: Vec<Snapshot>) -> Vec<(History, Vec<Snapshot>)> {
    let mut groups: BTreeMap<(Option<String>, i64), Vec<Snapshot>> = BTreeMap::new();
    for snapshot in snapshots {
        groups.entry((snapshot.cluster.clone(), snapshot.cluster_id)).or_default().push(snapshot);
    }
    groups.into_values().filter_map(|group| Some((History::of(&group)?, group))).collect()
}

/// Each snapshot is an entry of its own, so that a long history is paged.
fn whole_histories(snapshots: Vec<Snapshot>) -> Vec<Entry> {
    let mut entries = Vec::new();
    for (history, group) in by_cluster(snapshots) {
        entries.push(Entry::Cluster(history, Vec::new()));
        entries.extend(group.into_iter().map(Entry::Single));
    }
    entries
}

/// The most exposed cluster comes first.
fn grouped(snapshots: Vec<Snapshot>) -> Vec<Entry> {
    let (known, others): (Vec<_>, Vec<_>) = snapshots.into_iter().partition(Snapshot::has_known_cluster);
    let mut clusters = by_cluster(known);
    clusters.sort_by_key(|(history, _)| {
        Reverse((history.latest.totals.open_footholds, history.latest.totals.possible_footholds))
    });
    let divider = (!clusters.is_empty() && !others.is_empty()).then_some(Entry::Others);
    let clusters =
        clusters.into_iter().map(|(history, group)| Entry::Cluster(history, group.into_iter().take(RECENT).collect()));
    clusters.chain(divider).chain(others.into_iter().map(Entry::Single)).collect()
}

impl History {
    /// From one cluster's snapshots, newest first.
    fn of(snapshots: &[Snapshot]) -> Option<Self> {
        let latest = snapshots.first()?.clone();
        let points: Vec<Point> = snapshots.iter().rev().map(Snapshot::trend_point).collect();
        Some(Self { count: snapshots.len(), latest, trend: Trend::of(&points) })
    }

    fn url(&self) -> String {
        format!("/?cluster-id={}", self.latest.cluster_id)
    }
}
