//! Sets the limit on a graph's size, and makes an error of a command that passes it.

use std::pin::pin;
use std::task::Poll;

use super::{CliError, Outcome};
use crate::attack::size_limit;
use crate::interrupt::{self, MAX_GRAPH_EDGES};

pub async fn enforce(command: impl Future<Output = Result<Outcome, CliError>>) -> Result<Outcome, CliError> {
    if let Some(given) = std::env::var_os(MAX_GRAPH_EDGES) {
        let limit = given.to_str().and_then(|given| given.parse().ok());
        let limit = limit.ok_or_else(|| CliError::Usage(format!("{MAX_GRAPH_EDGES}: expected a whole number")))?;
        size_limit::set_max_edges(limit);
    }
    let mut command = pin!(command);
    std::future::poll_fn(|context| {
        interrupt::catch(|| command.as_mut().poll(context)).unwrap_or_else(|cause| Poll::Ready(Err(cause.into())))
    })
    .await
}
