//! Coverage matrices as files. `docs/matrix-formats.md` describes each format.

mod dense;
mod json;
mod numbered;
pub(super) mod pairs;
mod pairs_layout;
mod scanner;
#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::path::Path;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::{text, weights};
use crate::matrix::{Lists, Matrix, Test};
use crate::{Error, Result};
use scanner::Scanner;

/// A way to write a matrix down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Everything: labels, names, costs and prerequisites
    Json,
    /// A header, then rows of a test, a requirement and perhaps a cost
    Pairs,
    /// One line of requirement ids for each test
    Lists,
    /// 0/1 cells, a row for each requirement and a column for each test, with sums last
    Dense,
    /// OR-Library's layout by requirement
    Orlib,
    /// OR-Library's layout by test
    Rail,
}

impl Format {
    /// The format that a file's extension stands for.
    pub fn of_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "csv" | "tsv" | "dat" => Some(Self::Pairs),
            other => Self::from_str(other, false).ok(),
        }
    }
}

/// Reads a matrix. A file of `costs` fixes the list of tests, their original order and their costs.
pub fn read(path: &Path, format: Format, costs: Option<&Path>) -> Result<Matrix> {
    read_with_guesses(path, format, costs, &mut Vec::new())
}

/// As [`read`], and adds a message to `guesses` wherever the file could have meant something else.
pub fn read_with_guesses(
    path: &Path,
    format: Format,
    costs: Option<&Path>,
    guesses: &mut Vec<String>,
) -> Result<Matrix> {
    let matrix = match format {
        Format::Dense => {
            return dense::read(path, costs.map(|it| weights::read(it, "cost", |_| false)).transpose()?, guesses);
        }
        Format::Json => text::with(path, |text| json::read(path, text)),
        Format::Pairs => pairs::read(path, guesses),
        Format::Lists => text::with(path, |text| numbered::read_lists(Scanner::new(path, text))),
        Format::Orlib => text::with(path, |text| numbered::read_orlib(Scanner::new(path, text))),
        Format::Rail => text::with(path, |text| numbered::read_rail(Scanner::new(path, text))),
    }?;
    match costs {
        Some(costs) => with_costs(&matrix, costs),
        None => Ok(matrix),
    }
}

/// The matrix with the tests, order and costs of a costs file, which must list every test of the matrix.
pub fn with_costs(matrix: &Matrix, path: &Path) -> Result<Matrix> {
    let rows = matrix.index_by_name();
    let costs = weights::read(path, "cost", |name| rows.contains_key(name))?;
    if let Some(test) = matrix.tests().iter().find(|test| !costs.contains_key(&test.name)) {
        return Err(Error::input(path, format!("test `{}` has no cost; add a row for it", test.name)));
    }
    Ok(matrix.rearranged(costs.into_iter().map(|(name, cost)| {
        let row = rows.get(name.as_str()).copied();
        (Test { name, cost }, row)
    })))
}

/// Writes a matrix. Only JSON holds all of it.
pub fn write(matrix: &Matrix, format: Format, out: &mut dyn Write) -> io::Result<()> {
    match format {
        Format::Json => json::write(matrix, out),
        Format::Pairs => pairs::write(matrix, out),
        Format::Lists => numbered::write_lists(matrix, out),
        Format::Dense => dense::write(matrix, out),
        Format::Orlib => numbered::write_orlib(matrix, out),
        Format::Rail => numbered::write_rail(matrix, out),
    }
}

/// Tests that are named by their place, from 1.
fn numbered_tests(costs: impl IntoIterator<Item = f64>) -> Vec<Test> {
    costs.into_iter().zip(1u64..).map(|(cost, number)| Test { name: number.to_string(), cost }).collect()
}

/// A matrix from each requirement's tests. Requirements are numbered from 1.
fn from_coverers(tests: Vec<Test>, coverers: &Lists) -> Matrix {
    let mut covers = coverers.transposed(tests.len());
    covers.items_mut().iter_mut().for_each(|requirement| *requirement += 1);
    Matrix::numbered(tests, covers)
}
