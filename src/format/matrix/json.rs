//! The matrix as one JSON object.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::matrix::{Matrix, MatrixBuilder};
use crate::{Error, Result};

#[derive(Deserialize)]
struct Document<'a> {
    #[serde(borrow)]
    requirements: Vec<Vec<Word<'a>>>,
    tests: Vec<Entry<'a>>,
}

/// Borrows from the file where it can, which a bare `Cow` in a `Vec` does not.
#[derive(Deserialize)]
struct Word<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Serialize, Deserialize)]
struct Entry<'a> {
    name: Cow<'a, str>,
    cost: f64,
    covers: Cow<'a, [u32]>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    after: Vec<String>,
}

pub fn read(path: &Path, text: &str) -> Result<Matrix> {
    let document: Document = serde_json::from_str(text).map_err(|error| Error::input(path, error))?;
    let mut builder = MatrixBuilder::default();
    let keys: Vec<_> =
        document.requirements.iter().map(|label| builder.requirement(label.iter().map(|word| &word.0))).collect();
    let names: FxHashSet<&str> = document.tests.iter().map(|test| &*test.name).collect();
    for Entry { name, cost, covers, after } in &document.tests {
        if let Some(id) = covers.iter().find(|&&id| id as usize >= keys.len()) {
            return Err(Error::input(path, format!("test `{name}` covers requirement {id}, which is not listed")));
        }
        if let Some(other) = after.iter().find(|other| !names.contains(other.as_str())) {
            return Err(Error::input(path, format!("test `{name}` comes after `{other}`, which is not listed")));
        }
        builder.test(&**name, *cost, covers.iter().map(|&id| keys[id as usize]), after);
    }
    builder.finish().map_err(|error| Error::input(path, error))
}

pub fn write(matrix: &Matrix, out: &mut dyn Write) -> io::Result<()> {
    use serde::Serializer as _;

    // Streamed, since a million labels spelled out at once would dwarf the matrix.
    let labels = (0..matrix.requirement_count() as u32).map(|requirement| matrix.label(requirement));
    let tests = matrix.tests().iter().enumerate().map(|(index, test)| Entry {
        name: Cow::Borrowed(&test.name),
        cost: test.cost,
        covers: matrix.covers(index).into(),
        after: matrix.sequence().prerequisites(index).map(|before| matrix.tests()[before].name.clone()).collect(),
    });
    let mut out = io::BufWriter::new(out);
    write!(out, r#"{{"requirements":"#)?;
    serde_json::Serializer::new(&mut out).collect_seq(labels)?;
    write!(out, r#","tests":"#)?;
    serde_json::Serializer::new(&mut out).collect_seq(tests)?;
    writeln!(out, "}}")?;
    out.flush()
}
