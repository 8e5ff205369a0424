//! `fix`.

use std::path::PathBuf;

use super::results::TextOrJson;
use super::source::Source;
use super::{CliError, Outcome, console, overwrite};
use crate::analysis::fix::{Brief, Proposal};
use crate::cluster::Name;
use crate::report::fix;

#[derive(clap::Args)]
pub struct Fix {
    /// Plan only for this foothold; repeat it to pool several [default: each one that is not expected]
    #[arg(long, value_name = "NAME")]
    from: Vec<Name>,
    /// The target to protect
    #[arg(long, value_name = "NAME", default_value = "cluster-admin")]
    to: Name,
    /// What must stay: add-ons, sa:NS/NAME, user:NAME, group:NAME, clusterrole:NAME, role:NS/NAME,
    /// clusterrolebinding:NAME, rolebinding:NS/NAME, secret:NS/NAME, workload:NS/NAME, ns:NAME; * is any text
    #[arg(long = "pin", value_name = "PIN")]
    pins: Vec<String>,
    /// Close the paths that are only possible, too
    #[arg(long)]
    possible: bool,
    /// Write the plan as YAML, which other commands take as an input after the snapshot
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[arg(long, default_value = "text")]
    format: TextOrJson,
    #[command(flatten)]
    source: Source,
}

impl Fix {
    pub async fn run(self) -> Result<Outcome, CliError> {
        let Self { from, to, pins, possible, out, format, source } = self;
        out.iter().try_for_each(|out| overwrite::refuse(out, source.paths()))?;
        let analysis = source.survey().await?;
        let (bar, brief) = (console::spinner("planning"), Brief { from, to, pins, possible });
        let proposal = Proposal::reporting(&analysis, &brief, &|progress| bar.set_message(progress.to_string()));
        drop(bar);
        let plan = proposal.map_err(|error| CliError::Usage(error.to_string()))?.plan;
        if let Some(out) = out {
            let unwritable = |cause| CliError::Usage(format!("cannot write {}: {cause}", out.display()));
            std::fs::write(&out, fix::yaml(&plan)?).map_err(unwritable)?;
        }
        match format {
            TextOrJson::Text => console::text(&fix::text(&plan)?)?,
            TextOrJson::Json => console::json(&plan)?,
        }
        Ok(Outcome::Done)
    }
}
