//! The INPUT that `matrix`, `reduce`, `prioritize`, `score` and `report` share: the store, a tree file or a matrix.

use std::path::{Path, PathBuf};

use anyhow::bail;
use callgrove::format::trees::TreeFormat;
use callgrove::format::{self, matrix::Format};
use callgrove::matrix::{Faults, Matrix, RequirementKind};
use callgrove::tree::Forest;
use clap::ValueEnum;
use clap::builder::PossibleValue;

use super::globals::Globals;
use super::output;

#[derive(clap::Args)]
#[command(next_help_heading = "Input")]
pub struct Input {
    /// A tree file (.xml, .cgt, .folded) or a matrix (.json, .csv, .tsv, .dat) [default: the store]
    #[arg(value_name = "INPUT")]
    pub file: Option<PathBuf>,
    /// INPUT's format, where its extension does not settle it
    #[arg(long, value_enum, requires = "file")]
    format: Option<InputFormat>,
    /// What counts as a requirement; the last four need the store [default: path]
    #[arg(long, value_enum, value_name = "KIND")]
    requirement: Option<RequirementKind>,
    /// Rows of a test and its cost, which also fix the list of tests and their original order
    #[arg(long, value_name = "FILE")]
    costs: Option<PathBuf>,
}

/// What INPUT held.
pub struct Loaded {
    pub matrix: Matrix,
    /// The trees that the matrix came from, unless INPUT was a matrix.
    pub forest: Option<Forest>,
}

impl Loaded {
    /// Whether costs are known to be seconds. Other people's matrices have units of their own.
    pub fn is_timed(&self) -> bool {
        self.forest.is_some()
    }
}

impl Input {
    /// Whether the store is wanted, with nothing said of how to read it.
    #[cfg(probes)]
    pub fn is_plain_store(&self) -> bool {
        self.file.is_none() && self.costs.is_none() && self.requirement.is_none_or(|kind| kind == RequirementKind::Line)
    }

    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.file.iter().chain(&self.costs)
    }

    pub fn load(&self, globals: &Globals) -> anyhow::Result<Loaded> {
        let kind = self.requirement.unwrap_or_default();
        let mut loaded = match &self.file {
            None => from_store(globals, kind)?,
            Some(file) => match self.format_of(file)? {
                InputFormat::Trees(format) => {
                    let forest = format::trees::read(file, format)?;
                    Loaded { matrix: Matrix::from_forest(&forest, kind)?, forest: Some(forest) }
                }
                InputFormat::Matrix(_) if self.requirement.is_some() => {
                    bail!("{} is a matrix, so its requirements are already chosen; drop --requirement", file.display())
                }
                InputFormat::Matrix(format) => {
                    let costs = self.costs.as_deref();
                    let matrix =
                        warn_of_guesses(|guesses| format::matrix::read_with_guesses(file, format, costs, guesses))?;
                    if matrix.tests().is_empty() {
                        output::warning(format_args!("{} lists no test", file.display()));
                    }
                    return Ok(Loaded { matrix, forest: None });
                }
            },
        };
        if let Some(costs) = &self.costs {
            loaded.matrix = format::matrix::with_costs(&loaded.matrix, costs)?;
        }
        loaded.forest.iter().for_each(warn_of_doubts);
        Ok(loaded)
    }

    fn format_of(&self, file: &Path) -> anyhow::Result<InputFormat> {
        let trees = || TreeFormat::of_path(file).filter(|format| format.is_readable()).map(InputFormat::Trees);
        match self.format.or_else(|| Format::of_path(file).map(InputFormat::Matrix)).or_else(trees) {
            Some(format) => Ok(format),
            None => {
                file.metadata().map_err(callgrove::Error::io(file))?;
                let names = "pairs, lists, dense, orlib, rail, json, xml, binary or folded";
                bail!("{}: its extension does not tell its format; give --format {names}", file.display())
            }
        }
    }
}

/// No INPUT means the store.
fn from_store(globals: &Globals, kind: RequirementKind) -> anyhow::Result<Loaded> {
    let store = globals.read_store()?;
    let forest = store.forest()?;
    let matrix = match kind.comes_from_trees() {
        true => Matrix::from_forest(&forest, kind)?,
        #[cfg(probes)]
        false => {
            let coverage = callgrove::coverage::Coverage::read(&store)?;
            coverage.doubts().iter().for_each(output::warning);
            coverage.matrix(kind)?
        }
        #[cfg(not(probes))]
        false => bail!("{kind} requirements need x86-64 Linux; write them there with `callgrove matrix -o FILE.json`"),
    };
    Ok(Loaded { matrix, forest: Some(forest) })
}

/// The trees in the store.
pub fn stored_forest(globals: &Globals) -> anyhow::Result<Forest> {
    Ok(globals.read_store()?.forest()?)
}

/// Guesses are told even if reading then fails, since a wrong one may be why.
pub fn warn_of_guesses<T>(read: impl FnOnce(&mut Vec<String>) -> T) -> T {
    let mut guesses = Vec::new();
    let result = read(&mut guesses);
    guesses.iter().for_each(output::warning);
    result
}

pub fn warn_of_doubts(forest: &Forest) {
    let mut doubtful = forest.tests.iter().filter(|test| !test.doubts.is_empty());
    if let Some(first) = doubtful.next() {
        let trees = output::count(1 + doubtful.count(), "tree");
        output::warning(format_args!("{trees} may be incomplete, such as that of {}: {}", first.name, first.doubts[0]));
    }
}

#[derive(Clone, Copy)]
enum InputFormat {
    Matrix(Format),
    Trees(TreeFormat),
}

impl ValueEnum for InputFormat {
    fn value_variants<'a>() -> &'a [Self] {
        &[
            Self::Matrix(Format::Pairs),
            Self::Matrix(Format::Lists),
            Self::Matrix(Format::Dense),
            Self::Matrix(Format::Orlib),
            Self::Matrix(Format::Rail),
            Self::Matrix(Format::Json),
            Self::Trees(TreeFormat::Xml),
            Self::Trees(TreeFormat::Binary),
            Self::Trees(TreeFormat::Folded),
        ]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        match self {
            Self::Matrix(format) => format.to_possible_value(),
            Self::Trees(format) => format.to_possible_value(),
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Input")]
pub struct FaultInput {
    /// Rows of a test and a fault that it reveals, and perhaps a `severity` column
    #[arg(long, value_name = "FILE")]
    faults: Option<PathBuf>,
    /// Rows of a fault and its severity [default: 1 each]
    #[arg(long, value_name = "FILE", requires = "faults")]
    severities: Option<PathBuf>,
}

impl FaultInput {
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.faults.iter().chain(&self.severities)
    }

    pub fn load(&self, suite: &Matrix) -> anyhow::Result<Option<Faults>> {
        let Some(file) = &self.faults else { return Ok(None) };
        let faults = warn_of_guesses(|guesses| format::faults::read(file, self.severities.as_deref(), suite, guesses))?;
        if faults.severities().is_empty() {
            output::warning(format_args!("{} lists no fault, so every order scores 1 on faults", file.display()));
        }
        Ok(Some(faults))
    }
}
