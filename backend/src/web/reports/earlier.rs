//! Chooses the earlier snapshot that a page compares with.

use serde::Deserialize;

use crate::store::Snapshot;
use crate::web::error::WebError;
use crate::web::paging::filters;
use crate::web::state::{Loaded, Server};

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Choice {
    /// The id of the earlier snapshot; by default, the one of the same cluster that was imported last before this one.
    against: Option<i64>,
}

/// The other snapshots, newest first, and the one to compare with.
pub async fn choose(
    server: &Server,
    new: &Snapshot,
    query: Option<&str>,
) -> Result<(Vec<Snapshot>, Option<Loaded>), WebError> {
    let Choice { against } = filters(query)?;
    let mut others = server.app.store.list().await?;
    others.retain(|other| other.id != new.id);
    let previous = others.iter().find(|other| other.id < new.id && other.cluster_id == new.cluster_id);
    let Some(id) = against.or(previous.map(|previous| previous.id)) else { return Ok((others, None)) };
    let snapshot = server.app.store.get(id).await?;
    Ok((others, Some(Loaded::new(server, snapshot).await?)))
}
