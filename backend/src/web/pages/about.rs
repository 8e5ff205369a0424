//! A thing's own page, and the heading that all such pages share.

use axum::extract::RawQuery;
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;

use super::{identity, namespace, role, workload};
use crate::analysis::explore::{Limits, Thing};
use crate::analysis::{Analysis, Row, Standing};
use crate::cluster::Name;
use crate::graph::Status;
use crate::web::error::WebError;
use crate::web::frame::{Frame, Tab};
use crate::web::paging::filters;
use crate::web::reports::Accepted;
use crate::web::state::Loaded;

/// How many items a list has before it only counts the rest.
const LISTED: usize = 50;

/// The first few of a list.
pub struct Few<T> {
    pub items: Vec<T>,
    pub more: usize,
}

impl<T> FromIterator<T> for Few<T> {
    fn from_iter<I: IntoIterator<Item = T>>(all: I) -> Self {
        let mut all = all.into_iter();
        Self { items: all.by_ref().take(LISTED).collect(), more: all.count() }
    }
}

/// A thing, and the status of its path to cluster admin.
pub type Rated = (Thing, Status);

/// The worst first.
pub fn rated<'a>(things: impl Iterator<Item = (Thing, Option<&'a Row>)>) -> Few<Rated> {
    let mut all: Vec<_> = things.map(|(thing, row)| (row.map_or(Status::None, |row| row.status), thing)).collect();
    all.sort();
    all.dedup();
    all.into_iter().map(|(status, thing)| (thing, status)).collect()
}

/// What a thing is, and how far it gets.
pub struct Heading<'a> {
    pub thing: Thing,
    pub status: Status,
    /// A set has no row of the exposure, and so neither of these.
    pub cause: Option<&'a str>,
    pub standing: Option<Standing>,
    pub techniques: Vec<&'static str>,
    pub has_gaps: bool,
}

impl<'a> Heading<'a> {
    pub fn of_row(analysis: &'a Analysis, thing: Thing, row: Option<&Row>) -> Self {
        let class = row.map(|row| &analysis.exposure.classes[row.class]);
        Self {
            thing,
            status: row.map_or(Status::None, |row| row.status),
            cause: class.map(|class| analysis.exposure.causes[class.cause].title.as_str()),
            standing: row.map(|row| row.standing),
            techniques: class.map(|class| class.outline.techniques()).unwrap_or_default(),
            has_gaps: !analysis.cluster.collection().gaps.is_empty(),
        }
    }

    /// All of the thing is pooled, which may get further than any one part, and so further than its `row`.
    pub fn pooled(analysis: &'a Analysis, thing: Thing, row: Option<&Row>) -> Result<Self, WebError> {
        let best = analysis.routes(std::slice::from_ref(&thing), &Thing::ADMIN, &Limits::default(), 1)?.pop();
        let status = best.as_ref().map_or(Status::None, |route| route.status);
        let techniques = best.iter().flat_map(|route| &route.steps).map(|step| step.technique).collect();
        Ok(Self { status, techniques, ..Self::of_row(analysis, thing, row.filter(|row| row.status == status)) })
    }
}

#[derive(Deserialize)]
struct Asked {
    name: String,
}

pub async fn show(loaded: Loaded, accepted: Accepted, RawQuery(query): RawQuery) -> Result<Response, WebError> {
    let thing: Thing = filters::<Asked>(query.as_deref())?.name.trim().parse().map_err(WebError::bad_request)?;
    let page = move |snapshot: &_, analysis: &Analysis| {
        let (frame, query) = (Frame { snapshot, tab: Tab::Paths }, query.as_deref());
        let page = match &thing {
            Thing::Named(Name::Identity(principal)) => identity::show(frame, analysis, &accepted, principal, query),
            Thing::Named(Name::Pod { .. }) | Thing::Workload { .. } => workload::show(frame, analysis, thing, query),
            Thing::Namespace(name) => namespace::show(frame, analysis, name, query),
            Thing::Role { .. } => role::show(frame, analysis, thing, query),
            _ => return Ok(Redirect::to(&frame.subject(thing)).into_response()),
        };
        Ok(page?.into_response())
    };
    loaded.with(page).await
}
