use super::{CliError, Outcome};

#[derive(clap::Args)]
pub struct Completions {}

impl Completions {
    pub async fn run(self) -> Result<Outcome, CliError> {
        Err(CliError::Usage("`completions` is not built yet".to_owned()))
    }
}
