//! A tidy table of results, read for one question.

use std::path::PathBuf;

use rustc_hash::FxHashMap;

use super::sample::difference;
use super::study_table::{self, TASK};
use super::{Factor, Question, VALUE_LIMIT};
use crate::format::table::{Row, Table, totals};
use crate::study::results::{LOWER_IS_BETTER, MEASURES};
use crate::{Error, Result};

const FACTOR_LIMIT: usize = 32;
/// The most values of a factor that is not numeric.
const LEVEL_LIMIT: usize = 500;
/// Sums of squares of numbers up to this size stay finite.
const MAGNITUDE_LIMIT: f64 = 1e100;
/// How R, pandas and spreadsheets write a missing value.
const MISSING: [&str; 6] = ["", "NA", "NaN", "N/A", "#N/A", "null"];
/// The column in which `study` gives the kind of requirement.
const REQUIREMENT: &str = "requirement";

/// The rows and columns that a [`Question`] is about.
#[derive(Debug)]
pub struct Dataset {
    pub(crate) response_name: String,
    pub(crate) response: Vec<f64>,
    pub(crate) minimize: bool,
    pub(crate) is_relative: bool,
    pub(crate) factors: Vec<Factor>,
    /// The columns that set the problem, and are no part of a technique: the suite and the kind of requirement.
    pub(crate) given: Vec<String>,
    pub(crate) suite: Option<Factor>,
    /// The factor that says which task a study's run did, if the algorithms' names say that too.
    pub(crate) task: Option<usize>,
    /// The name of the run time's column, and each row's time.
    pub(crate) time: Option<(String, Vec<Option<f64>>)>,
    /// Settings to predict: for each factor, the value that was asked for.
    pub(crate) requests: Vec<Vec<Option<String>>>,
    pub(crate) notes: Vec<String>,
}

impl Dataset {
    /// Reads tables that have the same columns, such as a study's shards.
    pub fn read(paths: &[PathBuf], question: &Question) -> Result<Self> {
        let tables = paths.iter().map(|path| Table::read(path)).collect::<Result<Vec<_>>>()?;
        let (mut header, mut rows, mut notes) = (None::<Row>, Vec::new(), Vec::new());
        for (table, path) in tables.iter().zip(paths) {
            let mut below = table.below_titles(|row| row.width() > 1 && find(row, &question.response).is_some());
            let first = below.next().ok_or_else(|| Error::input(path, "the file is empty"))?;
            if !header.get_or_insert(first).cells().eq(first.cells()) {
                return Err(first.error(format_args!("the columns differ from those of {}", paths[0].display())));
            }
            // Joined shards repeat the header.
            let mut below: Vec<_> = below.filter(|row| !row.cells().eq(first.cells())).collect();
            notes.extend(std::iter::from_fn(|| take_summary(&mut below, find(first, &question.response)?)));
            rows.append(&mut below);
        }
        let header = header.ok_or_else(|| Error::Usage("there is no table to analyse".into()))?;
        if let Some(row) = rows.iter().find(|row| row.width() > header.width()) {
            return Err(row.error(format_args!("{} cells, but the header has {}", row.width(), header.width())));
        }
        notes.extend(study_table::drop_repeats(header, &mut rows));
        Self::of_rows(header, rows, notes, question)
    }

