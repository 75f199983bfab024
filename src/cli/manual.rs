//! `callgrove completions` and `callgrove man`.

use std::path::PathBuf;
use std::{fs, io};

use callgrove::Error;
use clap::{Command, CommandFactory};
use clap_mangen::Man;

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
    let mut program = Cli::command().disable_help_subcommand(true);
    program.build();
    let Some(folder) = &args.output else {
        return output::write_to(None, |out| out.write_all(page(&program)?.as_bytes())).map(|()| Verdict::Success);
    };
    fs::create_dir_all(folder).map_err(Error::io(folder))?;
    for command in program.get_subcommands().filter(|it| !it.is_hide_set()).chain([&program]) {
        let file = folder.join(Man::new(command.clone()).get_filename());
        page(command).and_then(|page| fs::write(&file, page)).map_err(Error::io(&file))?;
    }
    Ok(Verdict::Success)
}

fn page(command: &Command) -> io::Result<String> {
    let mut roff = Vec::new();
    Man::new(command.clone().override_usage(synopsis(command))).render(&mut roff)?;
    // It puts any closing text under one heading, and lets its lines run together. Ours have headings of their own.
    let roff = String::from_utf8_lossy(&roff);
    let Some((body, closing)) = roff.split_once(".SH EXTRA\n") else { return Ok(roff.into_owned()) };
    let line = |line: &str| match line.strip_suffix(':').filter(|_| !line.starts_with(' ')) {
        Some(heading) => format!(".SH {}\n.nf\n", heading.to_uppercase()),
        None => format!("{line}\n"),
    };
    Ok(body.to_owned() + &String::from_iter(closing.lines().map(line)))
}

/// The generator's own shows flags without their values.
fn synopsis(command: &Command) -> String {
    let arguments = command.get_arguments().filter(|it| !it.is_hide_set());
    let (operands, flags): (Vec<_>, Vec<_>) = arguments.partition(|it| it.is_positional());
    let flags = flags.iter().map(|it| if it.is_required_set() { it.to_string() } else { format!("[{it}]") });
    let name = command.get_bin_name().unwrap_or(command.get_name()).to_owned();
    let words = [name].into_iter().chain(flags).chain(operands.iter().map(ToString::to_string));
    Vec::from_iter(words.chain(command.has_subcommands().then(|| "<COMMAND>".to_owned()))).join(" ")
}
