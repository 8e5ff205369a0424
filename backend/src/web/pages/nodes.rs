use askama::Template;
use axum::extract::RawQuery;
use serde::Deserialize;

use super::{Rendered, render};
use crate::analysis::{Analysis, NodeRisk};
use crate::cluster::Node;
use crate::web::frame::{Frame, Tab};
use crate::web::paging::{Page, filters};
use crate::web::state::Loaded;

#[derive(Deserialize)]
struct Filter {
    #[serde(default)]
    q: String,
}

#[derive(Template)]
#[template(path = "nodes.html")]
struct Nodes<'a> {
    frame: Frame<'a>,
    filter: Filter,
    page: Page<Ranked<'a>>,
}

pub struct Ranked<'a> {
    pub node: &'a Node,
    pub risk: NodeRisk<'a>,
    pub cause: Option<&'a str>,
    pub techniques: Vec<&'static str>,
}

impl<'a> Ranked<'a> {
    pub fn new(analysis: &'a Analysis, risk: NodeRisk<'a>) -> Self {
        let class = risk.row.map(|row| &analysis.exposure.classes[row.class]);
        Self {
            node: &analysis.cluster.nodes[risk.node],
            cause: class.map(|class| analysis.exposure.causes[class.cause].title.as_str()),
            techniques: class.map(|class| class.outline.techniques()).unwrap_or_default(),
            risk,
        }
    }
}

pub async fn show(loaded: Loaded, RawQuery(query): RawQuery) -> Rendered {
    let filter: Filter = filters(query.as_deref())?;
    let page = move |snapshot: &_, analysis: &Analysis| {
        let mut ranking = analysis.node_ranking();
        ranking.retain(|risk| analysis.cluster.nodes[risk.node].name.contains(&filter.q.to_lowercase()));
        let page = Page::new(ranking, query.as_deref(), |risk| Ranked::new(analysis, risk));
        render(&Nodes { frame: Frame { snapshot, tab: Tab::Nodes }, filter, page })
    };
    loaded.with(page).await
}
