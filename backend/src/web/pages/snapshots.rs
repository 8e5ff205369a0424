//! The stored snapshots, grouped by cluster.

use std::cmp::{Ordering, Reverse};
use std::collections::BTreeMap;

use askama::Template;
use axum::extract::{RawQuery, State};
use axum::http::StatusCode;
use serde::Deserialize;

use crate::store::Snapshot;
use crate::web::error::WebError;
use crate::web::figures::counted;
use crate::web::paging::{self, Page};
use crate::web::render::{Rendered, render};
use crate::web::state::Server;

/// How many of a cluster's snapshots the whole list shows, and how many its trend does.
const RECENT: usize = 3;
const TREND: usize = 20;
/// The size of a trend's drawing.
const WIDTH: usize = 100;
const HEIGHT: usize = 20;

#[derive(Template)]
#[template(path = "snapshots.html")]
struct Snapshots {
    /// The newest snapshot of the cluster whose whole history is shown.
    chosen: Option<Snapshot>,
    page: Page<Entry>,
    max_upload_mib: u32,
    signed_in: bool,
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

/// How the number of open footholds went.
struct Trend {
    direction: &'static str,
    change: String,
    /// Oldest first, in words and as the points of a line.
    values: String,
    points: String,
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
    let mut snapshots = server.app.store.list().await?;
    let chosen = filter.apply(&mut snapshots)?;
    let entries = if chosen.is_some() { whole_histories(snapshots) } else { grouped(snapshots) };
    render(&Snapshots {
        chosen,
        page: Page::new(entries, query.as_deref(), |entry| entry),
        max_upload_mib: server.options.max_upload_mib,
        signed_in: server.options.tokens.is_some(),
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
        let recent: Vec<&Snapshot> = snapshots.iter().take(TREND).rev().collect();
        Some(Self { count: snapshots.len(), latest, trend: Trend::of(&recent) })
    }

    fn url(&self) -> String {
        format!("/?cluster-id={}", self.latest.cluster_id)
    }
}

impl Trend {
    /// From snapshots that run from the oldest to the newest.
    fn of(snapshots: &[&Snapshot]) -> Option<Self> {
        let [.., before, now] = snapshots else { return None };
        let shows_less = !now.coverage.lost_since(&before.coverage).is_empty();
        let shows_more = !before.coverage.lost_since(&now.coverage).is_empty();
        let difference = counted(now.totals.open_footholds.abs_diff(before.totals.open_footholds), "open foothold");
        let (direction, change) = match now.totals.open_footholds.cmp(&before.totals.open_footholds) {
            Ordering::Greater if shows_more => ("worse", format!("up by {difference}, but more was read")),
            Ordering::Greater => ("worse", format!("up by {difference}")),
            // What was not read may still be there.
            Ordering::Less | Ordering::Equal if shows_less => ("level", "unknown, as less was read".to_owned()),
            Ordering::Less if now.coverage.essential().next().is_some() => {
                ("level", format!("down by {difference}, in what was read"))
            }
            Ordering::Less => ("better", format!("down by {difference}")),
            Ordering::Equal => ("level", "as many open footholds as before".to_owned()),
        };
        // The line would fall where a snapshot only shows less than the one before it.
        let mut drawn: Vec<&Snapshot> = Vec::new();
        for snapshot in snapshots {
            let only_seems_lower = drawn.last().is_some_and(|last| {
                snapshot.totals.open_footholds < last.totals.open_footholds
                    && !snapshot.coverage.lost_since(&last.coverage).is_empty()
            });
            if !only_seems_lower {
                drawn.push(snapshot);
            }
        }
        let open: Vec<usize> = drawn.iter().map(|snapshot| snapshot.totals.open_footholds).collect();
        let top = open.iter().copied().fold(1, usize::max);
        let point =
            |(place, value)| format!("{},{}", place * WIDTH / (open.len() - 1).max(1), HEIGHT - value * HEIGHT / top);
        let points = open.iter().copied().enumerate().map(point).collect::<Vec<_>>().join(" ");
        let values = open.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
        Some(Self { direction, change, values, points })
    }
}
