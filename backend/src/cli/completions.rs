//! `completions`.

use std::io::Write;

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::{Cli, CliError, Outcome, console};

#[derive(Args)]
#[command(after_help = "For bash: source <(kubereach completions bash)")]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub async fn run(self) -> Result<Outcome, CliError> {
        // The generator panics if its reader stops early, so it does not get standard output itself.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), env!("CARGO_PKG_NAME"), &mut script);
        console::write(|output| output.write_all(&script))?;
        Ok(Outcome::Done)
    }
}
