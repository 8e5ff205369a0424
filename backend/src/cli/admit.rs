//! `admit`.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use serde_json::Value;

use super::results::TextOrJson;
use super::source::{Source, inputs};
use super::{CliError, Outcome, console};
use crate::admission::chain::admission_review;
use crate::admission::request::admission_request::UserInfo;
use crate::admission::{Chain, with_large_stack};
use crate::analysis::authorization;
use crate::import;
use crate::model::{Name, Principal, plain_cause};
use crate::report::{admit, json};

#[derive(Args)]
#[command(group = ArgGroup::new("request").required(true))]
pub struct Admit {
    /// Files with the objects to create; they are neither redacted nor stored
    #[arg(long, value_name = "FILE", num_args = 1.., group = "request")]
    object: Vec<PathBuf>,
    /// A file with an AdmissionReview, which is answered with one
    #[arg(long, value_name = "FILE", group = "request")]
    review: Option<PathBuf>,
    /// Who creates the objects: sa:NS/NAME, user:NAME, group:NAME, or a plain user name
    #[arg(long = "as", value_name = "NAME", conflicts_with = "review")]
    caller: Option<String>,
    /// A group that the caller is in besides
    #[arg(long = "as-group", value_name = "GROUP", requires = "caller")]
    groups: Vec<String>,
    #[arg(long, default_value = "text")]
    format: TextOrJson,
    #[command(flatten)]
    source: Source,
}

impl Admit {
    pub async fn run(self) -> Result<Outcome, CliError> {
        let caller = self.caller.map(|name| caller(&name, self.groups)).transpose()?;
        let objects = import::read_objects(inputs(self.object.into_iter().chain(self.review.clone()).collect()))?;
        let (cluster, settings) = self.source.with_mutations_as_written().load().await?;
        let (index, ..) = authorization(&cluster, &settings);
        let admission = settings.admission(&cluster);
        let chain = Chain::explaining(index.on(&cluster), &admission);
        if self.review.is_some() {
            console::json(&with_large_stack(|| answer(&chain, &objects))?)?;
            return Ok(Outcome::Done);
        }
        if objects.iter().any(|object| !object["kind"].is_string() || !object["apiVersion"].is_string()) {
            return Err(CliError::Usage(
                "each object given to `--object` needs a `kind` and an `apiVersion`".to_owned(),
            ));
        }
        let answers =
            objects.into_iter().map(|object| chain.admit(&chain.request_builder.creation(object, caller.clone())));
        let responses: Vec<_> = with_large_stack(|| answers.collect());
        match self.format {
            TextOrJson::Text => console::text(&admit::text(&responses)?)?,
            TextOrJson::Json => console::json(&json::AdmitReport::new(responses))?,
        }
        Ok(Outcome::Done)
    }
}

fn caller(name: &str, groups: Vec<String>) -> Result<UserInfo, CliError> {
    let principal = match name.parse() {
        Ok(Name::Identity(principal)) => principal,
        Ok(Name::Node(node)) => Principal::kubelet(&node),
        Ok(other) => {
            return Err(CliError::Usage(format!("`{other}` sends no requests: give an account, a user or a group")));
        }
        Err(_) => Principal::from_user_name(name),
    };
    let mut caller = UserInfo::of(&principal);
    caller.groups.extend(groups);
    Ok(caller)
}

fn answer(chain: &Chain<'_>, documents: &[Value]) -> Result<Value, CliError> {
    let [sent] = documents else {
        return Err(CliError::Usage(format!(
            "`--review` takes one AdmissionReview, and the file has {} documents",
            documents.len()
        )));
    };
    match chain.engines_own_response(sent) {
        Some(Ok(response)) => return Ok(response),
        Some(Err(cause)) => console::warnings(&[format!("OPA's own answer is unknown: {cause}")]),
        None => {}
    }
    let unreadable =
        |cause| CliError::Usage(format!("the AdmissionReview's `request` cannot be read: {}", plain_cause(&cause)));
    Ok(admission_review::respond(sent, &chain.admit(&chain.read_review(sent).map_err(unreadable)?)))
}
