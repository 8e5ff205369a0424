use askama::Template;
use axum::extract::State;

use super::{Rendered, render};
use crate::store::Snapshot;
use crate::web::state::Server;

#[derive(Template)]
#[template(path = "snapshots.html")]
struct Snapshots {
    snapshots: Vec<Snapshot>,
}

pub async fn show(State(server): State<Server>) -> Rendered {
    render(&Snapshots { snapshots: server.app.store.list().await? })
}
