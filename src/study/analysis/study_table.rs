//! What is known of a table because `study` wrote it.

use rustc_hash::FxHashSet;

use super::Factor;
use super::dataset::find;
use crate::format::table::Row;
use crate::study::results::{MEASURES, parse_run_id};

pub const TASK: &str = "task";
const ALGORITHM: &str = "algorithm";

/// Keeps only the first row of each run, and says so. Rows that differ in a column that a person added, such as the
/// machine, are different runs.
pub fn drop_repeats(header: Row, rows: &mut Vec<Row>) -> Option<String> {
    let run = find(header, "run")?;
    let settings = Vec::from_iter((0..header.width()).filter(|&column| !MEASURES.contains(&header.cell(column))));
    let (before, mut seen) = (rows.len(), FxHashSet::default());
    rows.retain(|row| {
        parse_run_id(row.cell(run)).is_none() || seen.insert(Vec::from_iter(settings.iter().map(|&it| row.cell(it))))
    });
    (rows.len() < before).then(|| format!("{} of {before} rows repeat a run, and are left out.", before - rows.len()))
}

/// Where the rows hold both tasks, names each algorithm with its task, since the two `greedy`s are not one technique.
/// Returns whether it did.
pub fn name_algorithms_by_task(header: Row, rows: &[Row], factors: &mut [Factor]) -> bool {
    let Some((task, algorithm)) = find(header, TASK).zip(find(header, ALGORITHM)) else { return false };
    let tasks = FxHashSet::from_iter(rows.iter().map(|row| row.cell(task)));
    let factor = factors.iter_mut().find(|factor| factor.name == header.cell(algorithm));
    let Some(factor) = factor.filter(|_| tasks == FxHashSet::from_iter(["prioritize", "reduce"])) else { return false };
    let names = Vec::from_iter(rows.iter().map(|row| format!("{} {}", row.cell(task), row.cell(algorithm))));
    *factor = Factor::of_words(&factor.name, names.iter().map(|name| Some(name.as_str())));
    true
}
