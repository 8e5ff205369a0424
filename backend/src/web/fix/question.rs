//! Which plan an address asks for, and the plans that were last made.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use axum::http::Uri;
use axum_extra::extract::Query;
use serde::Deserialize;

use crate::analysis::Analysis;
use crate::analysis::fix::{Brief, FixError, Plan, Proposal};
use crate::cluster::Name;
use crate::web::error::WebError;
use crate::web::frame::escaped;

/// How many plans stay in memory.
const CACHED: usize = 4;

#[derive(Clone, Copy, Default, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Json,
    Yaml,
    Sh,
}

#[derive(Clone, Default, Deserialize, utoipa::IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct Question {
    /// A foothold to plan for; several are pooled. Without any, each one that is not expected.
    pub from: Vec<String>,
    /// The target, `cluster-admin` by default.
    pub to: String,
    /// What must stay, as `--pin` takes it.
    pub pin: Vec<String>,
    /// Close the paths that are only possible, too.
    pub possible: bool,
    /// The number of a change to keep in the plan. Without any, all are kept.
    pub change: Vec<usize>,
    /// Keep only the changes that `change` names, even if it names none.
    pub picked: bool,
    #[param(inline)]
    pub format: Format,
}

impl From<FixError> for WebError {
    fn from(error: FixError) -> Self {
        match error {
            FixError::UnknownName(unknown) => unknown.into(),
            FixError::UnknownPin(_) | FixError::UnknownChange(_) => Self::bad_request(error),
            FixError::Overlay(_) => Self::fault(error),
        }
    }
}

impl Question {
    pub fn parse(uri: &Uri) -> Result<Self, WebError> {
        let Query(mut question) = Query::<Self>::try_from_uri(uri).map_err(WebError::bad_request)?;
        // A form sends its empty fields too.
        for values in [&mut question.from, &mut question.pin] {
            let given: indexmap::IndexSet<&str> = values.iter().map(|value| value.trim()).collect();
            *values = given.into_iter().filter(|value| !value.is_empty()).map(str::to_owned).collect();
        }
        Ok(question)
    }

    pub fn brief(&self) -> Result<Brief, WebError> {
        let name = |text: &str| text.parse::<Name>().map_err(WebError::bad_request);
        Ok(Brief {
            from: self.from.iter().map(|from| name(from)).collect::<Result<_, _>>()?,
            to: if self.to.trim().is_empty() { Name::ClusterAdmin } else { name(self.to.trim())? },
            pins: self.pin.clone(),
            possible: self.possible,
        })
    }

    fn picks(&self) -> bool {
        self.picked || !self.change.is_empty()
    }

    pub fn ticks(&self, number: usize) -> bool {
        !self.picks() || self.change.contains(&number)
    }

    /// The plan with only the ticked changes.
    pub fn ticked(&self, analysis: &Analysis, proposal: &Proposal) -> Result<Plan, FixError> {
        if self.picks() {
            proposal.part(analysis, &self.change.iter().copied().collect())
        } else {
            Ok(proposal.plan.clone())
        }
    }

    /// The parameters that say which plan it is.
    pub fn fields(&self) -> Vec<(&'static str, &str)> {
        let repeated = [("from", &self.from), ("pin", &self.pin)].into_iter();
        let repeated = repeated.flat_map(|(key, values)| values.iter().map(move |value| (key, value.as_str())));
        let to = Some(("to", self.to.as_str())).filter(|(_, to)| !to.is_empty());
        repeated.chain(to).chain(self.possible.then_some(("possible", "true"))).collect()
    }

    /// The query for this plan with one parameter more, or, if it has that one, without it.
    pub fn toggling(&self, key: &str, value: &str) -> String {
        let mut fields: Vec<(&str, &str)> = self.fields();
        match fields.iter().position(|&field| field == (key, value)) {
            Some(index) => drop(fields.remove(index)),
            None => fields.push((key, value)),
        }
        format!("?{}", Vec::from_iter(fields.iter().map(|(key, value)| format!("{key}={}", escaped(value)))).join("&"))
    }
}

type Made = (Weak<Analysis>, Brief, Arc<Proposal>);

/// Ticking a change asks for the same plan again.
#[derive(Clone, Default)]
pub struct Proposals(Arc<Mutex<VecDeque<Made>>>);

impl Proposals {
    /// Plans take their turns, since each holds a second copy of its cluster while it is made.
    pub fn get(&self, analysis: &Arc<Analysis>, brief: Brief) -> Result<Arc<Proposal>, FixError> {
        let (mut made, of) = (self.0.lock().unwrap_or_else(PoisonError::into_inner), Arc::downgrade(analysis));
        if let Some((.., proposal)) = made.iter().find(|(own, asked, _)| own.ptr_eq(&of) && *asked == brief) {
            return Ok(proposal.clone());
        }
        let proposal = Arc::new(Proposal::new(analysis, &brief)?);
        made.truncate(CACHED - 1);
        made.push_front((of, brief, proposal.clone()));
        Ok(proposal)
    }
}