    fn of_rows(header: Row, mut rows: Vec<Row>, mut notes: Vec<String>, question: &Question) -> Result<Self> {
        let response_column = column(header, &question.response)?;
        let response_name = header.cell(response_column);
        filter(header, &mut rows, &question.filters)?;
        let before = rows.len();
        rows.retain(|row| present(*row, response_column).is_some());
        if rows.is_empty() {
            return Err(header.error(format_args!("no row below has a value for {response_name}")));
        } else if rows.len() < before {
            notes.push(format!("{} of {before} rows have no {response_name}, and are left out.", before - rows.len()));
        }
        let optional = |name: &Option<String>, usual| {
            name.as_ref().map_or(Ok(find(header, usual)), |name| column(header, name).map(Some))
        };
        let (suite, time) = (optional(&question.suite, "suite")?, optional(&question.time, "seconds")?);
        let time = time.filter(|&time| time != response_column);
        let mut factors = factors(header, &rows, question, [Some(response_column), time])?;
        let given_columns = Vec::from_iter([suite, find(header, REQUIREMENT)].into_iter().flatten());
        let given: Vec<String> = given_columns.iter().map(|&column| header.cell(column).into()).collect();
        // The settings are of more interest, so they come first.
        factors.sort_by_key(|factor| given.contains(&factor.name));
        let mut task = None;
        if study_table::name_algorithms_by_task(header, &rows, &mut factors) {
            task = factors.iter().position(|factor| factor.name.eq_ignore_ascii_case(TASK));
            // It now adds nothing, so it stays only if it was asked for.
            task.take_if(|_| question.factors.is_empty()).map(|task| factors.remove(task));
        }
        notes.extend(factors.iter().filter_map(Factor::misspelling));
        let mut data = Self {
            response_name: response_name.into(),
            response: numbers(&rows, response_column)?.into_iter().flatten().collect(),
            minimize: question.minimize || LOWER_IS_BETTER.iter().any(|name| name.eq_ignore_ascii_case(response_name)),
            is_relative: question.relative,
            requests: question.predict.iter().map(|setting| request(setting, &factors)).collect::<Result<_>>()?,
            factors,
            given,
            task,
            suite: suite.map(|suite| factor(header, &rows, suite)).transpose()?,
            time: time.map(|time| Ok::<_, Error>((header.cell(time).into(), numbers(&rows, time)?))).transpose()?,
            notes,
        };
        if question.relative {
            let problem =
                |&row: &Row<'_>| Vec::from_iter(given_columns.iter().map(|&it| present(row, it).map(str::to_owned)));
            data.measure_from_best(&Vec::from_iter(rows.iter().map(problem)))?;
        }
        Ok(data)
    }

    /// `problems` has each row's given values.
    fn measure_from_best(&mut self, problems: &[Vec<Option<String>>]) -> Result<()> {
        if self.suite.as_ref().is_none_or(|suite| suite.codes.contains(&None)) {
            return Err(Error::Usage("--relative needs every row's suite; name its column with --suite".into()));
        }
        let (mut best, better) = (FxHashMap::default(), if self.minimize { f64::min } else { f64::max });
        for (problem, &value) in problems.iter().zip(&self.response) {
            best.entry(problem).and_modify(|best| *best = better(*best, value)).or_insert(value);
        }
        for (problem, value) in problems.iter().zip(&mut self.response) {
            *value = difference(*value, best[problem]);
        }
        self.response_name += " − best";
        Ok(())
    }

    pub(crate) fn is_given(&self, factor: &Factor) -> bool {
        self.given.contains(&factor.name)
    }

    pub(crate) fn is_suite(&self, factor: &Factor) -> bool {
        self.suite.as_ref().is_some_and(|suite| suite.name == factor.name)
    }
}

/// Removes a spreadsheet's last row of totals, and says so.
fn take_summary(rows: &mut Vec<Row>, response: usize) -> Option<String> {
    let (&last, others) = rows.split_last()?;
    let (column, word) = last.cells().enumerate().find(|(_, cell)| !cell.is_empty())?;
    let is_label = totals::is_label(word) && others.iter().all(|row| row.cell(column) != word);
    let is_blank_here_only =
        |column| last.cell(column).is_empty() && others.iter().all(|row| !row.cell(column).is_empty());
    let has_blank = (0..last.width()).any(is_blank_here_only);
    let is_sum = || totals::is_sum(last, others.iter().copied(), response);
    // `total` is also an algorithm, so no one sign is enough.
    let is_summary = if is_label { has_blank || is_sum() } else { has_blank && last.is_number(column) && is_sum() };
    is_summary.then(|| rows.pop()).map(|_| format!("Line {} is a row of totals, and is left out.", last.line()))
}

pub(super) fn find(header: Row, name: &str) -> Option<usize> {
    let position = |same: fn(&str, &str) -> bool| header.cells().position(|cell| same(cell, name.trim()));
    position(|a, b| a == b).or_else(|| position(str::eq_ignore_ascii_case))
}

fn column(header: Row, name: &str) -> Result<usize> {
    let listed = || Vec::from_iter(header.cells()).join(", ");
    let found = find(header, name)
        .ok_or_else(|| header.error(format_args!("no column is named `{name}`; there are {}", listed())))?;
    match header.cells().filter(|cell| *cell == header.cell(found)).count() {
        1 => Ok(found),
        count => Err(header.error(format_args!("{count} columns are named `{name}`"))),
    }
}

fn present(row: Row<'_>, column: usize) -> Option<&str> {
    Some(row.cell(column)).filter(|cell| !MISSING.iter().any(|word| word.eq_ignore_ascii_case(cell)))
}

