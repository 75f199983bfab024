//! Where results, progress and warnings go.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anstyle::{AnsiColor, Style};
use callgrove::Error;
use serde::Serialize;

#[cfg(probes)]
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const WARN: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// Runs `write` on the file, or on standard output if there is none.
pub fn write_to(file: Option<&Path>, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    let buffered = |sink: &mut dyn Write| {
        let mut sink = BufWriter::new(sink);
        write(&mut sink).and_then(|()| sink.flush())
    };
    match file {
        Some(path) => Ok(File::create(path).and_then(|mut file| buffered(&mut file)).map_err(Error::io(path))?),
        None => Ok(buffered(&mut io::stdout().lock())?),
    }
}

/// Fails if writing `output` would destroy one of the `inputs`.
pub fn refuse_overwriting(output: &Path, inputs: &[std::path::PathBuf]) -> anyhow::Result<()> {
    let is_input = output
        .canonicalize()
        .is_ok_and(|output| inputs.iter().flat_map(|input| input.canonicalize()).any(|input| input == output));
    anyhow::ensure!(!is_input, "{} is an input; choose another file with -o", output.display());
    Ok(())
}

/// Runs `write` on standard output, which keeps colours only if it is a terminal that wants them.
#[cfg(probes)]
pub fn write_styled(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    Ok(write(&mut anstream::stdout().lock())?)
}

/// A name with its control characters escaped, so that it can't steer the terminal.
#[cfg(probes)]
pub fn printable(text: &str) -> String {
    text.chars().map(|it| if it.is_control() { it.escape_default().collect() } else { it.to_string() }).collect()
}

/// Prints the result as one JSON object.
pub fn json(result: &impl Serialize) -> anyhow::Result<()> {
    write_to(None, |out| {
        serde_json::to_writer(&mut *out, result)?;
        writeln!(out)
    })
}

/// Prints a line on standard error. A closed pipe there is no reason to stop.
pub fn note(message: impl Display) {
    let _ = writeln!(anstream::stderr(), "{message}");
}

pub fn warning(message: impl Display) {
    note(format_args!("{WARN}warning:{WARN:#} {message}"));
}

pub fn error(message: impl Display) {
    note(format_args!("{BAD}error:{BAD:#} {message}"));
}

/// A number and a noun, such as `1 test` or `2 tests`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
