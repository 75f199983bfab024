//! The suites that a study runs on.

use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use xxhash_rust::xxh3::Xxh3;

use super::Recipe;
use crate::format::matrix::Format;
use crate::format::trees::TreeFormat;
use crate::format::{faults, matrix, trees};
use crate::matrix::{Faults, Matrix, RequirementKind};
use crate::{Error, Result};

/// A `[[suite]]` table. Its paths are relative to the design's file.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct SuiteEntry {
    name: Option<String>,
    file: Option<PathBuf>,
    format: Option<Format>,
    requirement: Option<OneOrMany<RequirementKind>>,
    costs: Option<PathBuf>,
    faults: Option<PathBuf>,
    severities: Option<PathBuf>,
    synth: Option<Recipe>,
    /// The seed of `synth`.
    seed: Option<u64>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "expected path, call or function, or a list of them")]
enum OneOrMany<T> {
    One(T),
    Many(Vec<T>),
}

#[derive(Debug)]
pub struct Subject {
    pub name: String,
    /// How the matrix was made, if it came from trees.
    pub requirement: Option<RequirementKind>,
    pub matrix: Matrix,
    pub faults: Option<Faults>,
    /// Changes whenever the data does, so that old results are never taken for this suite's.
    pub fingerprint: u64,
}

impl SuiteEntry {
    /// One subject for each kind of requirement.
    pub fn load(&self, folder: &Path, guesses: &mut Vec<String>) -> Result<Vec<Subject>> {
        let refuse = |message: &str| Err(Error::Usage(message.into()));
        let stem = self.file.as_deref().and_then(Path::file_stem).map(|stem| stem.to_string_lossy());
        let name = self.name.as_deref().or(stem.as_deref()).unwrap_or("synthetic");
        if name.trim().is_empty() || name.contains(char::is_control) {
            return refuse("a suite's name must be one line of text");
        }
        let has_files =
            self.costs.is_some() || self.faults.is_some() || self.format.is_some() || self.requirement.is_some();
        match (&self.file, &self.synth) {
            _ if self.severities.is_some() && self.faults.is_none() => refuse("`severities` needs `faults`"),
            (Some(_), None) if self.seed.is_some() => {
                refuse("`seed` is for `synth`; the runs' seeds are `seeds`, at the top")
            }
            (Some(file), None) => self.read(name, folder, &folder.join(file), guesses),
            (None, Some(_)) if has_files => refuse("a `synth` suite takes no costs, faults, format or requirement"),
            (None, Some(recipe)) => {
                let suite = recipe.make(self.seed.unwrap_or(1))?;
                let faults = (recipe.faults > 0).then(|| Faults::new(&suite.matrix, &suite.reveals)).transpose()?;
                Ok(vec![Subject::new(name, None, suite.matrix, faults)])
            }
            _ => refuse("a suite needs either `file` or `synth`"),
        }
    }

    fn read(&self, name: &str, folder: &Path, file: &Path, guesses: &mut Vec<String>) -> Result<Vec<Subject>> {
        let [costs, faults, severities] =
            [&self.costs, &self.faults, &self.severities].map(|path| path.as_ref().map(|path| folder.join(path)));
        let subject = |requirement, matrix, guesses: &mut Vec<String>| {
            let faults = faults
                .as_ref()
                .map(|faults| faults::read(faults, severities.as_deref(), &matrix, guesses))
                .transpose()?;
            Ok(Subject::new(name, requirement, matrix, faults))
        };
        match (self.format.or_else(|| Format::of_path(file)), TreeFormat::of_path(file)) {
            (Some(_), _) if self.requirement.is_some() => {
                Err(Error::Usage("`requirement` needs a tree file, not a matrix".into()))
            }
            (Some(format), _) => {
                Ok(vec![subject(None, matrix::read_with_guesses(file, format, costs.as_deref(), guesses)?, guesses)?])
            }
            (None, Some(format)) if format.is_readable() => {
                let forest = trees::read(file, format)?;
                let kinds = match &self.requirement {
                    Some(OneOrMany::Many(kinds)) if !kinds.is_empty() => kinds.clone(),
                    Some(OneOrMany::One(kind)) => vec![*kind],
                    _ => vec![RequirementKind::default()],
                };
                let of_kind = |kind| {
                    let matrix = Matrix::from_forest(&forest, kind)?;
                    subject(
                        Some(kind),
                        if let Some(costs) = &costs { matrix::with_costs(&matrix, costs)? } else { matrix },
                        guesses,
                    )
                };
                kinds.into_iter().map(of_kind).collect()
            }
            _ => {
                Err(Error::Usage(format!("the extension of {} does not tell its format; add `format`", file.display())))
            }
        }
    }
}

impl Subject {
    fn new(name: &str, requirement: Option<RequirementKind>, matrix: Matrix, faults: Option<Faults>) -> Self {
        let mut hasher = Xxh3::new();
        for (index, test) in matrix.tests().iter().enumerate() {
            let revealed = faults.as_ref().map(|faults| faults.matrix().covers(index));
            let prerequisites = Vec::from_iter(matrix.sequence().prerequisites(index));
            (test.cost.to_bits(), matrix.covers(index), revealed, prerequisites).hash(&mut hasher);
        }
        faults.iter().flat_map(Faults::severities).for_each(|severity| hasher.write_u64(severity.to_bits()));
        Self { name: name.into(), requirement, matrix, faults, fingerprint: hasher.finish() }
    }
}
