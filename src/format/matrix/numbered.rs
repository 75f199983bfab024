//! The formats that hold only numbers: `lists`, and OR-Library's `orlib` and `rail`.
//!
//! Nothing is allocated on a header's word, so a false one costs no more than the file's size.

use std::io::{self, Write};

use rustc_hash::FxHashMap;

use super::scanner::Scanner;
use super::{from_coverers, numbered_tests};
use crate::Result;

use crate::matrix::{Lists, Matrix};

pub fn read_lists(scanner: Scanner) -> Result<Matrix> {
    let tests = |covers: &Lists| numbered_tests(vec![1.0; covers.len()]);
    // Small ids serve as keys as they stand.
    let largest_key = (scanner.remaining() as u64 / 4).min(u32::MAX.into());
    if let Some(covers) = rows(scanner.clone(), |id| (id <= largest_key).then_some(id as u32))? {
        return Ok(Matrix::numbered(tests(&covers), covers));
    }
    // Some published ids are sparse and run to fifteen digits, so each gets a key as it is first seen.
    let (mut keys, mut ids) = (FxHashMap::default(), Vec::new());
    let key = |id: u64| {
        Some(keys.get(&id).copied().unwrap_or_else(|| {
            keys.insert(id, ids.len() as u32);
            ids.push(id);
            ids.len() as u32 - 1
        }))
    };
    let covers = rows(scanner, key)?.unwrap_or_default();
    Ok(Matrix::numbered_by(tests(&covers), covers, ids))
}

/// The keys of each line's ids, unless some id has none.
fn rows(mut scanner: Scanner, mut key: impl FnMut(u64) -> Option<u32>) -> Result<Option<Lists>> {
    let (mut covers, mut row, mut is_whole) = (Lists::with_room_for(scanner.remaining() / 4), Vec::new(), true);
    while is_whole && scanner.remaining() > 0 {
        scanner.integers_on_line("a requirement's id", |id| match key(id) {
            Some(key) => row.push(key),
            None => is_whole = false,
        })?;
        covers.push_set(&mut row);
    }
    Ok(is_whole.then_some(covers))
}

pub fn read_orlib(mut scanner: Scanner) -> Result<Matrix> {
    let (requirements, tests) = header(&mut scanner)?;
    let costs = (0..tests).map(|_| scanner.cost()).collect::<Result<Vec<_>>>()?;
    let (mut coverers, mut ids) = (Lists::default(), Vec::new());
    for _ in 0..requirements {
        counted_list(&mut scanner, "a test's number", tests, &mut ids)?;
        coverers.push_set(&mut ids);
    }
    end(&mut scanner)?;
    coverers.items_mut().iter_mut().for_each(|test| *test -= 1);
    Ok(from_coverers(numbered_tests(costs), &coverers))
}

pub fn read_rail(mut scanner: Scanner) -> Result<Matrix> {
    let (requirements, tests) = header(&mut scanner)?;
    let (mut costs, mut covers, mut ids) = (Vec::new(), Lists::default(), Vec::new());
    for _ in 0..tests {
        costs.push(scanner.cost()?);
        counted_list(&mut scanner, "a requirement's number", requirements, &mut ids)?;
        covers.push_set(&mut ids);
    }
    end(&mut scanner)?;
    Ok(Matrix::numbered(numbered_tests(costs), covers))
}

fn header(scanner: &mut Scanner) -> Result<(u64, u64)> {
    scanner.skip_titles();
    let counts = (scanner.integer("the number of requirements")?, scanner.integer("the number of tests")?);
    if counts.0.max(counts.1) > u64::from(u32::MAX) {
        return Err(scanner.error(format!("the header's counts are over the limit of {}", u32::MAX)));
    }
    Ok(counts)
}

/// Reads a length, and then that many numbers from 1 to `most`.
fn counted_list(scanner: &mut Scanner, what: &str, most: u64, ids: &mut Vec<u32>) -> Result<()> {
    let (count, mut stray) = (scanner.integer("the length of a list")?, None);
    scanner.integers(
        what,
        count,
        |id| if (1..=most).contains(&id) { ids.push(id as u32) } else { stray = Some(id) },
    )?;
    stray.map_or(Ok(()), |id| Err(scanner.error(format!("{what} is {id}, but the header allows 1 to {most}"))))
}

fn end(scanner: &mut Scanner) -> Result<()> {
    if scanner.has_more() {
        return Err(scanner.error("the file goes on past what its header promises; is --format right?"));
    }
    Ok(())
}

pub fn write_lists(matrix: &Matrix, out: &mut dyn Write) -> io::Result<()> {
    matrix.rows().iter().try_for_each(|covers| write_line(String::new(), covers, out))
}

pub fn write_orlib(matrix: &Matrix, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{} {}", matrix.requirement_count(), matrix.tests().len())?;
    matrix.tests().iter().try_for_each(|test| writeln!(out, "{}", test.cost))?;
    let coverers = matrix.rows().transposed(matrix.requirement_count());
    coverers.iter().try_for_each(|tests| write_line(tests.len().to_string(), tests, out))
}

pub fn write_rail(matrix: &Matrix, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{} {}", matrix.requirement_count(), matrix.tests().len())?;
    let mut rows = matrix.tests().iter().zip(matrix.rows().iter());
    rows.try_for_each(|(test, covers)| write_line(format!("{} {}", test.cost, covers.len()), covers, out))
}

/// Writes the start of a line and then some ids, counted from 1.
fn write_line(start: String, ids: &[u32], out: &mut dyn Write) -> io::Result<()> {
    let mut line = start.into_bytes();
    ids.iter().try_for_each(|id| write!(line, " {}", id + 1))?;
    line.push(b'\n');
    out.write_all(line.strip_prefix(b" ").unwrap_or(&line))
}
