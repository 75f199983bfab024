//! Files that give each test a cost, or each fault a severity.

use std::path::Path;

use indexmap::IndexMap;

use super::columns::{self, COST, REQUIREMENT, SEVERITY, TEST};
use super::table::totals::{self, Keys};
use super::table::{Row, Table};
use crate::Result;
use crate::matrix::Test;

/// The name and number in each row, in the file's order. `what` is the number's name in messages, and
/// `is_known` says whether another file has a name, which then is no label of a total.
pub fn read(path: &Path, what: &str, is_known: impl Fn(&str) -> bool) -> Result<IndexMap<String, f64>> {
    let table = Table::read(path)?;
    let named = |row: Row| {
        let name = columns::find(row, TEST).or_else(|| columns::find(row, REQUIREMENT));
        let (own, other) = if what == "cost" { (COST, SEVERITY) } else { (SEVERITY, COST) };
        name.zip(columns::find(row, own).or_else(|| columns::find(row, other)))
    };
    let mut rows = table.below_titles(|row| named(row).is_some()).peekable();
    let is_value = |row: &Row| row.is_number(1) || row.cell(1).parse::<f64>().is_ok();
    let (name, number) = rows.next_if(|row| !is_value(row)).and_then(named).unwrap_or((0, 1));
    let mut weights = IndexMap::new();
    for row in totals::strip(rows, Keys { name, partner: None }, is_known)? {
        let (name, weight) = (row.cell(name), cell(row, number, what)?);
        if name.is_empty() {
            return Err(row.error(format!("this {what} has no name beside it")));
        }
        if let Some(earlier) = weights.insert(name.to_owned(), weight).filter(|&earlier| earlier != weight) {
            return Err(row.error(format!("`{name}` has {what} {weight} here and {earlier} above")));
        }
    }
    Ok(weights)
}

/// A cell that must hold a cost or a severity.
pub fn cell(row: Row, column: usize, what: &str) -> Result<f64> {
    let weight = row.number(column)?;
    let message = || format!("`{}` cannot be a {what}; it must be from 0 to 1e100", row.cell(column));
    // `abs` turns -0 into 0.
    if Test::is_cost(weight) { Ok(weight.abs()) } else { Err(row.error(message())) }
}
