//! How a page gets the accepted risks, and marks a row with them.

use askama::Template;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;

use super::error::WebError;
use super::frame::{Frame, Tab, escaped};
use super::state::Server;
use crate::analysis::Analysis;
use crate::analysis::accepted::{Day, Register};
use crate::analysis::risk::Source;
use crate::store::Snapshot;

/// The accepted risks of the cluster of the snapshot in the URL, as they stand today.
pub struct Accepted {
    pub register: Register,
    page: String,
}

/// Says that a risk is accepted, or leads to the form that accepts it.
#[derive(Template)]
#[template(path = "reports/mark.html")]
pub struct Mark {
    id: String,
    url: String,
    until: Option<Day>,
}

impl FromRequestParts<Server> for Accepted {
    type Rejection = WebError;

    async fn from_request_parts(parts: &mut Parts, server: &Server) -> Result<Self, WebError> {
        let snapshot = Snapshot::from_request_parts(parts, server).await?;
        let acceptances = server.app.store.acceptances(&snapshot).await?;
        let page = Frame { snapshot: &snapshot, tab: Tab::Accepted }.url(Tab::Accepted);
        Ok(Self { register: Register::new(acceptances, Day::today()), page })
    }
}

impl Accepted {
    pub fn covers(&self, analysis: &Analysis, source: Source<'_>) -> bool {
        !self.register.acceptances.is_empty() && self.register.covering(&analysis.risk(source)).is_some()
    }

    /// What is expected needs no accepting, and has no mark.
    pub fn mark(&self, analysis: &Analysis, source: Source<'_>) -> Option<Mark> {
        let risk = Some(analysis.risk(source)).filter(|risk| !risk.is_expected())?;
        let until = self.register.covering(&risk).map(|index| self.register.acceptances[index].expires);
        Some(Mark { url: format!("{}?id={}", self.page, escaped(&risk.id)), id: risk.id, until })
    }
}
