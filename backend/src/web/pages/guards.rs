//! The admission controls, what each one blocks, and who gets past it.

use std::borrow::Borrow;
use std::hash::Hash;
use std::mem::discriminant;

use askama::Template;
use axum::extract::RawQuery;
use serde::Deserialize;

use crate::analysis::Analysis;
use crate::analysis::guards::{Condition, GuardReport};
use crate::model::Name;
use crate::web::error::WebError;
use crate::web::frame::{Frame, Tab, escaped};
use crate::web::paging::{Class, Page, filters};
use crate::web::render::{Rendered, render};
use crate::web::state::Loaded;

/// How many names a cell lists before it links to the whole list.
const LISTED: usize = 5;
/// This many budgets, or namespaces with Pod Security, that do the same are one row.
const MIN_FOLDED_ROWS: usize = 4;

#[derive(Template)]
#[template(path = "guards.html")]
struct Guards<'a> {
    frame: Frame<'a>,
    ineffective: usize,
    bypassed: usize,
    page: Page<Class<Row<'a>>>,
}

/// One list of one guard, page by page.
#[derive(Template)]
#[template(path = "guard_list.html")]
struct WholeList<'a> {
    frame: Frame<'a>,
    title: &'a str,
    heading: &'static str,
    page: Page<Entry<'a>>,
}

#[derive(Deserialize)]
struct Selection {
    /// The guard's position among all.
    guard: Option<usize>,
    list: Option<List>,
}

#[derive(Clone, Copy, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
enum List {
    Bypasses,
    RemovedBy,
    Undecided,
    Blocks,
    Removers,
}

impl List {
    fn heading(self) -> &'static str {
        match self {
            Self::Bypasses => "Identities that bypass it",
            Self::RemovedBy => "Footholds whose path to cluster admin removes it",
            Self::Undecided => "Footholds whose path to cluster admin it may block",
            Self::Blocks => "Footholds whose path to cluster admin it blocks",
            Self::Removers => "Identities that can remove it, besides administrators",
        }
    }
}

struct Entry<'a> {
    name: &'a Name,
    url: String,
    note: Option<String>,
}

#[derive(Clone, Copy)]
struct Row<'a> {
    position: usize,
    report: &'a GuardReport,
}

// A template passes an argument by value or by reference, depending on how it is written there.
impl<'a> Row<'a> {
    fn count(&self, list: impl Borrow<List>) -> usize {
        match list.borrow() {
            List::Bypasses => self.report.bypasses.len(),
            List::RemovedBy => self.report.removed_by.len(),
            List::Undecided => self.report.undecided.len(),
            List::Blocks => self.report.blocks.len(),
            List::Removers => self.report.removers.len(),
        }
    }

    fn url(&self, list: impl Borrow<List>) -> String {
        format!("?guard={}&list={}", self.position, list.borrow())
    }

    fn first(&self, frame: &Frame<'_>, list: impl Borrow<List>) -> Vec<Entry<'a>> {
        let list = *list.borrow();
        (0..self.count(list).min(LISTED)).map(|index| self.entry(frame, list, index)).collect()
    }

    fn entry(&self, frame: &Frame<'_>, list: List, index: usize) -> Entry<'a> {
        let report = self.report;
        let foothold = |name: &'a Name| Entry { name, url: frame.path(name), note: None };
        match list {
            List::Bypasses => {
                let bypass = &report.bypasses[index];
                let name = &bypass.actor;
                let url = match &bypass.target {
                    Some(target) => format!("{}&to={}", frame.path(name), escaped(target)),
                    None => frame.path(name),
                };
                Entry { name, url, note: Some(format!("by {}", bypass.method)) }
            }
            List::RemovedBy => foothold(&report.removed_by[index]),
            List::Undecided => foothold(&report.undecided[index]),
            List::Blocks => foothold(&report.blocks[index]),
            List::Removers => {
                let (name, method) = &report.removers[index];
                Entry { name, url: frame.subject(name), note: Some(method.clone()) }
            }
        }
    }
}

/// Each policy is a row of its own.
fn fold_key<'a>(row: &Row<'a>) -> Option<impl Eq + Hash + use<'a>> {
    let report = row.report;
    let effects = [&report.blocks, &report.undecided, &report.removed_by].map(Vec::is_empty);
    let kind = report.guard.policy().is_none().then(|| discriminant(&report.guard))?;
    Some((kind, &report.refuses, effects, report.removers.is_empty()))
}

fn all_guards(frame: Frame<'_>, guards: &[GuardReport], query: Option<&str>) -> Rendered {
    let count = |condition| guards.iter().filter(|guard| guard.condition == condition).count();
    let rows = guards.iter().enumerate().map(|(position, report)| Row { position, report }).collect();
    let page = Page::folded(MIN_FOLDED_ROWS, rows, query, fold_key, |row| row);
    render(&Guards { frame, ineffective: count(Condition::Ineffective), bypassed: count(Condition::Bypassed), page })
}

fn whole_list(frame: Frame<'_>, row: Row<'_>, list: List, query: Option<&str>) -> Rendered {
    let page = Page::new((0..row.count(list)).collect(), query, |index| row.entry(&frame, list, index));
    render(&WholeList { frame, title: &row.report.title, heading: list.heading(), page })
}

pub async fn show(loaded: Loaded, RawQuery(query): RawQuery) -> Rendered {
    let selection: Selection = filters(query.as_deref())?;
    let page = move |snapshot: &_, analysis: &Analysis| {
        let frame = Frame { snapshot, tab: Tab::Guards };
        let guards = analysis.guards();
        let (Some(position), Some(list)) = (selection.guard, selection.list) else {
            return all_guards(frame, guards, query.as_deref());
        };
        let report = guards.get(position).ok_or_else(|| WebError::bad_request("the snapshot has no such guard"))?;
        whole_list(frame, Row { position, report }, list, query.as_deref())
    };
    loaded.with(page).await
}
