//! The page of guards.

use askama::Template;
use axum::Router;
use axum::extract::RawQuery;
use axum::routing::get;

use super::frame::{Frame, Tab};
use super::pages::{Rendered, render};
use super::paging::Page;
use super::state::{Loaded, Server};
use crate::analysis::Analysis;
use crate::analysis::guards::{Condition, GuardReport};

/// How many names a cell lists before it only counts.
const LISTED: usize = 5;

pub fn routes() -> Router<Server> {
    Router::new().route("/snapshots/{id}/guards", get(show))
}

#[derive(Template)]
#[template(path = "guards.html")]
struct Guards<'a> {
    frame: Frame<'a>,
    ineffective: usize,
    page: Page<GuardReport>,
}

async fn show(loaded: Loaded, RawQuery(query): RawQuery) -> Rendered {
    let page = move |snapshot: &_, analysis: &Analysis| {
        let guards = analysis.guards();
        let ineffective = guards.iter().filter(|guard| guard.condition == Condition::Ineffective).count();
        let page = Page::new(guards, query.as_deref(), |guard| guard);
        render(&Guards { frame: Frame { snapshot, tab: Tab::Guards }, ineffective, page })
    };
    loaded.with(page).await
}
