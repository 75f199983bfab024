//! `callgrove tree`.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use callgrove::format::trees::{self, TreeFormat};

use super::globals::Globals;
use super::{Verdict, input, output};

const EXAMPLES: &str = "Examples:
  callgrove tree test_parse
  callgrove tree -o suite.cgt
  callgrove tree test_parse --format dot | dot -Tsvg > tree.svg
  callgrove tree --from suite.cgt -o suite.xml";

/// Show or export call trees
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The test with this name, or else those whose names contain it [default: every test]
    #[arg(value_name = "TEST")]
    test: Option<String>,
    /// The format to write [default: by the extension of -o, else text]
    #[arg(long, value_enum)]
    format: Option<TreeFormat>,
    /// Write the trees here [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Read this tree file (.xml, .cgt, .folded) instead of the store
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
}

pub fn run(args: Args, globals: &Globals) -> anyhow::Result<Verdict> {
    output::refuse_overwriting(&args.output, &args.from)?;
    let file = output::file(args.output.as_deref());
    let format = args.format.or_else(|| file.and_then(TreeFormat::of_path));
    let format = format.unwrap_or(if globals.json { TreeFormat::Json } else { TreeFormat::Text });
    if file.is_none() {
        ensure!(
            !globals.json || format == TreeFormat::Json,
            "--json and --format both want standard output; add -o FILE"
        );
        ensure!(
            format != TreeFormat::Binary || !std::io::stdout().is_terminal(),
            "binary is not for a terminal; add -o FILE"
        );
    }
    let mut forest = match &args.from {
        Some(from) => {
            let unknown = || format!("{}: a tree file's name ends in .xml, .cgt or .folded", from.display());
            trees::read(from, TreeFormat::of_path(from).with_context(unknown)?)?
        }
        None => input::stored_forest(globals)?,
    };
    if let Some(name) = &args.test {
        forest = forest.matching(name);
        ensure!(!forest.tests.is_empty(), "no test's name contains `{name}`; `callgrove tree` shows every test");
    }
    // The other formats carry their doubts with them.
    if format == TreeFormat::Folded {
        input::warn_of_doubts(&forest);
    }
    output::write_to(file, |out| trees::write(&forest, format, out))?;
    if let Some(file) = file {
        output::note(format_args!("Wrote {} to {}", output::count(forest.tests.len(), "tree"), file.display()));
        if globals.json {
            output::write_to(None, |out| trees::write(&forest, TreeFormat::Json, out))?;
        }
    }
    Ok(Verdict::Success)
}
