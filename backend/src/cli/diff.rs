use super::{CliError, Outcome};

#[derive(clap::Args)]
pub struct Diff {}

impl Diff {
    pub async fn run(self) -> Result<Outcome, CliError> {
        Err(CliError::Usage("`diff` is not built yet".to_owned()))
    }
}
