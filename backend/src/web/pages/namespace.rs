use askama::Template;

use super::about::{Few, Heading, Rated, rated};
use super::role::{Bound, subjects};
use super::{Rendered, render};
use crate::admission::ENFORCE;
use crate::analysis::explore::Thing;
use crate::analysis::{Analysis, Subject};
use crate::cluster::Namespace;
use crate::graph::Status;
use crate::web::frame::{Frame, Tab, escaped};
use crate::web::paging::Page;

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
    secrets: Few<Thing>,
    page: Page<Bound>,
}

pub fn show(frame: Frame<'_>, analysis: &Analysis, name: &str, query: Option<&str>) -> Rendered {
    let (cluster, thing) = (&analysis.cluster, Thing::Namespace(name.to_owned()));
    let id = cluster.namespace(name).ok_or_else(|| thing.unknown())?;
    let namespace = &cluster.namespaces[id];
    let workload = |&id: &_| (Thing::workload(cluster, id), analysis.workload_exposure(id));
    let account = |&id: &_| (Thing::identity(cluster, id), analysis.exposure.of(Subject::Identity(id)));
    render(&NamespacePage {
        frame,
        heading: Heading::pooled(analysis, thing, None)?,
        namespace,
        enforces: namespace.labels.get(ENFORCE),
        privileged: analysis.settings.privileged().contains(&name),
        workloads: rated(namespace.workloads.iter().map(workload)),
        accounts: rated(namespace.accounts.iter().map(account)),
        secrets: namespace.secrets.iter().map(|&secret| Thing::secret(cluster, secret)).collect(),
        page: subjects(analysis, |binding| binding.namespace == Some(id), query),
    })
}
