//! The names that people give to the columns of pairs, costs and severities files.

use super::table::Row;

pub const TEST: &[&str] = &["test", "tests", "name", "testname", "testcase", "testid", "namecd", "namettd"];
pub const REQUIREMENT: &[&str] = &["requirement", "requirements", "req", "fault", "faults", "mutant", "bug"];
pub const COST: &[&str] = &["cost", "costs", "time", "seconds", "duration", "severity", "weight"];

/// The column that has one of these names, whatever its case, spaces and punctuation.
pub fn find(header: Row, names: &[&str]) -> Option<usize> {
    header.cells().position(|cell| {
        let letters =
            || cell.chars().filter(|letter| letter.is_alphanumeric()).map(|letter| letter.to_ascii_lowercase());
        names.iter().any(|name| letters().eq(name.chars()))
    })
}
