//! 0/1 cells, a row for each requirement and a column for each test, with a last row and column of sums.

use std::io::{self, Write};
use std::path::Path;

use indexmap::IndexMap;

use super::{from_coverers, numbered_tests};
use crate::format::table::{Row, Table};
use crate::matrix::{Lists, Matrix, Test};
use crate::{Error, Result};

pub fn read(path: &Path, costs: Option<IndexMap<String, f64>>, guesses: &mut Vec<String>) -> Result<Matrix> {
    let table = Table::read(path)?;
    let is_title = |row: &Row| !row.is_number(0);
    let mut rows: Vec<_> = table.rows().skip_while(is_title).collect();
    let sums = rows.pop();
    let width = rows.first().or(sums.as_ref()).map_or(0, |row| row.width() - 1);
    if sums.is_none() && table.rows().len() > 0 {
        return Err(Error::input(path, "there is no row of 0s and 1s here; is --format right?"));
    }
    if let Some(sums) = sums.filter(|sums| !(width..=width + 1).contains(&sums.width())) {
        return Err(sums.error(format!("the last row must hold the sums of {width} columns")));
    }
    let mut coverers = Lists::default();
    let mut tests = Vec::new();
    for &row in &rows {
        if row.width() != width + 1 {
            return Err(row.error(format!("this row has {} cells, and the first has {}", row.width(), width + 1)));
        }
        for (test, cell) in row.cells().take(width).enumerate().filter(|&(_, cell)| cell != "0") {
            match if cell == "1" { 1.0 } else { row.number(test)? } {
                0.0 => {}
                1.0 => tests.push(test as u32),
                _ => return Err(row.error(format!("column {} holds `{cell}`, not 0 or 1", test + 1))),
            }
        }
        coverers.push_set(&mut tests);
    }
    // A last row with no corner can only be sums.
    if let Some(last) = sums.filter(|last| last.width() > width) {
        // Costs for just the other columns show that the last one is no test.
        let is_column_data =
            costs.is_none() && are_data(rows.iter().map(|row| row.cell(width)).zip(coverers.iter().map(<[_]>::len)));
        let covers = coverers.transposed(width);
        let cells = || last.cells().zip(covers.iter().map(<[_]>::len).chain([coverers.items().len()]));
        let is_row_data = are_data(cells()) || are_data(cells().take(width));
        if is_column_data || is_row_data {
            guesses.push(last.remark(
                "left out the last row and column as sums, though they look like data; if they are, add a row and a column of sums",
            ));
        }
    }
    let tests = match costs {
        None => numbered_tests(vec![1.0; width]),
        Some(costs) if costs.len() == width => costs.into_iter().map(|(name, cost)| Test { name, cost }).collect(),
        Some(costs) => {
            let message = format!("{width} columns come before the sums, but --costs lists {} tests", costs.len());
            return Err(Error::input(path, message));
        }
    };
    Ok(from_coverers(tests, &coverers))
}

/// Whether cells, each beside the sum that belongs there, are all 0 or 1 and are not those sums.
fn are_data<'a>(cells: impl Iterator<Item = (&'a str, usize)>) -> bool {
    let bits: Option<Vec<_>> =
        cells.map(|(cell, sum)| Some((cell.parse::<f64>().ok().filter(|&it| it == 0.0 || it == 1.0)?, sum))).collect();
    bits.is_some_and(|bits| bits.iter().any(|&(bit, sum)| bit != sum as f64))
}

pub fn write(matrix: &Matrix, out: &mut dyn Write) -> io::Result<()> {
    for coverers in matrix.rows().transposed(matrix.requirement_count()).iter() {
        let mut cells = b"0 ".repeat(matrix.tests().len());
        coverers.iter().for_each(|&test| cells[2 * test as usize] = b'1');
        out.write_all(&cells)?;
        writeln!(out, "{}", coverers.len())?;
    }
    matrix.rows().iter().try_for_each(|covers| write!(out, "{} ", covers.len()))?;
    writeln!(out, "{}", matrix.entry_count())
}
