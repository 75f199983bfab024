//! The flags that every command takes.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use callgrove::store::Store;
use callgrove::{Error, Interrupt};
use signal_hook::consts::{SIGINT, SIGTERM};

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// Work as if started in this folder
    #[arg(short = 'C', global = true, value_name = "DIR")]
    directory: Option<PathBuf>,
    /// Where recordings are kept [default: .callgrove in the project's root]
    #[arg(long, global = true, value_name = "DIR")]
    pub store: Option<PathBuf>,
    /// Tests or threads at a time [default: the number of CPUs]
    #[arg(short, long, global = true, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Seed for every random choice
    #[arg(long, global = true, value_name = "N", default_value_t = 1)]
    pub seed: u64,
    /// Print the result as one JSON object
    #[arg(long, global = true)]
    pub json: bool,
}

impl Globals {
    /// Applies the flags that hold for the whole process.
    pub fn apply(&self) -> anyhow::Result<()> {
        if let Some(directory) = &self.directory {
            std::env::set_current_dir(directory).map_err(Error::io(directory))?;
        }
        if let Some(jobs) = self.jobs {
            rayon::ThreadPoolBuilder::new().num_threads(jobs.get()).build_global()?;
        }
        Ok(())
    }

    /// The store that `--store` names, or else the nearest one.
    pub fn read_store(&self) -> anyhow::Result<Store> {
        let folder = self.store.clone().map_or_else(|| std::env::current_dir().map(|here| Store::find(&here)), Ok)?;
        Ok(Store::read(&folder, &|| super::output::note(WAITING))?)
    }
}

pub const WAITING: &str = "Waiting for another callgrove to finish with the store";

/// From now on Ctrl-C, SIGTERM and SIGHUP raise the returned flag; a second one ends the program. Call once.
pub fn catch_interrupt() -> anyhow::Result<Interrupt> {
    // No thread waits for the signal: on a busy machine, ending one takes longer than a small job does.
    let flag = Arc::new(AtomicBool::new(false));
    for signal in [
        SIGINT,
        SIGTERM,
        #[cfg(unix)]
        signal_hook::consts::SIGHUP,
    ] {
        signal_hook::flag::register_conditional_shutdown(signal, 130, flag.clone())?;
        signal_hook::flag::register(signal, flag.clone())?;
    }
    Ok(flag.into())
}
