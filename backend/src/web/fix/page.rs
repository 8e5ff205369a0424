use askama::Template;
use axum::Extension;
use axum::http::Uri;

use super::question::{Proposals, Question};
use crate::analysis::fix::{Change, ChangeSet, Plan};
use crate::report::fix::{Effect, size};
use crate::report::text::{counted, some_of};
use crate::store::Snapshot;
use crate::web::frame::{Frame, Tab, escaped};
use crate::web::pages::{Rendered, render};
use crate::web::state::Loaded;

/// A large cluster's page stays small: it spells out this many changes, and lists this many of anything else.
const DETAILED: usize = 60;
const LISTED: usize = 30;

#[derive(Template)]
#[template(path = "fix.html")]
struct FixPage<'a> {
    frame: Frame<'a>,
    question: &'a Question,
    plan: &'a Plan,
    /// With only the ticked changes.
    ticked: &'a Plan,
    effect: Effect<'a>,
}

impl FixPage<'_> {
    fn changes(&self, set: &ChangeSet) -> Vec<&Change> {
        set.changes.iter().filter_map(|number| self.plan.changes.get(number - 1)).collect()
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
        render(&FixPage { frame, question: &question, plan: &proposal.plan, ticked, effect: Effect::of(ticked) })
    };
    loaded.with(page).await
}
