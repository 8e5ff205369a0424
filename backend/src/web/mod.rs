pub fn router(_: crate::app::App, _: crate::analysis::Settings, _: bool) -> axum::Router {
    axum::Router::new()
}
