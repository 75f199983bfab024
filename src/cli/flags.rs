//! `callgrove flags`.

use callgrove::runner::StaticFlags;

use super::globals::Globals;
use super::{Verdict, output};

const EXAMPLES: &str = r#"Examples:
  cc $(callgrove flags compiler) main.c $(callgrove flags linker) -static -o main
  CFLAGS=$(callgrove flags compiler) CXXFLAGS=$(callgrove flags compiler) \
    cmake -B build-probes -DCMAKE_EXE_LINKER_FLAGS="$(callgrove flags linker)"
  callgrove record --probes static --ctest build-probes"#;

/// Print the flags that a C or C++ build needs for `--probes static`
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Print only this tool's flags, with no label
    #[arg(value_enum)]
    tool: Option<Tool>,
}

#[derive(Clone, clap::ValueEnum)]
enum Tool {
    Compiler,
    Linker,
}

pub fn run(args: Args, globals: &Globals) -> anyhow::Result<Verdict> {
    let flags = StaticFlags::new()?;
    let (compiler, linker) = (flags.compiler.join(" "), flags.linker.join(" "));
    match args.tool {
        _ if globals.json => output::json(&flags),
        Some(Tool::Compiler) => output::write_to(None, |out| writeln!(out, "{compiler}")),
        Some(Tool::Linker) => output::write_to(None, |out| writeln!(out, "{linker}")),
        None => output::write_to(None, |out| writeln!(out, "Compile with: {compiler}\nLink programs with: {linker}")),
    }?;
    Ok(Verdict::Success)
}
