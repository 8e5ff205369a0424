use askama::Template;
use axum::extract::RawQuery;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use super::render;
use crate::analysis::{Analysis, Standing, UnknownName};
use crate::cluster::Name;
use crate::graph::techniques::is_plain;
use crate::graph::{Path, PathStep, Status};
use crate::web::diagram::Diagram;
use crate::web::error::WebError;
use crate::web::frame::{Frame, Tab};
use crate::web::state::Loaded;

/// How many paths are offered, and how many footholds are suggested.
const PATHS: usize = 3;
const SUGGESTIONS: usize = 200;

/// `from` (which may repeat), `to`, and the `number` of the path to show.
pub struct Question {
    pub from: Vec<Name>,
    to: Name,
    number: usize,
}

impl Question {
    pub fn parse(query: Option<&str>) -> Result<Self, WebError> {
        let pairs: Vec<(String, String)> =
            serde_urlencoded::from_str(query.unwrap_or_default()).map_err(WebError::bad_request)?;
        let mut question = Self::default();
        for (key, value) in pairs.iter().map(|(key, value)| (key, value.trim())).filter(|(_, value)| !value.is_empty())
        {
            match key.as_str() {
                "from" => question.from.push(value.parse().map_err(WebError::bad_request)?),
                "to" => question.to = value.parse().map_err(WebError::bad_request)?,
                "number" => question.number = value.parse().map_err(WebError::bad_request)?,
                _ => {}
            }
        }
        Ok(question)
    }

    pub fn answer(&self, analysis: &Analysis) -> Result<Vec<Path>, UnknownName> {
        if self.from.is_empty() { Ok(Vec::new()) } else { analysis.paths(&self.from, &self.to, PATHS) }
    }

    fn link(&self, number: usize) -> String {
        let footholds = self.from.iter().map(|name| ("from", name.to_string()));
        let pairs: Vec<_> = footholds.chain([("to", self.to.to_string()), ("number", number.to_string())]).collect();
        format!("?{}", serde_urlencoded::to_string(pairs).unwrap_or_default())
    }
}

impl Default for Question {
    fn default() -> Self {
        Self { from: Vec::new(), to: Name::ClusterAdmin, number: 1 }
    }
}

#[derive(Template)]
#[template(path = "path.html")]
struct PathPage<'a> {
    frame: Frame<'a>,
    question: Question,
    /// Why the question cannot be answered.
    problem: Option<WebError>,
    paths: &'a [Path],
    shown: Option<(&'a Path, Diagram)>,
    /// The step whose evidence is open at first.
    telling_step: usize,
    suggestions: Vec<Name>,
}

/// The step that gives the path its status, or else the first that does more than pick up a token.
fn telling_step(path: &Path) -> usize {
    let telling =
        |step: &PathStep| if path.status == Status::Open { !is_plain(step.about) } else { step.status == path.status };
    path.steps.iter().position(telling).unwrap_or_default()
}

pub async fn show(loaded: Loaded, RawQuery(query): RawQuery) -> Result<Response, WebError> {
    let page = move |snapshot: &_, analysis: &Analysis| {
        let (mut question, problem) = match Question::parse(query.as_deref()) {
            Ok(question) => (question, None),
            Err(problem) => (Question::default(), Some(problem)),
        };
        let (paths, problem) = match question.answer(analysis) {
            Ok(paths) => (paths, problem),
            Err(unknown) => (Vec::new(), Some(unknown.into())),
        };
        question.number = question.number.clamp(1, paths.len().max(1));
        let unexpected = analysis.exposure.rows.iter().filter(|row| row.standing != Standing::Expected);
        let status = problem.as_ref().map_or(StatusCode::OK, |problem| problem.status);
        let page = PathPage {
            frame: Frame { snapshot, tab: Tab::Paths },
            shown: paths.get(question.number - 1).map(|path| (path, Diagram::new(path))),
            suggestions: unexpected.take(SUGGESTIONS).map(|row| row.subject.name(&analysis.cluster)).collect(),
            telling_step: paths.get(question.number - 1).map_or(0, telling_step),
            paths: &paths,
            question,
            problem,
        };
        Ok((status, render(&page)?).into_response())
    };
    loaded.with(page).await
}
