//! Search: its page, and the suggestions that a script shows while a name is typed.

use askama::Template;
use axum::Json;
use axum::extract::RawQuery;
use serde::Serialize;

use crate::analysis::explore::Thing;
use crate::analysis::{Analysis, Row};
use crate::graph::Status;
use crate::web::error::WebError;
use crate::web::frame::{Frame, Tab};
use crate::web::pages::{Rendered, render};
use crate::web::paging::{Page, TextFilter, filters};
use crate::web::state::Loaded;

const SUGGESTIONS: usize = 10;

#[derive(Serialize)]
pub struct Found {
    name: String,
    kind: &'static str,
    url: String,
    /// That of its path to cluster admin.
    status: Option<Status>,
}

impl Found {
    fn new(frame: &Frame<'_>, (thing, row): (Thing, Option<&Row>)) -> Self {
        Self {
            name: thing.to_string(),
            kind: thing.noun(),
            url: frame.subject(&thing),
            status: row.map(|row| row.status),
        }
    }
}

#[derive(Template)]
#[template(path = "explore/search.html")]
struct Results<'a> {
    frame: Frame<'a>,
    filter: TextFilter,
    page: Page<Found>,
}

pub async fn show(loaded: Loaded, RawQuery(query): RawQuery) -> Rendered {
    let filter: TextFilter = filters(query.as_deref())?;
    let page = move |snapshot: &_, analysis: &Analysis| {
        let frame = Frame { snapshot, tab: Tab::Paths };
        let page = Page::new(analysis.find(&filter.q), query.as_deref(), |found| Found::new(&frame, found));
        render(&Results { frame, filter, page })
    };
    loaded.with(page).await
}

pub async fn suggest(loaded: Loaded, RawQuery(query): RawQuery) -> Result<Json<Vec<Found>>, WebError> {
    let filter: TextFilter = filters(query.as_deref())?;
    let suggestions = move |snapshot: &_, analysis: &Analysis| {
        let (frame, best) =
            (Frame { snapshot, tab: Tab::Paths }, analysis.find(&filter.q).into_iter().take(SUGGESTIONS));
        Ok(Json(best.map(|found| Found::new(&frame, found)).collect()))
    };
    loaded.with(suggestions).await
}
