//! `--timings`. Each of the program's own `tracing` spans is a phase, which is reported when it ends.

use std::time::Instant;

use tracing::span::{Attributes, Id};
use tracing::{Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::util::SubscriberInitExt;

use super::console;

pub fn show() {
    tracing_subscriber::registry().with(Timings).init();
}

struct Timings;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Timings {
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    fn on_new_span(&self, _: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(Instant::now());
        }
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        let Some(span) = context.span(&id) else { return };
        let Some(time) = span.extensions().get().map(Instant::elapsed) else { return };
        let memory = peak_mib().map(|peak| format!(" {peak:>6} MiB")).unwrap_or_default();
        console::note(&format!("timing: {:<10} {:>8.3} s{memory}", span.name(), time.as_secs_f64()));
    }
}

/// The most resident memory that the process has had, on Linux. `getrusage` would count what its parent had too.
fn peak_mib() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kib: u64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kib.div_ceil(1024))
}
