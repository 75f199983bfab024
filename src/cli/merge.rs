//! `callgrove merge`.

use std::path::PathBuf;

use callgrove::runner::default_store;
use callgrove::store::Store;

use super::globals::{Globals, WAITING};
use super::{Verdict, output};

const EXAMPLES: &str = "Examples:
  callgrove merge shards/*
  callgrove merge --store merged one/.callgrove two/.callgrove";

/// Join the stores of a run's shards, and check that no test fell between them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The store that each `--shard I/N` left
    #[arg(value_name = "STORE", required = true)]
    stores: Vec<PathBuf>,
}

pub fn run(args: Args, globals: &Globals) -> anyhow::Result<Verdict> {
    let folder = globals.store.clone().unwrap_or_else(|| default_store(".".as_ref()));
    let merged = Store::merge(&folder, &args.stores, &|| output::note(WAITING))?;
    if !merged.pending.is_empty() {
        output::warning(format_args!("left for the next run: {}", output::count(merged.pending.len(), "test")));
    }
    if globals.json {
        output::json(&merged)?;
    } else {
        let (shards, tests) = (output::count(merged.shards, "shard"), output::count(merged.selected, "selected test"));
        output::write_to(None, |out| writeln!(out, "Merged {shards} with {tests} into {}", folder.display()))?;
    }
    Ok(Verdict::Success)
}
