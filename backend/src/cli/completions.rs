//! `completions`.

use std::io::Write;

use clap::{Args, Command};
use clap_complete::Shell;

use super::{CliError, Outcome, console};

#[derive(Args)]
#[command(after_help = "For bash: source <(kubereach completions bash)")]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    /// `cli` describes the whole command line.
    pub fn run(self, mut cli: Command) -> Result<Outcome, CliError> {
        // The generator panics if its reader stops early, so it does not get standard output itself.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut cli, env!("CARGO_PKG_NAME"), &mut script);
        console::write(|output| output.write_all(&script))?;
        Ok(Outcome::Done)
    }
}
