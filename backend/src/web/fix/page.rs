//! The page on which a plan's changes are tried.

use std::collections::BTreeSet;

use askama::Template;
use axum::Extension;
use axum::http::Uri;

use super::params::FixParams;
use super::proposals::Proposals;
use crate::analysis::Analysis;
use crate::analysis::fix::{Change, ChangeSet, FixRequest, Plan};
use crate::report::figures::counted;
use crate::report::first_fixes::FirstFixes;
use crate::report::fix::{Advice, Effect, advice, alternative_note, alternative_outcomes, size};
use crate::report::text::some_of;
use crate::store::Snapshot;
use crate::web::frame::{Frame, Tab, escaped};
use crate::web::mark::Accepted;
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
    params: &'a FixParams,
    plan: &'a Plan,
    /// With only the ticked changes.
    ticked: &'a Plan,
    effect: Effect<'a>,
    advice: Advice<'a>,
    /// The snapshot's own setting.
    usage_days: u32,
    /// The ids of the unticked changes. They include those of earlier plans, which a later one may have again.
    skipped: BTreeSet<&'a str>,
    /// The numbers of changes.
    page: Page<usize>,
}

impl FixPage<'_> {
    /// Those of the set that are on this page.
    fn changes(&self, set: &ChangeSet) -> Vec<&Change> {
        let shown = set.changes.iter().filter(|number| self.page.items.contains(number));
        shown.filter_map(|number| self.plan.changes.get(number - 1)).collect()
    }

    /// The unticked changes that have no box on this page.
    fn skipped_elsewhere(&self) -> Vec<&str> {
        let shown: BTreeSet<&str> = self.page.items.iter().map(|number| &*self.plan.changes[number - 1].id).collect();
        self.skipped.difference(&shown).copied().collect()
    }

    fn is_ticked(&self, change: &Change) -> bool {
        !self.skipped.contains(change.id.as_str())
    }

    /// The query for this plan without one of its parameters, and with the same ticks.
    fn without(&self, key: &str, value: &str) -> String {
        let mut fields: Vec<(&str, &str)> = self.params.fields();
        fields.retain(|&field| field != (key, value));
        fields.extend(self.skipped.iter().map(|&id| ("skip", id)));
        query(&fields)
    }

    fn with_all_ticked(&self) -> String {
        query(&self.params.fields())
    }

    fn with_none_ticked(&self) -> String {
        let mut fields = self.params.fields();
        fields.push(("picked", "true"));
        query(&fields)
    }

    /// The address that the form of ticks sends a download to.
    fn api(&self) -> String {
        format!("/api/v1{}", self.frame.url(Tab::Fix))
    }

    /// Its path as the cluster is now. A combined foothold is titled by its names, joined with ` + `, and a
    /// declared target follows ` -> `.
    fn path(&self, foothold: &str) -> String {
        let own_target = self.plan.to.to_string();
        let (foothold, to) = foothold.split_once(" -> ").unwrap_or((foothold, &own_target));
        let from = foothold.split(" + ").map(|name| format!("from={}", escaped(name)));
        format!("{}?{}&to={}", self.frame.url(Tab::Paths), Vec::from_iter(from).join("&"), escaped(to))
    }
}

fn query(fields: &[(&str, &str)]) -> String {
    let pairs: Vec<String> = fields.iter().map(|(key, value)| format!("{key}={}", escaped(value))).collect();
    format!("?{}", pairs.join("&"))
}

pub async fn show(
    loaded: Loaded,
    Accepted { register, .. }: Accepted,
    Extension(proposals): Extension<Proposals>,
    uri: Uri,
) -> Rendered {
    let params = FixParams::parse(&uri)?;
    let proposal = proposals.get(&loaded, params.request()?, &register).await?;
    let work = params.work();
    let page = move |snapshot: &Snapshot, analysis: &Analysis| {
        let frame = Frame { snapshot, tab: Tab::Fix };
        let ticked = &params.ticked(analysis, &proposal)?;
        let plan = &proposal.plan;
        let numbers = plan.sets.iter().flat_map(|set| set.changes.iter().copied()).collect();
        let page = Page::sized(CHANGES, numbers, uri.query(), |number| number);
        let mut skipped: BTreeSet<&str> = params.skip.iter().map(String::as_str).collect();
        skipped.extend(plan.changes.iter().map(|change| change.id.as_str()));
        for change in &ticked.changes {
            skipped.remove(change.id.as_str());
        }
        let effect = Effect::of(ticked);
        let usage_days = analysis.settings.usage().days;
        render(&FixPage {
            frame,
            params: &params,
            plan,
            ticked,
            effect,
            advice: advice(plan),
            usage_days,
            skipped,
            page,
        })
    };
    loaded.queued(work, page).await
}

/// The start of the plan that has no options, as a part of the overview.
pub async fn first(
    loaded: Loaded,
    Accepted { register, .. }: Accepted,
    Extension(proposals): Extension<Proposals>,
) -> Rendered {
    let proposal = proposals.get(&loaded, FixRequest::default(), &register).await?;
    render(&FirstFixes { plan: &proposal.plan })
}
