use super::{CliError, Outcome};

#[derive(clap::Args)]
pub struct Collect {}

impl Collect {
    pub async fn run(self) -> Result<Outcome, CliError> {
        Err(CliError::Usage("`collect` is not built yet".to_owned()))
    }
}
