//! The benchmark: `cargo bench`.

mod generator;

use std::io;
use std::path::PathBuf;

use clap::Parser;
use generator::{Recipe, Shape, Syntax};

#[derive(Parser)]
struct Options {
    /// Only write a snapshot to this folder, and what must be found in it to FOLDER.expected.json
    #[arg(long, value_name = "FOLDER")]
    write: PathBuf,
    #[arg(long, default_value_t = 25_000)]
    pods: usize,
    #[arg(long, default_value_t = Shape::Plain)]
    shape: Shape,
    #[arg(long, default_value_t = Syntax::Json)]
    syntax: Syntax,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> io::Result<()> {
    let Options { write, pods, shape, syntax, seed, .. } = Options::parse();
    let expected = Recipe { pods, shape, syntax, seed }.write(&write)?;
    std::fs::write(write.with_added_extension("expected.json"), serde_json::to_vec(&expected)?)
}
