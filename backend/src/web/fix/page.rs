use askama::Template;
use axum::Extension;
use axum::http::Uri;

use super::question::{Proposals, Question};
use crate::analysis::fix::{Change, ChangeSet, Plan};
use crate::report::fix::{Effect, size};
use crate::report::text::some_of;
use crate::store::Snapshot;
use crate::web::figures::counted;
use crate::web::frame::{Frame, Tab, escaped};
use crate::web::paging::Page;
use crate::web::render::{Rendered, render};
use crate::web::state::Loaded;

/// A large cluster's page stays small: it has this many changes, this many groups of footholds under each heading, and
/// this many names in a group.
const CHANGES: usize = 60;
const GROUPS: usize = 20;
const NAMES: usize = 12;

#[derive(Template)]
#[template(path = "fix.html")]
struct FixPage<'a> {
    frame: Frame<'a>,
    question: &'a Question,
    plan: &'a Plan,
    /// With only the ticked changes.
    ticked: &'a Plan,
    effect: Effect<'a>,
    /// The numbers of changes.
    page: Page<usize>,
}

impl FixPage<'_> {
    /// Those of the set that are on this page.
    fn changes(&self, set: &ChangeSet) -> Vec<&Change> {
        let shown = set.changes.iter().filter(|number| self.page.items.contains(number));
        shown.filter_map(|number| self.plan.changes.get(number - 1)).collect()
    }

    /// The address that the form of ticks sends a download to.
    fn api(&self) -> String {
        format!("/api/v1{}", self.frame.url(Tab::Fix))
    }

    /// Its path as the cluster is now. A pool has no one name.
    fn path(&self, foothold: &str) -> String {
        let from = foothold.split(" + ").map(|name| format!("from={}", escaped(name)));
        format!("{}?{}&to={}", self.frame.url(Tab::Paths), Vec::from_iter(from).join("&"), escaped(&self.plan.to))
    }
}

pub async fn show(loaded: Loaded, Extension(proposals): Extension<Proposals>, uri: Uri) -> Rendered {
    let (question, analysis) = (Question::parse(&uri)?, loaded.analysis.clone());
    let page = move |snapshot: &Snapshot, _: &_| {
        let proposal = proposals.get(&analysis, question.brief()?)?;
        let (frame, ticked) = (Frame { snapshot, tab: Tab::Fix }, &question.ticked(&analysis, &proposal)?);
        let plan = &proposal.plan;
        let numbers = plan.sets.iter().flat_map(|set| set.changes.iter().copied()).collect();
        let page = Page::sized(CHANGES, numbers, uri.query(), |number| number);
        render(&FixPage { frame, question: &question, plan, ticked, effect: Effect::of(ticked), page })
    };
    loaded.with(page).await
}
