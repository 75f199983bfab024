//! Tables as people save them: any usual separator, a byte-order mark, UTF-16, title and empty rows, decimal commas.

mod number;
mod separator;
pub mod totals;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::text;
use crate::{Error, Result};
use number::Marks;
use separator::Separator;

/// Titles and the header lie within this many rows of the top.
const TOP_ROWS: usize = 20;
/// A spreadsheet runs a cell that starts with one of these.
const FORMULA_STARTS: [char; 4] = ['=', '+', '-', '@'];

/// The rows of a file that are not empty, with their cells trimmed.
#[derive(Debug)]
pub struct Table {
    path: PathBuf,
    separator: Separator,
    /// Every cell, end to end.
    text: String,
    /// Cell `i` is `text[bounds[i]..bounds[i + 1]]`.
    bounds: Vec<usize>,
    /// Each row's line in the file, and its cells.
    rows: Vec<(u64, Range<usize>)>,
    /// For each column, the decimal marks that its numbers show.
    marks: Vec<OnceCell<Marks>>,
}

/// One row of a [`Table`].
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    table: &'a Table,
    line: u64,
    bounds: &'a [usize],
}

impl Table {
    /// Reads a file, working out its separator.
    pub fn read(path: &Path) -> Result<Self> {
        text::with(path, |text| Self::parse(path, text))
    }

    /// Reads text whose lines end in `\n`. `path` is for messages.
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let separator = Separator::of(text);
        let (mut cells, mut bounds, mut rows) = (String::with_capacity(text.len()), vec![0], Vec::new());
        separator.split(text, |line, row| {
            if is_rule(row) {
                return;
            }
            let first = bounds.len() - 1;
            let width = row.len() - row.iter().rev().take_while(|cell| cell.trim().is_empty()).count();
            for cell in row.iter().take(width).map(|cell| cell.trim()) {
                cells.push_str(cell.strip_prefix('\'').filter(|rest| needs_guard(rest)).unwrap_or(cell));
                bounds.push(cells.len());
            }
            rows.extend((width > 0).then_some((line, first..first + width)));
        });
        // A table may start in a sheet's second column, or with Markdown's bar. A title need not.
        let indent = |cells: &Range<usize>| cells.clone().take_while(|&it| bounds[it] == bounds[it + 1]).count();
        let wide = rows.iter_mut().map(|(_, cells)| cells).filter(|cells| cells.len() > 1);
        let indented: Option<Vec<_>> = wide.map(|cells| (indent(cells) > 0).then_some(cells)).collect();
        if let Some(indented) = indented {
            let margin = indented.iter().map(|cells| indent(cells)).min().unwrap_or(0);
            indented.into_iter().for_each(|cells| cells.start += margin);
        }
        let marks = vec![OnceCell::new(); rows.iter().map(|(_, cells)| cells.len()).max().unwrap_or(0)];
        let table = Self { path: path.to_owned(), separator, text: cells, bounds, rows, marks };
        // A quote that is never closed swallows the rest of the file.
        let spans_lines = table.rows().next_back().filter(|row| row.cells().any(|cell| cell.contains('\n')));
        match spans_lines {
            Some(row) if text.matches('"').count() % 2 == 1 => Err(row.error("a quote is opened and never closed")),
            _ => Ok(table),
        }
    }

    /// Every row, titles and header included.
    pub fn rows(&self) -> impl DoubleEndedIterator<Item = Row<'_>> + ExactSizeIterator + Clone {
        self.rows.iter().map(|(line, cells)| Row {
            table: self,
            line: *line,
            bounds: &self.bounds[cells.start..=cells.end],
        })
    }

    /// The rows from the header on. The header is the first row near the top that `is_header` accepts. If there
    /// is none, the rows start at the first that is as wide as most, since titles are not.
    pub fn below_titles(&self, is_header: impl Fn(Row) -> bool) -> impl DoubleEndedIterator<Item = Row<'_>> + Clone {
        let top = || self.rows().take(TOP_ROWS);
        let mut widths: Vec<_> =
            self.rows().rev().take(5 * TOP_ROWS).map(Row::width).filter(|&width| width > 1).collect();
        widths.sort_unstable();
        let usual = widths.chunk_by(|a, b| a == b).max_by_key(|run| run.len()).map_or(1, |run| run[0]);
        // Blanks split a title into words, so there a title may also be wider.
        let fits = |row: Row| row.width() == usual || (row.width() > usual && self.separator != Separator::Blanks);
        self.rows().skip(top().position(is_header).or_else(|| top().position(fits)).unwrap_or(0))
    }
}

impl<'a> Row<'a> {
    /// The row's line in the file, from 1.
    pub fn line(self) -> u64 {
        self.line
    }

    /// The number of cells, up to the last that is not empty.
    pub fn width(self) -> usize {
        self.bounds.len() - 1
    }

    /// A cell's text, which is empty past the row's end.
    pub fn cell(self, column: usize) -> &'a str {
        self.bounds.get(column + 1).map_or("", |&end| &self.table.text[self.bounds[column]..end])
    }

    /// The cells, from the left.
    pub fn cells(self) -> impl Iterator<Item = &'a str> {
        (0..self.width()).map(move |column| self.cell(column))
    }

    /// Whether a cell is written as a number, in whichever convention.
    pub fn is_number(self, column: usize) -> bool {
        number::is_number(self.cell(column))
    }

    /// A cell's finite number. The rest of its column settles whether `1,234` has a decimal comma.
    pub fn number(self, column: usize) -> Result<f64> {
        let (table, cell) = (self.table, self.cell(column));
        match (number::parse(cell, '.'), number::parse(cell, ',')) {
            (Some(point), Some(comma)) if point != comma => {
                let marks = table.marks[column].get_or_init(|| Marks::of(table.rows().map(|row| row.cell(column))));
                match (marks.point, marks.comma) {
                    (true, false) => Ok(point),
                    (false, true) => Ok(comma),
                    _ if cell.contains('.') && !marks.comma => Ok(point),
                    (false, false) if table.separator == Separator::Byte(b';') => Ok(comma),
                    _ => Err(self.error(format!("`{cell}` could be {point} or {comma}; write the one that is meant"))),
                }
            }
            (Some(number), _) | (_, Some(number)) => Ok(number),
            _ if cell.is_empty() => Err(self.error(format!("column {} needs a number", column + 1))),
            _ => Err(self.error(format!("`{cell}` is not a finite number"))),
        }
    }

    /// A warning that names the file and this row's line.
    pub fn remark(self, message: impl Display) -> String {
        self.error(message).to_string()
    }

    /// An error that names the file and this row's line.
    pub fn error(self, message: impl Display) -> Error {
        Error::input_at(&self.table.path, self.line, message)
    }
}

/// Whether a row only draws a line, as Markdown and database shells do under a header, or is a code block's fence.
fn is_rule(row: &csv::StringRecord) -> bool {
    let text = row.as_slice();
    let is_drawn = text.bytes().all(|byte| b"-=:+| ".contains(&byte));
    is_drawn && ["--", "==", ":-"].iter().any(|it| text.contains(it)) || row.len() == 1 && text.starts_with("```")
}

/// Text for a cell, with a `'` before anything that a spreadsheet would run. [`Table`] takes it off again.
pub fn as_text(cell: &str) -> Cow<'_, str> {
    if needs_guard(cell) { format!("'{cell}").into() } else { cell.into() }
}

fn needs_guard(cell: &str) -> bool {
    cell.trim_start_matches('\'').starts_with(FORMULA_STARTS)
}
