//! Where the rows of a pairs file start, and what its columns hold.

use crate::Result;
use crate::format::columns::{self, COST, HITS, KINDS, OTHER_NUMBERS, REQUIREMENT, SEVERITY, TEST};
use crate::format::table::{Row, Table};

/// How far below a first row of unknown words the real header is looked for.
const TITLE_ROWS: usize = 3;
const THIRD: usize = 2;

/// What the number beside a pair is.
#[derive(Clone, Copy, PartialEq)]
pub enum Weight {
    /// Of the test.
    Cost,
    /// Of the fault.
    Severity,
}

/// Where each field is.
pub struct Layout<'a> {
    pub header: Option<Row<'a>>,
    pub test: usize,
    pub requirement: usize,
    pub weight: Option<usize>,
    pub width: usize,
}

impl<'a> Layout<'a> {
    /// The layout, and the rows below the header. `is_test` says whether another file has a test's name.
    pub fn of(
        table: &'a Table,
        weight: Weight,
        is_test: impl Fn(&str) -> bool,
        guesses: &mut Vec<String>,
    ) -> Result<(Self, impl DoubleEndedIterator<Item = Row<'a>> + Clone)> {
        let mut rows = table.below_titles(|row| named_columns(row).is_some());
        let mut layout = Self { header: None, test: 0, requirement: 1, weight: None, width: 3 };
        let Some(first) = rows.clone().next() else { return Ok((layout, rows)) };
        if let Some((test, requirement)) = named_columns(first) {
            layout = Self { header: Some(first), test, requirement, weight: None, width: first.width().max(3) };
        } else if is_unnamed_header(first, rows.clone().skip(1), is_test, guesses)? {
            layout.header = Some(first);
        }
        let may_be_pair = |row: &Row| layout.header.is_none() || row.width() == first.width();
        let doubtful_title = table.rows().take_while(|row| row.line() < first.line()).find(may_be_pair);
        guesses.extend(
            doubtful_title.map(|row| row.remark("took this row for a title; if it is data, put a header above it")),
        );
        if layout.header.is_some() {
            rows.next();
        }
        layout.refuse_other_tables(rows.clone())?;
        layout.weight = layout.weight_column(weight, first, rows.clone(), guesses)?;
        Ok((layout, rows))
    }

    fn find(&self, names: &[&str]) -> Option<usize> {
        columns::find(self.header?, names).filter(|column| ![self.test, self.requirement].contains(column))
    }

    /// Refuses tables that also list what a test does not cover.
    fn refuse_other_tables(&self, rows: impl Iterator<Item = Row<'a>> + Clone) -> Result<()> {
        let Some(header) = self.header else { return Ok(()) };
        if let Some(column) = self.find(HITS)
            && let Some(row) =
                rows.clone().find(|row| row.is_number(column) && row.number(column).is_ok_and(|it| it == 0.0))
        {
            let fix = "remove such rows, and that column";
            return Err(row.error(format_args!("`{}` is 0, but each row counts as a pair; {fix}", header.cell(column))));
        }
        let has_bits = |row: Row| (1..=THIRD).all(|column| ["0", "1"].contains(&row.cell(column)));
        let is_unnamed = named_columns(header).is_none() && self.find(COST).or(self.find(SEVERITY)).is_none();
        if is_unnamed && rows.clone().next().is_some() && rows.clone().all(has_bits) {
            return Err(header.error("this is a table of 0s and 1s; write a row of `test,requirement` for each 1"));
        }
        Ok(())
    }

    fn weight_column(
        &self,
        weight: Weight,
        first: Row,
        mut rows: impl Iterator<Item = Row<'a>>,
        guesses: &mut Vec<String>,
    ) -> Result<Option<usize>> {
        let named = self.find(if weight == Weight::Cost { COST } else { SEVERITY });
        let has_third = self.test.max(self.requirement) < THIRD && self.width == THIRD + 1;
        if named.is_some() || !has_third || !rows.any(|row| row.is_number(THIRD)) {
            return Ok(named);
        }
        let column = match self.header.map_or("", |header| header.cell(THIRD)) {
            "" => "the third column".to_owned(),
            name => format!("the column `{name}`"),
        };
        let is_named = |names| self.header.is_some_and(|header| columns::is_named(header.cell(THIRD), names));
        match weight {
            Weight::Severity if is_named(COST) => Ok(None),
            Weight::Severity => {
                guesses.push(first.remark(format_args!("passed over {column}; head it `severity` if it is that")));
                Ok(None)
            }
            Weight::Cost if [HITS, OTHER_NUMBERS, SEVERITY, KINDS, REQUIREMENT].into_iter().any(is_named) => {
                Err(first.error(format_args!("{column} is not a cost; remove it, or head it `cost` if it is one")))
            }
            Weight::Cost => {
                guesses.push(first.remark(format_args!("took {column} for the cost; head it `cost` to confirm that")));
                Ok(Some(THIRD))
            }
        }
    }
}

/// The columns of the test and of the requirement, if the row names both.
fn named_columns(header: Row) -> Option<(usize, usize)> {
    columns::find(header, TEST).zip(columns::find(header, REQUIREMENT).or_else(|| columns::find(header, KINDS)))
}

/// Whether a first row that does not name its columns in the usual way is a header all the same.
fn is_unnamed_header<'a>(
    first: Row,
    rest: impl Iterator<Item = Row<'a>> + Clone,
    is_test: impl Fn(&str) -> bool,
    guesses: &mut Vec<String>,
) -> Result<bool> {
    let starts_with_test = is_test(first.cell(0));
    if !(2..=3).contains(&first.width()) || !starts_with_test && columns::find(first, COST) == Some(1) {
        return Err(first.error("expected the header `test,requirement[,cost]`; for another layout give --format"));
    } else if starts_with_test {
        return Ok(false);
    } else if let Some(row) = possible_header(rest.clone()) {
        let fix = "call the columns `test,requirement[,cost]`";
        return Err(row.error(format_args!("this may be a header under a title, or a test; {fix}")));
    }
    let is_header = !is_data(first, rest);
    if is_header && !columns::is_named(first.cell(0), TEST) {
        let cells = Vec::from_iter(first.cells()).join(",");
        let fix = "if it is data, put `test,requirement` above it";
        guesses.push(first.remark(format_args!("took `{cells}` for a header; {fix}")));
    }
    Ok(is_header)
}

/// Whether a first row with no known column name is a pair, so that a missing header loses no test.
fn is_data<'a>(first: Row, mut rest: impl Iterator<Item = Row<'a>>) -> bool {
    let has_known_name = [TEST, REQUIREMENT, COST].iter().any(|names| columns::find(first, names).is_some());
    first.is_number(THIRD)
        || (has_digit(first) && !has_known_name)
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
