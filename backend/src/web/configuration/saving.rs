//! Checks a configuration that was sent, and puts it in force.

use crate::analysis::config::{self, ConfigError};
use crate::store::Snapshot;
use crate::web::error::WebError;
use crate::web::state::Server;

/// The inner error is the user's mistake. The snapshot is analysed again before this returns, and the cluster's others
/// after that.
pub async fn save(server: &Server, snapshot: &Snapshot, bytes: Vec<u8>) -> Result<Result<(), ConfigError>, WebError> {
    let configuration = match tokio::task::spawn_blocking(move || config::read(bytes.as_slice())).await {
        Ok(Ok(configuration)) => configuration,
        Ok(Err(mistake)) => return Ok(Err(mistake)),
        Err(panic) => return Err(WebError::fault(panic)),
    };
    let server = server.clone();
    let id = snapshot.id;
    // A task of its own goes on if the browser leaves.
    let saved = tokio::spawn(async move { server.app.configure(id, &configuration).await });
    saved.await.map_err(WebError::fault)??;
    Ok(Ok(()))
}
