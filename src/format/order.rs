//! Order files: one test name to a line.

use std::io::{self, Write};
use std::path::Path;

use rustc_hash::FxHashMap;

use super::text;
use crate::{Error, Result};

/// The tests that the file names, as indices into `names`. It may leave tests out, but not repeat or invent one.
pub fn read<'a>(path: &Path, names: impl IntoIterator<Item = &'a str>) -> Result<Vec<usize>> {
    let index: FxHashMap<&str, usize> = names.into_iter().zip(0..).collect();
    let mut first_lines = FxHashMap::default();
    let mut order = Vec::new();
    for (line, name) in (1..).zip(text::read(path)?.lines()).filter(|(_, name)| !name.trim().is_empty()) {
        let unquoted = || name.trim().trim_matches('"');
        let Some(&test) = index.get(name).or_else(|| index.get(name.trim())).or_else(|| index.get(unquoted())) else {
            return Err(Error::input_at(path, line, format!("the suite has no test named `{}`", name.trim())));
        };
        if let Some(first) = first_lines.insert(test, line) {
            return Err(Error::input_at(path, line, format!("`{}` is already on line {first}", name.trim())));
        }
        order.push(test);
    }
    Ok(order)
}

/// Writes an order file.
pub fn write(names: &[&str], out: &mut dyn Write) -> io::Result<()> {
    if let Some(name) = names.iter().find(|name| name.contains(['\n', '\r'])) {
        return Err(io::Error::other(format!("an order file cannot hold the line break in {name:?}; use --json")));
    }
    names.iter().try_for_each(|name| writeln!(out, "{name}"))
}
