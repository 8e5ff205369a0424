use super::{CliError, Outcome};

#[derive(clap::Args)]
pub struct Fix {}

impl Fix {
    pub async fn run(self) -> Result<Outcome, CliError> {
        Err(CliError::Usage("`fix` is not built yet".to_owned()))
    }
}
