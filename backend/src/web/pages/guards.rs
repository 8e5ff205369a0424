//! The admission controls, and what each one blocks.

use std::hash::Hash;
use std::mem::discriminant;

use askama::Template;
use axum::extract::RawQuery;

use crate::analysis::Analysis;
use crate::analysis::guards::{Condition, GuardReport};
use crate::web::frame::{Frame, Tab};
use crate::web::paging::{Class, Page};
use crate::web::render::{Rendered, render};
use crate::web::state::Loaded;

/// How many names a cell lists before it only counts.
const LISTED: usize = 5;
/// This many budgets, or namespaces with Pod Security, that do the same are one row.
const MIN_FOLDED_ROWS: usize = 4;

#[derive(Template)]
#[template(path = "guards.html")]
struct Guards<'a> {
    frame: Frame<'a>,
    ineffective: usize,
    page: Page<Class<&'a GuardReport>>,
}

/// Each policy is a row of its own.
fn fold_key<'a>(report: &&'a GuardReport) -> Option<impl Eq + Hash + use<'a>> {
    let effects = [&report.blocks, &report.undecided, &report.bypassed].map(Vec::is_empty);
    let kind = report.guard.policy().is_none().then(|| discriminant(&report.guard))?;
    Some((kind, &report.refuses, effects, report.removers.is_empty()))
}

pub async fn show(loaded: Loaded, RawQuery(query): RawQuery) -> Rendered {
    let page = move |snapshot: &_, analysis: &Analysis| {
        let guards = analysis.guards();
        let ineffective = guards.iter().filter(|guard| guard.condition == Condition::Ineffective).count();
        let page = Page::folded(MIN_FOLDED_ROWS, guards.iter().collect(), query.as_deref(), fold_key, |guard| guard);
        render(&Guards { frame: Frame { snapshot, tab: Tab::Guards }, ineffective, page })
    };
    loaded.with(page).await
}
