//! Where results, progress and warnings go.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anstyle::{AnsiColor, Style};
use anyhow::ensure;
use callgrove::Error;
use serde::Serialize;

#[cfg(probes)]
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const WARN: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// The file that an output's flag names. `-` is standard output, and so no file.
pub fn file(flag: Option<&Path>) -> Option<&Path> {
    flag.filter(|path| path.as_os_str() != "-")
}

/// Whether one of these outputs is `-`. Standard output then has room for nothing else.
pub fn takes_stdout<'a>(outputs: impl IntoIterator<Item = &'a PathBuf>, is_json: bool) -> anyhow::Result<bool> {
    let is_taken = outputs.into_iter().any(|path| file(Some(path)).is_none());
    ensure!(!is_taken || !is_json, "--json and `-` both want standard output");
    Ok(is_taken)
}

/// Runs `write` on the file, or on standard output if there is none.
pub fn write_to(file: Option<&Path>, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
    let buffered = |sink: &mut dyn Write| {
        let mut sink = BufWriter::new(sink);
        write(&mut sink).and_then(|()| sink.flush())
    };
    match self::file(file) {
        Some(path) => Ok(File::create(path).and_then(|mut file| buffered(&mut file)).map_err(Error::io(path))?),
        None => Ok(buffered(&mut io::stdout().lock())?),
    }
}

/// Fails if writing one of a command's `outputs` would destroy another, one of its `inputs`, or a store.
pub fn refuse_overwriting<'a>(
    outputs: impl IntoIterator<Item = &'a PathBuf>,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> anyhow::Result<()> {
    let inputs: Vec<_> = inputs.into_iter().filter_map(|path| Place::of(path)).collect();
    let mut taken = Vec::new();
    for output in outputs {
        let place = file(Some(output)).map_or(Some(Place::Stdout), Place::of);
        let (Some(place), name) = (place, output.display()) else { continue };
        ensure!(!inputs.contains(&place), "{name} is an input; write to another file");
        ensure!(!taken.contains(&place), "two outputs would go to {name}; give each its own file");
        ensure!(place == Place::Stdout || !is_database(output), "{name} is a database; write to another file");
        taken.push(place);
    }
    Ok(())
}

/// What a path leads to, however it is spelled or linked.
#[derive(PartialEq)]
enum Place {
    Stdout,
    #[cfg(unix)]
    Inode(u64, u64),
    Path(PathBuf),
}

impl Place {
    /// `None` for a device, a pipe or a folder, which writing does not destroy.
    fn of(path: &Path) -> Option<Self> {
        match path.metadata() {
            Ok(found) if !found.is_file() => None,
            #[cfg(unix)]
            Ok(found) => {
                use std::os::unix::fs::MetadataExt;
                Some(Self::Inode(found.dev(), found.ino()))
            }
            #[cfg(not(unix))]
            Ok(_) => path.canonicalize().ok().map(Self::Path),
            Err(_) => {
                Some(Self::Path(Path::new(".").join(path.parent()?).canonicalize().ok()?.join(path.file_name()?)))
            }
        }
    }
}

fn is_database(path: &Path) -> bool {
    let mut start = [0; 16];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && &start == b"SQLite format 3\0"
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
