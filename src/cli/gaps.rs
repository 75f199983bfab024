//! `callgrove gaps`.

use std::io::{self, Write};

use callgrove::coverage::{Coverage, Extent, Gap};
use callgrove::matrix::RequirementKind;
use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::globals::Globals;
use super::{Verdict, output};

const EXAMPLES: &str = "Examples:
  callgrove run && callgrove gaps
  callgrove gaps --since origin/main --kind function,line --deny
  callgrove gaps --all --json";

/// List the code that the last change added or altered, and that no test runs
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// List every gap, changed or not
    #[arg(long)]
    all: bool,
    /// Take all that differs from this git revision as the change
    #[arg(long, value_name = "REV", conflicts_with = "all")]
    since: Option<String>,
    /// List only these kinds [default: all four]
    #[arg(long, value_name = "KINDS", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(["function", "line", "edge", "def-use"])
        .try_map(|name| RequirementKind::from_str(&name, false)))]
    kind: Vec<RequirementKind>,
    /// Exit with status 1 if there is a gap
    #[arg(long)]
    deny: bool,
}

pub fn run(args: Args, globals: &Globals) -> anyhow::Result<Verdict> {
    let extent = args.since.as_deref().map_or(if args.all { Extent::All } else { Extent::LastChange }, Extent::Since);
    let mut found = Coverage::read(&globals.read_store()?)?.gaps(".".as_ref(), extent)?;
    if let Some(file) = found.edited.first() {
        let message = format!("{file} was edited after the tests last ran; run `callgrove run` first");
        anyhow::ensure!(args.all && !args.deny, message);
        output::warning(message);
    }
    found.doubts.iter().for_each(output::warning);
    if !found.has_extent {
        output::warning("nothing has changed since the first recording; try --since REV, or --all");
    }
    found.gaps.retain(|gap| args.kind.is_empty() || args.kind.contains(&gap.kind));
    if globals.json {
        output::json(&found)?;
    } else {
        let shown: Vec<_> = found.gaps.iter().filter(|gap| !gap.is_implied || !args.kind.is_empty()).collect();
        output::write_to(None, |out| list(&shown, out))?;
        found.has_extent.then(|| output::note(summary(&found.gaps)));
    }
    Ok(if args.deny && !found.gaps.is_empty() { Verdict::Failure } else { Verdict::Success })
}

/// Lines that follow one another share an entry, as do gaps that read the same.
fn list(gaps: &[&Gap], out: &mut dyn Write) -> io::Result<()> {
    let goes_on = |a: &&Gap, b: &&Gap| {
        (&a.file, &a.function, &a.detail) == (&b.file, &b.function, &b.detail)
            && b.line - a.line <= u32::from(a.kind == RequirementKind::Line)
    };
    for run in gaps.chunk_by(goes_on) {
        let (Gap { file, line, function, detail, .. }, last) = (run[0], run[run.len() - 1].line);
        let detail = if last > *line { &format!("no test runs lines {line} to {last}") } else { detail };
        writeln!(out, "{}", output::printable(&format!("{file}:{line}: {detail} ({function})")))?;
    }
    Ok(())
}

fn summary(gaps: &[Gap]) -> String {
    use RequirementKind::{DefUse, Edge, Function, Line};
    let kinds = [(Function, "function"), (Line, "line"), (Edge, "edge"), (DefUse, "definition-use pair")];
    let counts = kinds.map(|(kind, noun)| (gaps.iter().filter(|gap| gap.kind == kind).count(), noun));
    let counts: Vec<_> = counts.iter().filter(|it| it.0 > 0).map(|&(count, noun)| output::count(count, noun)).collect();
    if counts.is_empty() { "No gaps".to_owned() } else { format!("Never run: {}", counts.join(", ")) }
}
