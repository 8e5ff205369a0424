use askama::Template;

use super::heading::Heading;
use super::role::{Bound, subjects};
use crate::admission::ENFORCE;
use crate::analysis::explore::Entity;
use crate::analysis::{Analysis, Row, Subject};
use crate::attack::Status;
use crate::model::Namespace;
use crate::web::frame::{Frame, Tab, escaped};
use crate::web::paging::{Few, PAGE_SIZE, Page};
use crate::web::render::{Rendered, render};

#[derive(Template)]
#[template(path = "namespace.html")]
struct NamespacePage<'a> {
    frame: Frame<'a>,
    heading: Heading<'a>,
    namespace: &'a Namespace,
    /// The Pod Security level.
    enforces: Option<&'a String>,
    privileged: bool,
    workloads: Few<Rated>,
    accounts: Few<Rated>,
    secrets: Few<Entity>,
    page: Page<Bound>,
}

/// A thing, and the status of its path to cluster admin.
type Rated = (Entity, Status);

/// The worst first.
fn rated<'a>(things: impl Iterator<Item = (Entity, Option<&'a Row>)>) -> Few<Rated> {
    let mut all: Vec<_> = things.map(|(thing, row)| (row.map_or(Status::None, |row| row.status), thing)).collect();
    all.sort();
    all.dedup();
    all.into_iter().map(|(status, thing)| (thing, status)).collect()
}

pub fn show(frame: Frame<'_>, analysis: &Analysis, name: &str, query: Option<&str>) -> Rendered {
    let (cluster, thing) = (&analysis.cluster, Entity::Namespace(name.to_owned()));
    let id = cluster.namespace(name).ok_or_else(|| thing.unknown())?;
    let namespace = &cluster.namespaces[id];
    let workload = |&id: &_| (Entity::workload(cluster, id), analysis.workload_exposure(id));
    let account = |&id: &_| (Entity::identity(cluster, id), analysis.exposure().of(Subject::Identity(id)));
    render(&NamespacePage {
        frame,
        heading: Heading::pooled(analysis, thing, None)?,
        namespace,
        enforces: namespace.labels.get(ENFORCE),
        privileged: analysis.settings.privileged().contains(&name),
        workloads: rated(namespace.workloads.iter().map(workload)),
        accounts: rated(namespace.accounts.iter().map(account)),
        secrets: namespace.secrets.iter().map(|&secret| Entity::secret(cluster, secret)).collect(),
        page: subjects(analysis, |binding| binding.namespace == Some(id), PAGE_SIZE, query),
    })
}
