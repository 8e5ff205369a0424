//! `verify`.

use clap::{Args, value_parser};

use super::collect::ConnectionArgs;
use super::question::PathEndpoints;
use super::results::TextOrJson;
use super::source::Source;
use super::{CliError, Outcome, console};
use crate::live::verify::{Options, Plan};
use crate::report::qualified::Qualified;
use crate::report::verify::{self, Verification};

#[derive(Args)]
pub struct Verify {
    #[command(flatten)]
    endpoints: PathEndpoints,
    /// The most paths to verify, best first
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u8).range(1..))]
    limit: u8,
    /// Print the requests that would be sent, and send none
    #[arg(long, conflicts_with = "format")]
    plan: bool,
    /// The image that stands for the attacker's in a dry run; it is never pulled
    #[arg(long, default_value = "kubereach.invalid/stand-in:1")]
    image: String,
    /// The most nodes on which to try a request that is for every node
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = value_parser!(u16).range(1..))]
    max_nodes: u16,
    #[arg(long, default_value = "text")]
    format: TextOrJson,
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    connection: ConnectionArgs,
}

impl Verify {
    pub async fn run(self) -> Result<Outcome, CliError> {
        let analysis = self.source.analyse().await?;
        let paths = analysis.paths(&self.endpoints.from, &self.endpoints.to, self.limit.into())?;
        let options = Options { image: self.image, max_nodes: self.max_nodes.into() };
        let plan = Plan::new(analysis.rbac(), &paths, &options);
        let announcement = verify::plan(&plan.requests());
        if self.plan {
            console::text(&announcement)?;
            return Ok(Outcome::Done);
        }
        let report = if paths.is_empty() {
            Verification::new(Vec::new())
        } else {
            let client = self.connection.open().await?;
            console::note(&format!("Asking the cluster at {}", client.server));
            announcement.lines().chain([""]).for_each(console::note);
            plan.send(&client).await?
        };
        let report = Qualified::new(report, &analysis.coverage);
        match self.format {
            TextOrJson::Text => {
                console::text(&report.text(&verify::text(&report.answer, &self.endpoints.from, &self.endpoints.to)?))?;
            }
            TextOrJson::Json => console::json(&report)?,
        }
        Ok(Outcome::Done)
    }
}
