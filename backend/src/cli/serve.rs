//! `serve`.

use std::path::PathBuf;

use clap::Args;
use tokio::net::TcpListener;

use super::snapshots::import;
use super::source::{Database, SettingsArgs, inputs};
use super::{CliError, Outcome, console};
use crate::analysis::Settings;
use crate::app::{self, App, NewSnapshot};
use crate::store::IfTaken;
use crate::web;

#[derive(Args)]
pub struct Serve {
    /// Files, folders or archives to import first, as one snapshot
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Import the built-in demo cluster first
    #[arg(long)]
    demo: bool,
    /// The address and port to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,
    #[command(flatten)]
    database: Database,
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
        let listener = TcpListener::bind(&self.listen).await.map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let (app, settings) = (App::open(&self.database.path, true).await?, Settings::from(self.settings));

        let demo = self.demo.then(|| (vec![app::demo()], Some(app::DEMO_NAME.to_owned())));
        let given = (!self.inputs.is_empty()).then(|| (inputs(self.inputs), None));
        for (inputs, name) in demo.into_iter().chain(given) {
            import(&app, NewSnapshot { inputs, name, if_taken: IfTaken::Reuse, settings: settings.clone() }).await?;
        }
        app.refresh_stale().await?;

        if !address.ip().is_loopback() {
            console::warnings(&["anyone who can reach this address can read and delete every snapshot".to_owned()]);
        }
        console::text(&format!("kubereach is at http://{address}/"))?;
        let router = web::router(app.clone(), settings, address.ip().is_loopback());
        axum::serve(listener, router).with_graceful_shutdown(stop_requested()).await?;
        app.store.close().await;
        Ok(Outcome::Done)
    }
}

async fn stop_requested() {
    #[cfg(unix)]
    if let Ok(mut terminate) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
        return tokio::select! { _ = terminate.recv() => {}, _ = tokio::signal::ctrl_c() => {} };
    }
    _ = tokio::signal::ctrl_c().await;
}
