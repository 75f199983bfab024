//! Where `prioritize` and `reduce` put their list of tests.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use callgrove::Error;
use callgrove::format::{self, handover};

use super::output;

#[derive(clap::Args)]
pub struct OrderOutput {
    /// Write the tests here, one name to a line; `-` prints them and nothing else
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The form to write them in
    #[arg(long, value_enum, value_name = "FORMAT", default_value = "order", requires = "output")]
    to: Form,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Form {
    /// One name to a line
    Order,
    /// For `cargo nextest run --tool-config-file callgrove:$PWD/FILE --profile callgrove`
    Nextest,
    /// For `ctest --test-dir FILE -L callgrove`; FILE is a new folder in the build folder
    Ctest,
}

impl OrderOutput {
    pub fn path(&self) -> Option<&PathBuf> {
        self.output.as_ref()
    }

    /// Writes the order if that was asked for.
    pub fn write(&self, names: &[&str]) -> anyhow::Result<()> {
        let Some(file) = &self.output else { return Ok(()) };
        match self.to {
            Form::Order => output::write_to(Some(file), |out| format::order::write(names, out)),
            Form::Nextest => {
                let others = names.iter().filter(|name| !handover::is_for_nextest(name)).count();
                if others > 0 {
                    output::warning(format_args!("left out {} that nextest cannot run", output::count(others, "test")));
                }
                output::write_to(Some(file), |out| handover::write_nextest(names, out))
            }
            Form::Ctest => write_for_ctest(names, file),
        }
    }

    /// Whether the order goes to standard output, which then has room for nothing else.
    pub fn takes_stdout(&self) -> bool {
        self.is_wanted() && output::file(self.output.as_deref()).is_none()
    }

    pub fn is_wanted(&self) -> bool {
        self.output.is_some()
    }
}

fn write_for_ctest(names: &[&str], folder: &Path) -> anyhow::Result<()> {
    const FILE: &str = "CTestTestfile.cmake";
    let (file, whole) = (folder.join(FILE), std::path::absolute(folder)?);
    let build = whole.parent().filter(|build| build.join(FILE).exists() && output::file(Some(folder)).is_some());
    let build = build.context("for CTest, -o names a new folder in the build folder, such as build/smoke")?;
    let is_cmakes = fs::read(&file).is_ok_and(|text| !text.starts_with(handover::HEADING.as_bytes()));
    ensure!(!is_cmakes, "{} is CMake's own; choose another folder with -o", file.display());
    #[cfg(probes)]
    let known = callgrove::runner::ctest_names(build)?;
    #[cfg(not(probes))]
    let (known, _) = (Vec::from_iter(names.iter().map(ToString::to_string)), build);
    let mut text = Vec::new();
    handover::write_ctest(names, &known.iter().map(String::as_str).collect(), &mut text)?;
    Ok(fs::create_dir_all(folder).and_then(|()| fs::write(&file, text)).map_err(Error::io(&file))?)
}
