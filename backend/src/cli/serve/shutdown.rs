//! Serves until it is told to stop, and then finishes what it has begun.

use std::io;
use std::time::Duration;

use axum::Router;
use tokio::net::TcpListener;
#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlC as Signal, ctrl_c};

use crate::app::App;
use crate::cli::console;

/// How long other requests get once the imports are stored. A silent client must not keep the server up.
const GRACE: Duration = Duration::from_secs(3);
/// What a shell reports of a process that an interrupt ended.
const INTERRUPTED: i32 = 130;

pub struct Signals(Vec<Signal>);

impl Signals {
    /// From here on, they no longer end the process by themselves.
    pub fn listen() -> io::Result<Self> {
        #[cfg(unix)]
        let signals = vec![signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?];
        #[cfg(windows)]
        let signals = vec![ctrl_c()?];
        Ok(Self(signals))
    }

    async fn next(&mut self) {
        std::future::poll_fn(|context| {
            let received = self.0.iter_mut().any(|signal| signal.poll_recv(context).is_ready());
            if received { std::task::Poll::Ready(()) } else { std::task::Poll::Pending }
        })
        .await;
    }
}

pub async fn serve(listener: TcpListener, router: Router, app: &App, mut signals: Signals) {
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let serving = axum::serve(listener, router).with_graceful_shutdown(async { _ = stopped.await });
    let serving = tokio::spawn(serving.into_future());
    signals.next().await;
    drop(stop);

    console::note("Stopping once the imports under way are stored. Interrupt again to drop them.");
    tokio::spawn(async move {
        signals.next().await;
        // An import is one transaction, so this loses none but the unfinished.
        std::process::exit(INTERRUPTED);
    });
    app.imports_done().await;
    _ = tokio::time::timeout(GRACE, serving).await;
}
