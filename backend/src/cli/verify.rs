use super::{CliError, Outcome};

#[derive(clap::Args)]
pub struct Verify {}

impl Verify {
    pub async fn run(self) -> Result<Outcome, CliError> {
        Err(CliError::Usage("`verify` is not built yet".to_owned()))
    }
}
