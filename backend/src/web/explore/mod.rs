use axum::Router;

use super::state::Server;

pub fn routes() -> Router<Server> {
    Router::new()
}
