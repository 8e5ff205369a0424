//! Runs another program from PATH.

use std::fs::{self, File};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;
use wait_timeout::ChildExt;

use crate::measurement::Runs;
use crate::program::{Cost, Program, Run};
use crate::{Result, note};

pub struct Peer {
    name: &'static str,
    /// Its home and its working folder.
    home: TempDir,
    patience: Duration,
}

impl Peer {
    /// Gives nothing if the program is not on PATH.
    pub fn find(name: &'static str, patience: Duration) -> Result<Option<Self>> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        if !std::env::split_paths(&path).any(|folder| folder.join(name).is_file()) {
            return Ok(None);
        }
        Ok(Some(Self { name, home: tempfile::tempdir()?, patience }))
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// Has the standard output of the last run.
    pub fn output(&self) -> PathBuf {
        self.home().join("output")
    }

    /// The release, from the first line that the program prints for these arguments.
    pub fn version(&self, arguments: &[&str]) -> Result<String> {
        self.run(arguments, &[0])?;
        let output = fs::read_to_string(self.output())?;
        let version = output.lines().next().and_then(|line| line.strip_prefix("Version: "));
        Ok(version.unwrap_or("of an unknown release").to_owned())
    }

    /// Gives nothing if patience runs out. With no inherited variable and an empty home, the program finds no kubeconfig,
    /// no settings and no cache.
    pub fn run(&self, arguments: &[&str], exit_codes: &[i32]) -> Result<Option<Run>> {
        let notes = self.home().join("notes");
        let mut command = Command::new(self.name);
        command.args(arguments).current_dir(self.home());
        command.env_clear().env("HOME", self.home()).envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.stdin(Stdio::null()).stdout(File::create(self.output())?).stderr(File::create(&notes)?);
        let start = Instant::now();
        let mut child = command.spawn().map_err(|cause| format!("cannot run `{}`: {cause}", self.name))?;
        let Some(status) = child.wait_timeout(self.patience)? else {
            child.kill()?;
            child.wait()?;
            return Ok(None);
        };
        let whole = Cost { seconds: start.elapsed().as_secs_f64(), peak_mib: None };
        if !status.code().is_some_and(|code| exit_codes.contains(&code)) {
            return Err(format!("{} ended with {status}:\n{}", self.name, fs::read_to_string(notes)?).into());
        }
        Ok(Some(Run { whole, phases: Default::default() }))
    }

    /// Lets kubereach and the peer take turns, and gives the seconds of the fastest run of each, in that order.
    pub fn take_turns(
        &self,
        program: &Program,
        rounds: NonZeroUsize,
        own_arguments: &[&str],
        peers_arguments: &[&str],
        exit_codes: &[i32],
    ) -> Result<[f64; 2]> {
        let mut own = Runs::default();
        let mut peers = Runs::default();
        for round in 1..=rounds.get() {
            note(&format!("beside {}: round {round}", self.name));
            if !own.are_enough() {
                own.add(program.run(own_arguments)?);
            }
            if !peers.are_enough() {
                peers.add(self.run(peers_arguments, exit_codes)?);
            }
        }
        Ok([own.cost().seconds, peers.cost().seconds])
    }
}
