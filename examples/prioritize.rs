//! Compares some ways to order a suite.
//!
//! Run it with `cargo run --example prioritize -- coverage.csv`, on a file from `callgrove matrix -o coverage.csv`.

use std::path::PathBuf;

use callgrove::engine::{self, Control, PrioritizeOptions, Prioritizer};
use callgrove::format::matrix::{self, Format};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = PathBuf::from(std::env::args_os().nth(1).ok_or("give a matrix file, such as coverage.csv")?);
    let suite = matrix::read(&path, Format::of_path(&path).unwrap_or(Format::Pairs), None)?;
    for algorithm in [Prioritizer::Original, Prioritizer::Greedy, Prioritizer::Genetic, Prioritizer::Auto] {
        let options = PrioritizeOptions { algorithm, ..Default::default() };
        let order = engine::prioritize(&suite, None, &options, &Control { seed: 1, ..Default::default() })?.order;
        let first = suite.names_of(&order[..order.len().min(3)]);
        println!("{algorithm:?}: CE {:.4}, starting with {first:?}", engine::score(&suite, &order, None).ce);
    }
    Ok(())
}