fn numbers(rows: &[Row], column: usize) -> Result<Vec<Option<f64>>> {
    let number = |row: Row| match row.number(column)? {
        // Adding zero turns −0 into 0, which sorts with it.
        number if number.abs() <= MAGNITUDE_LIMIT => Ok(number + 0.0),
        _ => Err(row.error(format_args!("`{}` is beyond the limit of {MAGNITUDE_LIMIT:e}", row.cell(column)))),
    };
    rows.iter().map(|&row| present(row, column).map(|_| number(row)).transpose()).collect()
}

fn factor(header: Row, rows: &[Row], column: usize) -> Result<Factor> {
    let name = header.cell(column);
    if rows.iter().all(|&row| present(row, column).is_none() || row.is_number(column)) {
        return Ok(Factor::of_numbers(name, &numbers(rows, column)?));
    }
    Ok(Factor::of_words(name, rows.iter().map(|&row| present(row, column))))
}

/// The factors that were asked for, or else the columns that look like settings.
fn factors(header: Row, rows: &[Row], question: &Question, results: [Option<usize>; 2]) -> Result<Vec<Factor>> {
    let mut factors = Vec::<Factor>::new();
    if question.factors.is_empty() {
        let is_setting = |&(index, name): &(usize, &str)| {
            let is_measure =
                MEASURES.iter().chain(&["run", "seed", ""]).any(|measure| measure.eq_ignore_ascii_case(name));
            !is_measure && !results.contains(&Some(index))
        };
        for (_, name) in header.cells().enumerate().filter(is_setting) {
            let factor = factor(header, rows, column(header, name)?)?;
            let is_short_list = factor.levels.len() <= VALUE_LIMIT.min(rows.len() - 1);
            factors.extend((factor.varies() && is_short_list).then_some(factor));
        }
    }
    for name in &question.factors {
        let index = column(header, name)?;
        if Some(index) == results[0] {
            return Err(Error::Usage(format!("`{name}` is the response, so it cannot be a factor too")));
        } else if factors.iter().all(|factor| factor.name != header.cell(index)) {
            factors.push(factor(header, rows, index)?);
        }
    }
    match factors.iter().find(|factor| !factor.is_numeric() && factor.levels.len() > LEVEL_LIMIT) {
        Some(wide) => {
            Err(header.error(format_args!("`{}` has more than the limit of {LEVEL_LIMIT} values", wide.name)))
        }
        None if factors.is_empty() => {
            Err(header.error("no column looks like a setting that varies; name some with --factors"))
        }
        None if factors.len() > FACTOR_LIMIT => {
            Err(header.error(format_args!("more than the limit of {FACTOR_LIMIT} factors; choose some with --factors")))
        }
        None => Ok(factors),
    }
}

fn assignment(text: &str) -> Result<(&str, &str)> {
    let (name, value) =
        text.split_once('=').ok_or_else(|| Error::Usage(format!("`{text}` should read COLUMN=VALUE")))?;
    Ok((name.trim(), value.trim()))
}

fn filter(header: Row, rows: &mut Vec<Row>, filters: &[String]) -> Result<()> {
    let mut allowed = vec![Vec::new(); header.width()];
    for filter in filters {
        let (name, value) = assignment(filter)?;
        allowed[column(header, name)?].push(value);
    }
    for (column, values) in allowed.iter().enumerate().filter(|(_, values)| !values.is_empty()) {
        let is = |row: Row, value: &str| {
            row.cell(column) == value || value.parse().is_ok_and(|number: f64| row.number(column).ok() == Some(number))
        };
        rows.retain(|&row| values.iter().any(|value| is(row, value)));
        if rows.is_empty() {
            return Err(Error::Usage(format!("no row is left with {} = {}", header.cell(column), values.join(" or "))));
        }
    }
    Ok(())
}

fn request(setting: &str, factors: &[Factor]) -> Result<Vec<Option<String>>> {
    let mut values = vec![None; factors.len()];
    for pair in setting.split(',') {
        let (name, value) = assignment(pair)?;
        let index = factors.iter().position(|factor| factor.name.eq_ignore_ascii_case(name));
        let index =
            index.ok_or_else(|| Error::Usage(format!("cannot predict from `{name}`, which is not a factor")))?;
        let factor = &factors[index];
        let is_number = factor.is_numeric() && value.parse().is_ok_and(f64::is_finite);
        if !is_number && !factor.levels.iter().any(|level| level == value) {
            let example = factor.levels.first().map(|level| format!("; one is `{level}`")).unwrap_or_default();
            return Err(Error::Usage(format!("cannot predict {name} = {value}: no row has that value{example}")));
        }
        values[index] = Some(value.into());
    }
    Ok(values)
}
