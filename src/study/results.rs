//! The results file: a tidy CSV that is also the study's record of what is done.

use std::fs::{File, TryLockError};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::xxh3_64;

use super::design::{Design, Trial};
use crate::engine::Scores;
use crate::format::table::as_text;
use crate::{Error, Result};

/// The columns that a run fills in, in their order. `docs/studies.md` describes each.
pub const MEASURES: [&str; 16] = [
    "ce",
    "aprc",
    "coverage",
    "kept",
    "cost",
    "optimal",
    "faults",
    "faults_lost",
    "apfd",
    "apfdc",
    "napfd",
    "evaluations",
    "seconds",
    "cut_short",
    "tests",
    "requirements",
];
pub const LOWER_IS_BETTER: [&str; 5] = ["seconds", "cost", "kept", "evaluations", "faults_lost"];

/// What one run gave.
pub struct Measured {
    pub scores: Scores,
    pub kept: usize,
    pub cost: f64,
    pub optimal: Option<bool>,
    pub faults_lost: Option<usize>,
    pub evaluations: Option<u64>,
    pub seconds: f64,
    pub cut_short: bool,
}

/// Names a run by all that decides its result.
pub fn run_id(trial: Trial) -> u64 {
    let Trial { subject, technique, seed } = trial;
    let requirement = subject.requirement.map(|kind| kind.to_string()).unwrap_or_default();
    xxh3_64(format!("{}\n{requirement}\n{}\n{}\n{seed}", subject.name, subject.fingerprint, technique.key()).as_bytes())
}

/// The id in a cell of the `run` column.
pub fn parse_run_id(cell: &str) -> Option<u64> {
    u64::from_str_radix(cell.strip_prefix('r').filter(|hex| hex.len() == 16)?, 16).ok()
}

/// The file, locked and open for appending.
pub struct Results {
    path: PathBuf,
    file: File,
    settings: IndexSet<String>,
}

impl Results {
    /// Opens or starts the file, and gives the ids of the runs in it. They must all belong to the design.
    pub fn open(path: &Path, design: &Design) -> Result<(Self, FxHashSet<u64>)> {
        let mut file = File::options().read(true).append(true).create(true).open(path).map_err(Error::io(path))?;
        if !file.metadata().map_err(Error::io(path))?.is_file() {
            return Err(Error::input(path, "results need an ordinary file, from which the study can resume"));
        }
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => {
                Error::input(path, "another study is writing this file; give each its own with -o")
            }
            TryLockError::Error(cause) => Error::io(path)(cause),
        })?;
        let mut content = Vec::new();
        file.read_to_end(&mut content).map_err(Error::io(path))?;
        let settings = design.techniques.iter().flat_map(|technique| technique.cells.keys().cloned()).collect();
        let mut results = Self { path: path.into(), file, settings };
        let header = line(results.columns());
        // A kill can leave half a line, even of the header.
        let whole = memchr::memrchr(b'\n', &content).map_or(0, |end| end + 1);
        let done = match content[..whole].strip_prefix(&header[..]) {
            Some(rows) => results.ids(rows, design)?,
            None if header.starts_with(&content) => FxHashSet::default(),
            None => {
                return Err(Error::input_at(
                    path,
                    1,
                    "these are not this study's columns; choose another file with -o",
                ));
            }
        };
        results.file.set_len(whole as u64).map_err(Error::io(path))?;
        if whole == 0 {
            results.write(&header)?;
        }
        Ok((results, done))
    }

    fn columns(&self) -> impl Iterator<Item = &str> {
        let settings = self.settings.iter().map(String::as_str);
        ["run", "suite", "requirement"].into_iter().chain(settings).chain(["seed"]).chain(MEASURES)
    }

    fn ids(&self, rows: &[u8], design: &Design) -> Result<FxHashSet<u64>> {
        let planned: FxHashSet<u64> = (0..design.run_count()).map(|index| run_id(design.trial(index))).collect();
        let id = |(row, number): (&str, u64)| {
            let id = row.split(',').next().and_then(parse_run_id).filter(|id| planned.contains(id));
            let message = "this run is not in the design, or its suite has changed; choose another file with -o";
            id.ok_or_else(|| Error::input_at(&self.path, number, message))
        };
        String::from_utf8_lossy(rows).lines().zip(2..).filter(|(row, _)| !row.is_empty()).map(id).collect()
    }

    pub fn append(&mut self, trial: Trial, measured: &Measured) -> Result<()> {
        fn cell(value: Option<impl ToString>) -> String {
            value.map(|value| value.to_string()).unwrap_or_default()
        }
        // R and pandas both read these as logical values.
        let truth = |value: bool| if value { "TRUE" } else { "FALSE" };
        let (subject, scores) = (trial.subject, measured.scores);
        let measures: [String; MEASURES.len()] = [
            scores.ce.to_string(),
            scores.aprc.to_string(),
            scores.coverage.to_string(),
            measured.kept.to_string(),
            measured.cost.to_string(),
            cell(measured.optimal.map(truth)),
            cell(subject.faults.as_ref().map(|faults| faults.matrix().requirement_count())),
            cell(measured.faults_lost),
            cell(scores.faults.map(|faults| faults.apfd)),
            cell(scores.faults.map(|faults| faults.apfdc)),
            cell(scores.faults.map(|faults| faults.napfd)),
            cell(measured.evaluations),
            measured.seconds.to_string(),
            truth(measured.cut_short).into(),
            subject.matrix.tests().len().to_string(),
            subject.matrix.requirement_count().to_string(),
        ];
        // The letter keeps an id such as 12e3 from being read as a number.
        let names = [format!("r{:016x}", run_id(trial)), as_text(&subject.name).into(), cell(subject.requirement)];
        let settings = self.settings.iter().map(|column| cell(trial.technique.cells.get(column)));
        self.write(&line(names.into_iter().chain(settings).chain([trial.seed.to_string()]).chain(measures)))
    }

    fn write(&mut self, line: &[u8]) -> Result<()> {
        self.file.write_all(line).map_err(Error::io(&self.path))
    }
}

fn line(cells: impl Iterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(cells).ok().and_then(|()| writer.into_inner().ok()).expect("a Vec takes any write")
}
