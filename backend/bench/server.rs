//! A running `kubereach serve`.

use std::io::{BufRead, BufReader, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use flate2::Compression;
use flate2::write::GzEncoder;
use ureq::Agent;
use url::Url;

use crate::Result;
use crate::program::{Process, Program, Run};

pub struct Server<'a> {
    pub root: Url,
    process: Process<'a>,
    client: Agent,
}

pub struct Answer {
    /// Until its last byte.
    pub seconds: f64,
    pub body: String,
}

impl<'a> Server<'a> {
    pub fn start(program: &'a Program) -> Result<Self> {
        let mut process = program.start(&["serve", "--no-token", "--listen", "127.0.0.1:0"], Stdio::piped())?;
        let mut line = String::new();
        BufReader::new(process.child.stdout.as_mut().ok_or("the server has no output")?).read_line(&mut line)?;
        let Some(address) = line.split_whitespace().next_back() else {
            process.finish()?;
            return Err("the server printed no address".into());
        };
        let client = Agent::config_builder().proxy(None).timeout_global(Some(program.patience)).build().into();
        Ok(Self { root: address.parse()?, process, client })
    }

    /// The seconds since the process was started.
    pub fn age(&self) -> f64 {
        self.process.start.elapsed().as_secs_f64()
    }

    /// An answer that outlasts the patience is empty.
    pub fn get(&self, url: &Url) -> Result<Answer> {
        let start = Instant::now();
        let answer = self.client.get(url.as_str()).call();
        let body = match answer.and_then(|mut answer| answer.body_mut().with_config().read_to_string()) {
            Err(ureq::Error::Timeout(_)) => String::new(),
            body => body.map_err(|cause| format!("{url}: {cause}"))?,
        };
        Ok(Answer { seconds: start.elapsed().as_secs_f64(), body })
    }

    /// Sends the folder as a `.tar.gz`, and gives the seconds until it was stored.
    pub fn upload(&self, folder: &Path) -> Result<f64> {
        let mut archive = tar::Builder::new(GzEncoder::new(tempfile::tempfile()?, Compression::fast()));
        archive.append_dir_all("cluster", folder)?;
        let mut file = archive.into_inner()?.finish()?;
        file.rewind()?;
        let start = Instant::now();
        self.client.post(self.root.join("api/v1/snapshots")?.as_str()).send(file)?;
        Ok(start.elapsed().as_secs_f64())
    }

    /// With SIGTERM, so that it closes the database and prints its peak memory.
    pub fn stop(self) -> Result<Option<Run>> {
        Command::new("sh").args(["-c", &format!("kill {}", self.process.child.id())]).status()?;
        self.process.finish()
    }
}
