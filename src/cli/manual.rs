//! `callgrove completions` and `callgrove man`.

use std::path::PathBuf;

use callgrove::Error;
use clap::CommandFactory;

use super::{Cli, Verdict, output};

/// Print a script that completes commands and flags in your shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  callgrove completions bash > ~/.local/share/bash-completion/completions/callgrove
  callgrove completions fish > ~/.config/fish/completions/callgrove.fish")]
pub struct CompletionsArgs {
    shell: clap_complete::Shell,
}

/// Print the manual page, or write one for each command
#[derive(clap::Args)]
#[command(after_help = "Examples:
  callgrove man | man -l -
  callgrove man -o ~/.local/share/man/man1")]
pub struct ManArgs {
    /// Write callgrove.1, callgrove-run.1 and the others into this folder
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

pub fn completions(args: CompletionsArgs) -> anyhow::Result<Verdict> {
    // The generator panics if it can't write, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "callgrove", &mut script);
    output::write_to(None, |out| out.write_all(&script)).map(|()| Verdict::Success)
}

pub fn man(args: ManArgs) -> anyhow::Result<Verdict> {
    match &args.output {
        Some(folder) => std::fs::create_dir_all(folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), folder))
            .map_err(Error::io(folder))?,
        None => output::write_to(None, |out| clap_mangen::Man::new(Cli::command()).render(out))?,
    }
    Ok(Verdict::Success)
}
