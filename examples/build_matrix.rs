//! Builds a coverage matrix by hand, writes it as pairs, and finds its cheapest cover.
//!
//! Run it with `cargo run --example build_matrix`.

use callgrove::engine::{self, Control, ReduceOptions};
use callgrove::format::matrix::{self, Format};
use callgrove::matrix::MatrixBuilder;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut builder = MatrixBuilder::default();
    let open = builder.requirement(["bank", "open"]);
    let credit = builder.requirement(["bank", "deposit", "credit"]);
    let debit = builder.requirement(["bank", "withdraw", "debit"]);
    builder.test("opens", 0.1, [open], &[]);
    builder.test("deposit", 0.3, [open, credit], &[]);
    builder.test("withdraw", 0.2, [debit], &["deposit".to_owned()]);
    builder.test("whole_month", 4.0, [open, credit, debit], &[]);
    let suite = builder.finish()?;
    matrix::write(&suite, Format::Pairs, &mut std::io::stdout())?;

    let reduction = engine::reduce(&suite, &ReduceOptions::default(), &Control::default())?;
    println!("\nkeep {:?}: {} s of {} s", suite.names_of(&reduction.tests), reduction.cost, suite.total_cost());
    Ok(())
}
