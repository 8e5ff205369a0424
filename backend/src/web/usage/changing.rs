//! Adds and deletes a cluster's audit logs. Each is a task of its own, which goes on if the client hangs up.

use axum::extract::Request;

use crate::app::Imported;
use crate::web::error::WebError;
use crate::web::state::Server;
use crate::web::upload;

/// The snapshot is analysed again before this returns, and the cluster's others after that.
pub async fn add(server: Server, id: i64, request: Request) -> Result<Imported, WebError> {
    let inputs = upload::inputs(&server, request).await?;
    let added = tokio::spawn(async move { server.app.add_log(id, inputs).await });
    Ok(added.await.map_err(WebError::fault)??)
}

pub async fn delete(server: Server, id: i64) -> Result<(), WebError> {
    let deleted = tokio::spawn(async move {
        let deleted = server.app.delete_logs(id).await;
        if let Err(error) = server.app.store.erase().await {
            (server.options.log)(&format!("warning: {error}"));
        }
        deleted
    });
    Ok(deleted.await.map_err(WebError::fault)??)
}
