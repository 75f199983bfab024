//! Where `prioritize` and `reduce` put their list of tests.

use std::path::{Path, PathBuf};

use callgrove::format;

use super::output;

#[derive(clap::Args)]
pub struct OrderOutput {
    /// Write the tests here, one name to a line; `-` prints them and nothing else
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl OrderOutput {
    /// Writes the order if that was asked for.
    pub fn write(&self, names: &[&str]) -> anyhow::Result<()> {
        let Some(file) = &self.output else { return Ok(()) };
        output::write_to((!self.takes_stdout()).then_some(file), |out| format::order::write(names, out))
    }

    /// Whether the order goes to standard output, which then has room for nothing else.
    pub fn takes_stdout(&self) -> bool {
        self.output.as_deref() == Some(Path::new("-"))
    }

    pub fn is_wanted(&self) -> bool {
        self.output.is_some()
    }
}
