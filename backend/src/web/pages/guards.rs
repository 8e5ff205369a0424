use askama::Template;
use axum::extract::RawQuery;

use super::{Rendered, render};
use crate::analysis::Analysis;
use crate::analysis::guards::{Condition, GuardReport};
use crate::web::frame::{Frame, Tab};
use crate::web::paging::Page;
use crate::web::state::Loaded;

/// How many names a cell lists before it only counts.
const LISTED: usize = 5;

#[derive(Template)]
#[template(path = "guards.html")]
struct Guards<'a> {
    frame: Frame<'a>,
    ineffective: usize,
    page: Page<GuardReport>,
}

pub async fn show(loaded: Loaded, RawQuery(query): RawQuery) -> Rendered {
    let page = move |snapshot: &_, analysis: &Analysis| {
        let guards = analysis.guards();
        let ineffective = guards.iter().filter(|guard| guard.condition == Condition::Ineffective).count();
        let page = Page::new(guards, query.as_deref(), |guard| guard);
        render(&Guards { frame: Frame { snapshot, tab: Tab::Guards }, ineffective, page })
    };
    loaded.with(page).await
}
