//! What the benchmarks of recording and selection share.

use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::Instant;

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

pub const CALLGROVE: &str = env!("CARGO_BIN_EXE_callgrove");

/// The words after `--`, without the flag that Cargo adds.
pub fn arguments() -> Vec<String> {
    std::env::args().skip(1).filter(|word| word != "--bench").collect()
}

/// Runs a whole process, and gives its wall time.
pub fn run(folder: &Path, words: &[&str]) -> Result<(Output, f64)> {
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).current_dir(folder).stdin(Stdio::null());
    // Build scripts watch some of the variables that Cargo gives this benchmark.
    std::env::vars()
        .filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
        .for_each(|(name, _)| _ = command.env_remove(name));
    let start = Instant::now();
    Ok((command.output().map_err(|cause| format!("{}: {cause}", words[0]))?, start.elapsed().as_secs_f64()))
}

/// The same, for a process that must succeed.
pub fn succeed(folder: &Path, words: &[&str]) -> Result<(Output, f64)> {
    let (output, seconds) = run(folder, words)?;
    if !output.status.success() {
        return Err(format!("`{}` failed:\n{}", words.join(" "), String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok((output, seconds))
}
