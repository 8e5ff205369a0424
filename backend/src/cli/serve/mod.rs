//! `serve`.

mod maintenance;
mod shutdown;
mod team;
mod token_file;

use std::path::PathBuf;

use clap::Args;
use tokio::net::TcpListener;

use super::snapshots::{Retention, import};
use super::source::{Database, SettingsArgs, inputs};
use super::{CliError, Outcome, console};
use crate::app::{self, App, Limits, Naming, NewSnapshot};
use crate::web;
use shutdown::Signals;

#[derive(Args)]
pub struct Serve {
    /// Files, folders or archives to import first, as one snapshot
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The name of the inputs' cluster [default: the one that it has, or else the one that `collect` recorded]
    #[arg(long, value_name = "NAME", requires = "inputs")]
    cluster: Option<String>,
    /// Import the built-in demo cluster first
    #[arg(long)]
    demo: bool,
    /// The address and port to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,
    /// The memory for the analyses that stay loaded, in MiB
    #[arg(long, value_name = "MIB", default_value_t = Limits::DEFAULT.cache_mib)]
    cache: u32,
    /// How many plans, how many searches and how many imports may wait for their turn
    #[arg(long, value_name = "N", default_value_t = Limits::DEFAULT.max_queue)]
    max_queue: u32,
    #[command(flatten)]
    retention: Retention,
    #[command(flatten)]
    database: Database,
    #[command(flatten)]
    team: team::TeamArgs,
    #[command(flatten)]
    settings: SettingsArgs,
}

impl Serve {
    pub async fn run(self) -> Result<Outcome, CliError> {
        let cannot_listen = |cause| {
            CliError::Usage(format!(
                "cannot listen on `{}`: {cause}; choose another address with `--listen`",
                self.listen
            ))
        };
        let settings = self.settings.read()?;
        let addresses: Vec<_> = tokio::net::lookup_host(&self.listen).await.map_err(cannot_listen)?.collect();
        let loopback = addresses.iter().all(|address| address.ip().to_canonical().is_loopback());
        let team = self.team.check(loopback)?;
        let listener = TcpListener::bind(addresses.as_slice()).await.map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;

        let demo = self.demo.then(|| (vec![app::demo()], Naming::new(Some(app::DEMO_NAME), None)));
        let given =
            (!self.inputs.is_empty()).then(|| (inputs(self.inputs), Naming::new(None, self.cluster.as_deref())));
        let limits =
            Limits { cache_mib: self.cache, max_queue: self.max_queue, keep: self.retention.keep, ..Limits::DEFAULT };
        let app = App::open(&self.database.path, true, console::upgrade_event).await?.with_limits(limits);
        let served = async {
            let (options, instructions) = team.into_options(&self.database.path, address, settings)?;
            for (inputs, naming) in demo.into_iter().chain(given) {
                let settings = options.settings.clone();
                import(&app, NewSnapshot::new(inputs, naming?.reusing(), settings)).await?;
            }
            let _maintenance = maintenance::start(&app).await;
            if let Some(newest) = app.store.list().await?.first() {
                app.prefetch(newest);
            }

            let signals = Signals::listen()?;
            console::text(&format!("kubereach is at http://{address}/\n{}", instructions.unwrap_or_default()))?;
            shutdown::serve(listener, web::router(app.clone(), options), &app, signals).await;
            Ok(Outcome::Done)
        };
        let outcome = served.await;
        app.close().await;
        outcome
    }
}
