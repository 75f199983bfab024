//! `test,requirement[,cost]`.

use std::io::{self, Write};
use std::path::Path;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::Result;
use crate::format::columns::{self, COST, REQUIREMENT, TEST};
use crate::format::table::totals::{self, Keys};
use crate::format::table::{Row, Table, as_text};
use crate::format::weights;
use crate::matrix::{Matrix, MatrixBuilder};

/// What joins the words of a label in one cell.
const LABEL_JOINT: &str = " > ";
/// What the requirements' column may be called after their kind.
const KINDS: &[&str] = &["path", "call", "function", "method", "line", "statement", "block", "edge", "branch"];
/// How far below a first row of unknown words the real header is looked for.
const TITLE_ROWS: usize = 3;

/// Where each field is.
struct Layout {
    test: usize,
    requirement: usize,
    cost: Option<usize>,
    width: usize,
}

impl Layout {
    fn named(header: Row) -> Option<Self> {
        let test = columns::find(header, TEST)?;
        let requirement = columns::find(header, REQUIREMENT).or_else(|| columns::find(header, KINDS))?;
        Some(Self { test, requirement, cost: columns::find(header, COST), width: header.width().max(3) })
    }
}

pub fn read(path: &Path) -> Result<Matrix> {
    let table = Table::read(path)?;
    let mut rows = table.below_titles(|row| Layout::named(row).is_some());
    let (first, mut layout) = (rows.clone().next(), Layout { test: 0, requirement: 1, cost: Some(2), width: 3 });
    if let Some(named) = first.and_then(Layout::named) {
        layout = named;
        rows.next();
        // A third column of numbers is the cost, whatever it is called.
        if layout.test.max(layout.requirement) == 1 && layout.width == 3 && rows.clone().any(|row| row.is_number(2)) {
            layout.cost = Some(2);
        }
    } else if let Some(first) = first {
        if !(2..=3).contains(&first.width()) || columns::find(first, COST) == Some(1) {
            return Err(first.error("expected the header `test,requirement[,cost]`; for another layout give --format"));
        }
        if let Some(row) = possible_header(rows.clone().skip(1)) {
            let fix = "call the columns `test,requirement[,cost]`";
            return Err(row.error(format_args!("this may be a header under a title, or a test; {fix}")));
        }
        if !is_data(first, rows.clone().skip(1)) {
            rows.next();
        }
    }
    let rows = totals::strip(rows, Keys { name: layout.test, partner: Some(layout.requirement) }, |_| false)?;

    let (mut builder, mut keys) = (MatrixBuilder::default(), FxHashMap::default());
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
        if first.is_some_and(|header| header.cells().eq(row.cells()) && Layout::named(header).is_some()) {
            continue;
        }
        let (cost, covers, _) = tests.entry(name).or_insert((None, Vec::new(), row));
        if let Some(column) = layout.cost.filter(|&column| !row.cell(column).is_empty()) {
            let given = weights::cell(row, column, "cost")?;
            if let Some(earlier) = cost.replace(given).filter(|&earlier| earlier != given) {
                return Err(row.error(format!("test `{name}` costs {given} here and {earlier} above")));
            }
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
    builder.finish()
}

/// Whether a first row with no known column name is a pair, so that a missing header loses no test.
fn is_data<'a>(first: Row, mut rest: impl Iterator<Item = Row<'a>>) -> bool {
    let has_known_name = [TEST, REQUIREMENT, COST].iter().any(|names| columns::find(first, names).is_some());
    (has_digit(first) && !has_known_name)
        || rest.any(|row| row.cell(0) == first.cell(0) || row.cell(1) == first.cell(1))
}

/// A row just below the first that reads more like a header: it has a column's name, or it alone has no digit.
fn possible_header<'a>(rows: impl Iterator<Item = Row<'a>> + Clone) -> Option<Row<'a>> {
    let below = |index: usize| rows.clone().skip(index + 1);
    let is_header = |&(index, row): &(usize, Row)| {
        let is_named = columns::find(row, TEST) == Some(0) || columns::find(row, REQUIREMENT) == Some(1);
        let is_odd = || !has_digit(row) && below(index).next().is_some() && below(index).all(has_digit);
        row.width() > 1 && (is_named || index == 0 && is_odd()) && !is_data(row, below(index))
    };
    rows.clone().take(TITLE_ROWS).enumerate().find(is_header).map(|(_, row)| row)
}

fn has_digit(row: Row) -> bool {
    row.cells().any(|cell| cell.contains(|letter: char| letter.is_ascii_digit()))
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
