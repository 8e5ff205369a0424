//! The page that takes audit logs, and lists each binding's subjects by what they use of it.

use askama::Template;
use axum::extract::{RawQuery, Request, State};
use axum::response::Redirect;

use super::changing;
use crate::analysis::{Analysis, FootholdKind, Subject};
use crate::attack::Status;
use crate::model::Name;
use crate::store::Snapshot;
use crate::usage::{GrantUsage, UsageIndex};
use crate::web::error::WebError;
use crate::web::frame::{Frame, Tab};
use crate::web::paging::{Page, TextFilter, filters};
use crate::web::render::{Rendered, render};
use crate::web::state::{Loaded, Server};

#[derive(Template)]
#[template(path = "usage.html")]
struct UsagePage<'a> {
    frame: Frame<'a>,
    /// Absent without an audit log.
    summary: Option<String>,
    limits: Vec<String>,
    /// What was skipped, if this follows an upload.
    upload: Option<Vec<String>>,
    filter: TextFilter,
    page: Page<Row>,
}

struct Row {
    subject: Name,
    /// That of the subject's path to cluster admin.
    status: Status,
    role: Name,
    binding: String,
    usage: GrantUsage,
}

pub async fn show(loaded: Loaded, RawQuery(query): RawQuery) -> Rendered {
    page(loaded, query, None).await
}

pub async fn submit(State(server): State<Server>, snapshot: Snapshot, request: Request) -> Rendered {
    let added = changing::add(server.clone(), snapshot.id, request).await?;
    let loaded = Loaded::new(&server, added.snapshot).await?;
    page(loaded, None, Some(added.warnings)).await
}

pub async fn delete(State(server): State<Server>, snapshot: Snapshot) -> Result<Redirect, WebError> {
    changing::delete(server, snapshot.id).await?;
    Ok(Redirect::to(&Frame { snapshot: &snapshot, tab: Tab::Usage }.url(Tab::Usage)))
}

async fn page(loaded: Loaded, query: Option<String>, upload: Option<Vec<String>>) -> Rendered {
    let page = move |snapshot: &Snapshot, analysis: &Analysis| {
        let filter = filters::<TextFilter>(query.as_deref())?;
        let index = analysis.usage();
        let rows =
            index.as_ref().map(|index| rows(analysis, index, &filter.q.trim().to_lowercase())).unwrap_or_default();
        render(&UsagePage {
            frame: Frame { snapshot, tab: Tab::Usage },
            summary: index.as_ref().map(UsageIndex::summary),
            limits: index.as_ref().map(UsageIndex::limits).unwrap_or_default(),
            upload,
            filter,
            page: Page::new(rows, query.as_deref(), |row| row),
        })
    };
    loaded.with(page).await
}

/// Without Kubernetes' own bindings. Those whose subjects reach cluster admin come first, and among them the unused.
fn rows(analysis: &Analysis, index: &UsageIndex<'_>, text: &str) -> Vec<Row> {
    let cluster = &analysis.cluster;
    let mut rows = Vec::new();
    for (id, binding) in cluster.bindings.iter() {
        for &subject in &binding.subjects {
            let name = cluster.identity_name(subject);
            let role = Name::role(cluster, binding.role);
            let is_stock = binding.built_in
                && (analysis.foothold_kind(Subject::Identity(subject)) == FootholdKind::Expected
                    || role.to_string().contains(":system:"));
            if is_stock || !format!("{name} {role}").to_lowercase().contains(text) {
                continue;
            }
            rows.push(Row {
                subject: name,
                status: analysis.exposure().of(Subject::Identity(subject)).map_or(Status::None, |row| row.status),
                role,
                binding: cluster.objects[binding.object].key.to_string(),
                usage: index.of_binding(subject, id),
            });
        }
    }
    rows.sort_by_key(|row| (row.status, !matches!(row.usage, GrantUsage::Unused { .. }), row.subject.clone()));
    rows
}
