//! `scan` and `paths`.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use strum::VariantNames;

use super::source::Source;
use super::{CliError, Outcome, console};
use crate::analysis::Subject;
use crate::analysis::checks::Severity;
use crate::cluster::Name;
use crate::report::{json, text};

#[derive(Clone, Copy, ValueEnum)]
pub enum TableOrJson {
    Table,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum TextOrJson {
    Text,
    Json,
}

#[derive(Args)]
pub struct Scan {
    #[arg(long, default_value = "table")]
    format: TableOrJson,
    /// Exit with 1 if any finding is at least this severe
    #[arg(long, value_name = "SEVERITY")]
    #[arg(value_parser = PossibleValuesParser::new(Severity::VARIANTS).try_map(|name| name.parse::<Severity>()))]
    fail_on: Option<Severity>,
    #[command(flatten)]
    source: Source,
}

impl Scan {
    pub async fn run(self) -> Result<Outcome, CliError> {
        let analysis = self.source.analyse().await?;
        match self.format {
            TableOrJson::Table => console::text(&text::scan(&analysis)?)?,
            TableOrJson::Json => console::json(&json::scan(&analysis))?,
        }
        let fails =
            self.fail_on.is_some_and(|bar| analysis.findings.iter().any(|finding| finding.check.severity >= bar));
        // Freeing a large cluster piece by piece takes longer than leaving it to the end of the process.
        std::mem::forget(analysis);
        Ok(if fails { Outcome::Negative } else { Outcome::Done })
    }
}

#[derive(Args)]
pub struct Paths {
    /// What the attacker holds: sa:NS/NAME, user:NAME, group:NAME, node:NAME or pod:NS/NAME; repeat it to pool several
    #[arg(long, value_name = "NAME", required = true)]
    from: Vec<Name>,
    /// The target
    #[arg(long, value_name = "NAME", default_value = "cluster-admin")]
    to: Name,
    /// The most paths to show
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    limit: u8,
    #[arg(long, default_value = "text")]
    format: TextOrJson,
    #[command(flatten)]
    source: Source,
}

impl Paths {
    pub async fn run(self) -> Result<Outcome, CliError> {
        let analysis = self.source.analyse().await?;
        let report = json::Paths::new(&analysis, analysis.paths(&self.from, &self.to, self.limit.into())?);
        for name in &self.from {
            if matches!(name, Name::Identity(_)) && Subject::find(&analysis.cluster, name).is_none() {
                console::warnings(&[format!(
                    "no binding names `{name}`, so it has only what its implicit groups have"
                )]);
            }
        }
        match self.format {
            TextOrJson::Text => console::text(&text::paths(&report, &self.from, &self.to)?)?,
            TextOrJson::Json => console::json(&report)?,
        }
        Ok(Outcome::Done)
    }
}
