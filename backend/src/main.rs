//! The `kubereach` command.

/// An import makes millions of small objects on one thread and frees them on another, which the system's allocator
/// is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    kubereach::run()
}
