//! Which plan an address asks for, and which of its changes.

use std::collections::BTreeSet;

use axum::http::Uri;
use axum_extra::extract::Query;
use serde::Deserialize;

use crate::analysis::Analysis;
use crate::analysis::fix::{FixError, FixRequest, Plan, Proposal};
use crate::app::work::Work;
use crate::model::Name;
use crate::web::error::WebError;

#[derive(Clone, Copy, Default, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Json,
    Yaml,
    Sh,
    /// What `fix --patches` writes, as a .tar.gz.
    Patches,
}

#[derive(Clone, Default, Deserialize, utoipa::IntoParams)]
#[serde(default, rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct FixParams {
    /// A foothold to plan for; several are pooled. Without any, each one that is not expected.
    pub from: Vec<String>,
    /// The target, `cluster-admin` by default.
    pub to: String,
    /// What must stay, as `--pin` takes it.
    pub pin: Vec<String>,
    /// An intended administrator. Once one is named, the plan removes the others.
    pub admin: Vec<String>,
    /// Also take from add-ons, and restrict where node agents run. This breaks them.
    pub change_add_ons: bool,
    /// The id of an operator whose own lockdowns the plan is to use where it can.
    pub lock_down: Vec<String>,
    /// Close the paths that are only possible, too.
    pub possible: bool,
    /// How many days of audit log let the plan narrow an add-on, in place of the snapshot's setting.
    pub usage_days: String,
    /// The audit policy leaves out no user, so one that the audit log lacks has made no request.
    pub logs_everyone: bool,
    /// The number of a change to keep in the plan. Without any, all are kept.
    pub change: Vec<usize>,
    /// Keep only the changes that `change` names, even if it names none.
    pub picked: bool,
    /// The `id` of a change to leave out. One that this plan does not have is ignored.
    pub skip: Vec<String>,
    /// The `id` of a change to keep although `skip` names it. A form sends only its ticked boxes, so the page sends
    /// `skip` for every change.
    pub tick: Vec<String>,
    #[param(inline)]
    pub format: Format,
}

impl From<FixError> for WebError {
    fn from(error: FixError) -> Self {
        match error {
            FixError::UnknownName(unknown) => unknown.into(),
            FixError::UnknownPin(_)
            | FixError::UnknownAdmin(_)
            | FixError::UnknownOperator { .. }
            | FixError::UnknownChange(_) => Self::bad_request(error),
            FixError::Overlay(_) => Self::fault(error),
        }
    }
}

impl FixParams {
    pub fn parse(uri: &Uri) -> Result<Self, WebError> {
        let Query(mut params) = Query::<Self>::try_from_uri(uri).map_err(WebError::bad_request)?;
        // A form sends its empty fields too.
        for values in [&mut params.from, &mut params.pin, &mut params.lock_down, &mut params.skip] {
            let given: indexmap::IndexSet<&str> = values.iter().map(|value| value.trim()).collect();
            *values = given.into_iter().filter(|value| !value.is_empty()).map(str::to_owned).collect();
        }
        let ticked: BTreeSet<String> = params.tick.drain(..).collect();
        params.skip.retain(|id| !ticked.contains(id));
        Ok(params)
    }

    pub fn request(&self) -> Result<FixRequest, WebError> {
        let name = |text: &str| text.parse::<Name>().map_err(WebError::bad_request);
        let names = |texts: &[String]| texts.iter().map(|text| name(text)).collect::<Result<_, _>>();
        let days = (!self.usage_days.is_empty()).then(|| self.usage_days.trim().parse());
        Ok(FixRequest {
            from: names(&self.from)?,
            to: if self.to.trim().is_empty() { Name::ClusterAdmin } else { name(self.to.trim())? },
            pins: self.pin.clone(),
            admins: names(&self.admin)?,
            change_add_ons: self.change_add_ons,
            lock_down: self.lock_down.clone(),
            possible: self.possible,
            usage_days: days.transpose().map_err(|_| WebError::bad_request("`usageDays` must be a whole number"))?,
            logs_everyone: self.logs_everyone,
        })
    }

    /// The kind of work that [`Self::ticked`] is. Leaving a change out means analysing a changed cluster.
    pub fn work(&self) -> fn(i64) -> Work {
        if self.picked || !self.change.is_empty() || !self.skip.is_empty() { Work::Plan } else { Work::Search }
    }

    /// The plan with only the ticked changes.
    pub fn ticked(&self, analysis: &Analysis, proposal: &Proposal) -> Result<Plan, FixError> {
        let changes = &proposal.plan.changes;
        let mut numbers: BTreeSet<usize> = if self.picked || !self.change.is_empty() {
            self.change.iter().copied().collect()
        } else {
            changes.iter().map(|change| change.number).collect()
        };
        let skipped: BTreeSet<&String> = self.skip.iter().collect();
        for change in changes.iter().filter(|change| skipped.contains(&change.id)) {
            numbers.remove(&change.number);
        }
        proposal.part(analysis, &numbers)
    }

    /// The parameters that say which plan it is.
    pub fn fields(&self) -> Vec<(&'static str, &str)> {
        let mut fields = self.lists();
        if !self.to.is_empty() {
            fields.push(("to", &self.to));
        }
        if self.change_add_ons {
            fields.push(("changeAddOns", "true"));
        }
        if self.possible {
            fields.push(("possible", "true"));
        }
        if !self.usage_days.is_empty() {
            fields.push(("usageDays", &self.usage_days));
        }
        if self.logs_everyone {
            fields.push(("logsEveryone", "true"));
        }
        fields
    }

    /// Those of the parameters that may repeat.
    pub fn lists(&self) -> Vec<(&'static str, &str)> {
        let lists = [("from", &self.from), ("pin", &self.pin), ("admin", &self.admin), ("lockDown", &self.lock_down)]
            .into_iter();
        lists.flat_map(|(key, values)| values.iter().map(move |value| (key, value.as_str()))).collect()
    }
}
