//! Call trees as files. `docs/tree-files.md` describes each format.

mod binary;
mod dot;
mod escape;
mod folded;
mod json;
#[cfg(test)]
mod tests;
mod text;
mod xml;

use std::io::{self, Write};
use std::path::Path;

use rustc_hash::FxHashSet;

use crate::tree::Forest;
use crate::{Error, Result};
pub(crate) use escape::escape;

/// The longest path that is read. Recursion adds no depth, so real paths are far shorter.
const DEPTH_LIMIT: usize = 10_000;

/// A way to write trees down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum TreeFormat {
    /// An indented tree with source locations, for people
    Text,
    /// Versioned XML, which reads back identically
    Xml,
    /// Versioned, compressed and checksummed (.cgt), which reads back identically
    Binary,
    /// One line per path, for flame graphs
    Folded,
    /// A Graphviz drawing
    Dot,
    /// One JSON object, for scripts
    Json,
}

impl TreeFormat {
    /// The format that a file's extension implies.
    pub fn of_path(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "txt" => Self::Text,
            "xml" => Self::Xml,
            "cgt" => Self::Binary,
            "folded" | "collapsed" => Self::Folded,
            "dot" | "gv" => Self::Dot,
            "json" => Self::Json,
            _ => return None,
        })
    }

    /// Whether [`read`] takes this format.
    pub fn is_readable(self) -> bool {
        matches!(self, Self::Xml | Self::Binary | Self::Folded)
    }
}

/// Reads an XML, binary or folded file.
pub fn read(path: &Path, format: TreeFormat) -> Result<Forest> {
    let forest = match format {
        TreeFormat::Binary => super::text::with_bytes(path, |bytes| binary::parse(path, bytes))?,
        TreeFormat::Xml => xml::parse(path, &super::text::read(path)?)?,
        TreeFormat::Folded => folded::parse(path, &super::text::read(path)?)?,
        TreeFormat::Text | TreeFormat::Dot | TreeFormat::Json => {
            return Err(Error::input(path, "only .xml, .cgt and .folded tree files can be read"));
        }
    };
    check(&forest).map_err(|fault| Error::input(path, fault))?;
    Ok(forest)
}

/// Holds a forest from outside to the rules that the rest of the library relies on.
fn check(forest: &Forest) -> Result<(), String> {
    let mut frames = FxHashSet::default();
    if let Some(frame) = forest.frames.iter().find(|frame| !frames.insert((&frame.name, frame.is_test_code))) {
        return Err(format!("the function {:?} is listed twice", frame.name));
    }
    let mut names = FxHashSet::default();
    for test in &forest.tests {
        let fault = if !names.insert(&test.name) {
            "is listed twice".into()
        } else if !(test.seconds.is_finite() && test.seconds >= 0.0) {
            format!("took {} seconds, which is not a time", test.seconds)
        } else if test.tree.nodes().any(|(_, _, frame)| frame.index() >= forest.frames.len()) {
            "calls a function that is not listed".into()
        } else if test.tree.len() > DEPTH_LIMIT && test.tree.walk().any(|visit| visit.depth >= DEPTH_LIMIT) {
            format!("has a path longer than the limit of {DEPTH_LIMIT} calls")
        } else {
            continue;
        };
        return Err(format!("the test {:?} {fault}", test.name));
    }
    Ok(())
}

/// Writes every tree of the forest. Give it a buffered writer.
pub fn write(forest: &Forest, format: TreeFormat, out: &mut dyn Write) -> io::Result<()> {
    match format {
        TreeFormat::Text => text::write(forest, out),
        TreeFormat::Xml => xml::write(forest, out),
        TreeFormat::Binary => binary::write(forest, out),
        TreeFormat::Folded => folded::write(forest, out),
        TreeFormat::Dot => dot::write(forest, out),
        TreeFormat::Json => json::write(forest, out),
    }
}

/// An outcome as every format spells it.
fn outcome_word(outcome: crate::tree::Outcome) -> impl std::fmt::Display {
    std::fmt::from_fn(move |formatter| serde::Serialize::serialize(&outcome, formatter))
}
