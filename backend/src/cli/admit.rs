use super::{CliError, Outcome};

#[derive(clap::Args)]
pub struct Admit {}

impl Admit {
    pub async fn run(self) -> Result<Outcome, CliError> {
        Err(CliError::Usage("`admit` is not built yet".to_owned()))
    }
}
