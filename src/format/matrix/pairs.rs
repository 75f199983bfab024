//! `test,requirement[,cost]`.

use std::io::{self, Write};
use std::path::Path;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::pairs_layout::{Layout, Weight};
use crate::Result;
use crate::format::table::totals::{self, Keys};
use crate::format::table::{Row, Table, as_text};
use crate::format::weights;
use crate::matrix::{Matrix, MatrixBuilder};

/// What joins the words of a label in one cell.
const LABEL_JOINT: &str = " > ";

/// Each severity that a faults file gives, by the fault's name.
pub type Severities = FxHashMap<String, f64>;

pub fn read(path: &Path, guesses: &mut Vec<String>) -> Result<Matrix> {
    Ok(read_weighted(path, Weight::Cost, |_| false, guesses)?.0)
}

/// `is_test` says whether the suite has a test of some name.
pub fn read_faults(
    path: &Path,
    is_test: impl Fn(&str) -> bool,
    guesses: &mut Vec<String>,
) -> Result<(Matrix, Severities)> {
    read_weighted(path, Weight::Severity, is_test, guesses)
}

fn read_weighted(
    path: &Path,
    weight: Weight,
    is_test: impl Fn(&str) -> bool,
    guesses: &mut Vec<String>,
) -> Result<(Matrix, Severities)> {
    let table = Table::read(path)?;
    let (layout, rows) = Layout::of(&table, weight, &is_test, guesses)?;
    let rows = totals::strip(rows, Keys { name: layout.test, partner: Some(layout.requirement) }, &is_test)?;

    let (mut builder, mut keys, mut severities) =
        (MatrixBuilder::default(), FxHashMap::default(), Severities::default());
    let mut tests: IndexMap<&str, (Option<f64>, Vec<u32>, Row), FxBuildHasher> = IndexMap::default();
    for row in rows {
        let (name, requirement) = (row.cell(layout.test), row.cell(layout.requirement));
        if row.width() > layout.width {
            return Err(row.error("this row has too many cells; quote any cell that holds the separator"));
        }
        if name.is_empty() {
            return Err(row.error("this row names no test"));
        }
        // Files that were joined end to end repeat their header.
        if layout.header.is_some_and(|header| header.cells().eq(row.cells())) {
            continue;
        }
        let (cost, covers, _) = tests.entry(name).or_insert((None, Vec::new(), row));
        match layout.weight.filter(|&column| !row.cell(column).is_empty()) {
            Some(column) if weight == Weight::Cost => {
                let given = weights::cell(row, column, "cost")?;
                if let Some(earlier) = cost.replace(given).filter(|&earlier| earlier != given) {
                    return Err(row.error(format!("test `{name}` costs {given} here and {earlier} above")));
                }
            }
            Some(column) if !requirement.is_empty() => {
                let given = weights::cell(row, column, "severity")?;
                let fault = requirement.replace(LABEL_JOINT, " ");
                if let Some(earlier) = severities.insert(fault, given).filter(|&earlier| earlier != given) {
                    return Err(row.error(format!("`{requirement}` has severity {given} here and {earlier} above")));
                }
            }
            _ => {}
        }
        if !requirement.is_empty() {
            covers
                .push(*keys.entry(requirement).or_insert_with(|| builder.requirement(requirement.split(LABEL_JOINT))));
        }
    }
    let has_costs = tests.values().any(|(cost, ..)| cost.is_some());
    for (name, (cost, covers, row)) in tests {
        if has_costs && cost.is_none() {
            return Err(row.error(format!("test `{name}` has no cost, though others do")));
        }
        builder.test(name, cost.unwrap_or(1.0), covers, &[]);
    }
    Ok((builder.finish()?, severities))
}

pub fn write(matrix: &Matrix, out: &mut dyn Write) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    let mut write = |cells: [&str; 3]| {
        writer.write_record(cells).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(cause) => cause,
            other => io::Error::other(format!("{other:?}")),
        })
    };
    write(["test", "requirement", "cost"])?;
    for (index, test) in matrix.tests().iter().enumerate() {
        let (name, cost) = (as_text(&test.name), test.cost.to_string());
        let labels = matrix.covers(index).iter().map(|&requirement| matrix.label(requirement).join(LABEL_JOINT));
        // A name with two rows is never taken for that of a total.
        let is_doubled = index + 1 == matrix.tests().len() && totals::is_label(&test.name);
        for label in labels.chain((matrix.covers(index).is_empty()).then(String::new)) {
            (0..=u8::from(is_doubled)).try_for_each(|_| write([&name, &as_text(&label), &cost]))?;
        }
    }
    writer.flush()
}
