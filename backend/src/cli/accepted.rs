//! The options that say which risks are accepted.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::{CliError, console};
use crate::analysis::accepted::{Acceptance, Day, Register};
use crate::import;
use crate::model::Cluster;
use crate::report::json::AcceptedRisks;
use crate::store::Store;

/// Room for tens of thousands of accepted risks.
const MAX_FILE: u64 = 8 << 20;

#[derive(clap::Args)]
pub struct AcceptedArgs {
    /// A YAML or JSON file of accepted risks; it may repeat
    #[arg(long, value_name = "FILE")]
    accepted: Vec<PathBuf>,
    /// The day by which accepted risks expire, as YYYY-MM-DD [default: today, in UTC]
    #[arg(long, value_name = "DAY")]
    as_of: Option<Day>,
}

impl AcceptedArgs {
    pub fn read_files(&self) -> Result<Vec<Acceptance>, CliError> {
        let read = |path: &PathBuf| {
            read(path).map_err(|cause| CliError::Usage(format!("the accepted risks in {}: {cause}", path.display())))
        };
        Ok(self.accepted.iter().map(read).collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// Adds those of a stored snapshot's cluster to the ones from files.
    pub async fn register(
        &self,
        mut acceptances: Vec<Acceptance>,
        stored: Option<(PathBuf, String)>,
        cluster: &Cluster,
    ) -> Result<Register, CliError> {
        if let Some((database, name)) = stored {
            let store = Store::open(&database, false, console::upgrade_event).await?;
            let kept = async { store.acceptances_for(&store.named(&name).await?, cluster).await }.await;
            store.close().await;
            acceptances.extend(kept?);
        }
        Ok(Register::new(acceptances, self.as_of.unwrap_or_else(Day::today)))
    }
}

fn read(path: &Path) -> Result<Vec<Acceptance>, Box<dyn std::error::Error>> {
    let mut text = String::new();
    if import::decode(File::open(path)?).take(MAX_FILE + 1).read_to_string(&mut text)? as u64 > MAX_FILE {
        return Err(format!("the file is larger than {} MiB", MAX_FILE >> 20).into());
    }
    Ok(AcceptedRisks::parse(&text)?)
}
