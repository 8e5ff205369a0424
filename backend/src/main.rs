//! kubereach: how far does a compromised pod, node or identity get in a Kubernetes cluster?
//!
//! A module uses only those after it here: `cli`, `web`, `app`, `store`, `live`, `report`, `analysis`, `graph`,
//! `import`, `admission`, `rbac`, `cluster`.

mod admission;
mod analysis;
mod app;
mod cli;
mod cluster;
mod graph;
mod import;
mod live;
mod rbac;
mod report;
mod store;
mod web;

/// An import makes millions of small objects on one thread and frees them on another, which the system's allocator
/// is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> std::process::ExitCode {
    cli::run().await
}
