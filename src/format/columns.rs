//! The names that people give to the columns of pairs, costs and severities files.

use super::table::Row;

pub const TEST: &[&str] = &["test", "tests", "name", "testname", "testcase", "testid", "namecd", "namettd"];
pub const REQUIREMENT: &[&str] = &["requirement", "requirements", "req", "fault", "faults", "mutant", "bug"];
/// What the requirements' column may be called after their kind.
pub const KINDS: &[&str] = &["path", "call", "function", "method", "line", "statement", "block", "edge", "branch"];
pub const COST: &[&str] = &["cost", "costs", "time", "seconds", "duration", "weight"];
pub const SEVERITY: &[&str] = &["severity", "severities", "weight"];
/// A column in which 0 says that the row is no pair at all.
pub const HITS: &[&str] = &[
    "hits",
    "hit",
    "hitcount",
    "count",
    "counts",
    "calls",
    "executions",
    "executed",
    "covered",
    "covers",
    "coverage",
    "killed",
    "kills",
    "detected",
    "revealed",
    "failed",
];
/// Other numbers that are plainly no cost.
pub const OTHER_NUMBERS: &[&str] = &[
    "id",
    "index",
    "number",
    "lineno",
    "linenumber",
    "lines",
    "column",
    "priority",
    "rank",
    "score",
    "status",
    "result",
    "passed",
    "percent",
    "version",
];

/// The column that has one of these names, whatever its case, spaces and punctuation.
pub fn find(header: Row, names: &[&str]) -> Option<usize> {
    header.cells().position(|cell| is_named(cell, names))
}

pub fn is_named(cell: &str, names: &[&str]) -> bool {
    let letters = || cell.chars().filter(|letter| letter.is_alphanumeric()).map(|letter| letter.to_ascii_lowercase());
    names.iter().any(|name| letters().eq(name.chars()))
}
